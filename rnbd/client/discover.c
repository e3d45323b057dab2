// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /dev/rtrs-discover. A write connects a session, reads return what its server offers as
 * lines of text, and closing the file lets go of the session. It is a device and not a
 * file in sysfs, because each caller needs an answer of its own, of any length.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "discover.h"
#include "error.h"
#include "map.h"
#include "paths.h"
#include "session.h"

/* Scripts and udev rules take every device whose name starts with "rnbd" for a disk. */
#define RNBD_CLT_DISCOVER	"rtrs-discover"

/**
 * struct rnbd_clt_discovery - an open file
 * @mutex: guards the rest
 * @sess: a reference to the session, once a write has succeeded
 * @scope: its epoch at that time; after an outage another server might answer
 * @request: asks for the next exports
 * @ended: there are no more
 * @reply: the last reply
 * @pos: how much of @text has been read
 * @len: the length of @text
 * @text: the lines for that reply
 */
struct rnbd_clt_discovery {
	struct mutex mutex;	/* outermost */
	struct rnbd_clt_sess *sess;
	struct rnbd_clt_scope scope;
	struct rnbd_msg_exports request;
	bool ended;
	union {
		struct rnbd_msg_server_rsp server;
		struct rnbd_msg_exports_rsp exports;
	} reply;
	loff_t pos;
	size_t len;
	char text[3 * sizeof(struct rnbd_msg_exports_rsp)];
};

static __printf(2, 3) void rnbd_clt_tell(struct rnbd_clt_discovery *disc, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	disc->len += vscnprintf(disc->text + disc->len, sizeof(disc->text) - disc->len, fmt, args);
	va_end(args);
}

static void rnbd_clt_tell_addr(struct rnbd_clt_discovery *disc, const struct rnbd_msg_addr *addr)
{
	if (addr->kind == RNBD_ADDR_IPV4)
		rnbd_clt_tell(disc, "address ip:%pI4\n", addr->bytes);
	else if (addr->kind == RNBD_ADDR_IPV6)
		rnbd_clt_tell(disc, "address ip:%pI6c\n", addr->bytes);
	else if (addr->kind == RNBD_ADDR_GID)
		rnbd_clt_tell(disc, "address gid:%pI6\n", addr->bytes);
}

static void rnbd_clt_tell_export(struct rnbd_clt_discovery *disc,
				 const struct rnbd_msg_export *export)
{
	static const char *const states[] = {
		[RNBD_EXPORT_UNKNOWN] = "unknown",
		[RNBD_EXPORT_FREE] = "free",
		[RNBD_EXPORT_TAKEN] = "taken",
		[RNBD_EXPORT_MISSING] = "missing",
	};
	u8 state = export->state < ARRAY_SIZE(states) ? export->state : RNBD_EXPORT_UNKNOWN;

	rnbd_clt_tell(disc, "export %s %s %llu %s\n", states[state],
		      rnbd_access_mode_name(export->access_mode),
		      le64_to_cpu(export->nsectors) << RNBD_SECTOR_SHIFT, export->name);
}

static int rnbd_clt_ask_server(struct rnbd_clt_discovery *disc, struct rnbd_clt_sess *sess)
{
	struct rnbd_msg_server_rsp *rsp = &disc->reply.server;
	int i, count, err;
	u32 features;

	disc->scope = rnbd_clt_admin_scope(&sess->admin);
	err = rnbd_clt_sess_negotiate(sess, &disc->scope, &features);
	if (err)
		return err;
	if (!(features & RNBD_FEAT_DISCOVERY))
		return -ENOMSG;
	count = rnbd_clt_admin_server(&disc->scope, rsp);
	if (count < 0)
		return count;
	rnbd_clt_tell(disc, "server %pU %s\n", rsp->boot_id,
		      le32_to_cpu(rsp->flags) & RNBD_SERVER_OPEN ? "open" : "closed");
	for (i = 0; i < count; i++)
		rnbd_clt_tell_addr(disc, &rsp->addrs[i]);
	return 0;
}

static int rnbd_clt_ask_exports(struct rnbd_clt_discovery *disc)
{
	struct rnbd_msg_exports_rsp *rsp = &disc->reply.exports;
	int i, count = rnbd_clt_admin_exports(&disc->scope, &disc->request, rsp);

	if (count < 0)
		return count;
	disc->request.from = rsp->next;
	disc->ended = !rsp->next;
	disc->pos = 0;
	disc->len = 0;
	for (i = 0; i < count; i++)
		rnbd_clt_tell_export(disc, &rsp->exports[i]);
	return 0;
}

static int rnbd_clt_discover_connect(struct rnbd_clt_discovery *disc,
				     const struct rnbd_map_options *opts,
				     const struct rtrs_addr *paths, const char **why)
{
	struct rnbd_clt_sess *sess = rnbd_clt_sess_get(opts, paths, &rnbd_clt_sess_ops, why);
	int err;

	if (IS_ERR(sess))
		return PTR_ERR(sess);
	err = rnbd_clt_ask_server(disc, sess);
	if (err) {
		rnbd_clt_sess_put(sess);
		return err;
	}
	strscpy(disc->request.name, opts->device_path, sizeof(disc->request.name));
	disc->sess = sess;
	return 0;
}

static int rnbd_clt_discover_start(struct rnbd_clt_discovery *disc, char *text)
{
	const struct rnbd_map_defaults defaults = { .device_path = "" };
	struct rnbd_option_error error;
	struct rnbd_map_options opts;
	struct rnbd_clt_paths *paths;
	const char *why = NULL;
	int err;

	err = rnbd_parse_map_options(text, &defaults, &opts, &error);
	if (err) {
		pr_err(RNBD_CLT_DISCOVER ": %.64s %s\n", error.option, error.why);
		return err;
	}
	paths = rnbd_clt_parse_paths(RNBD_CLT_DISCOVER, &opts);
	if (IS_ERR(paths))
		return PTR_ERR(paths);
	err = rnbd_clt_discover_connect(disc, &opts, paths->addrs, &why);
	kfree(paths);
	if (why)
		pr_err(RNBD_CLT_DISCOVER ": %s: %s (%pe)\n", opts.sessname, why, ERR_PTR(err));
	return err;
}

static ssize_t rnbd_clt_discover_write(struct file *file, const char __user *buf, size_t count,
				       loff_t *ppos)
{
	struct rnbd_clt_discovery *disc = file->private_data;
	char *text;
	int err;

	if (count >= PAGE_SIZE)
		return -EINVAL;
	text = memdup_user_nul(buf, count);
	if (IS_ERR(text))
		return PTR_ERR(text);
	err = mutex_lock_killable(&disc->mutex);
	if (!err) {
		err = disc->sess ? -EISCONN : rnbd_clt_discover_start(disc, text);
		mutex_unlock(&disc->mutex);
	}
	kfree(text);
	if (err)
		return err;
	return count;
}

static ssize_t rnbd_clt_discover_read(struct file *file, char __user *buf, size_t count,
				      loff_t *ppos)
{
	struct rnbd_clt_discovery *disc = file->private_data;
	ssize_t ret = mutex_lock_killable(&disc->mutex);

	if (ret)
		return ret;
	ret = disc->sess ? 0 : -ENOTCONN;
	while (!ret && disc->pos == disc->len && !disc->ended)
		ret = rnbd_clt_ask_exports(disc);
	if (!ret)
		ret = simple_read_from_buffer(buf, count, &disc->pos, disc->text, disc->len);
	mutex_unlock(&disc->mutex);
	return ret;
}

static int rnbd_clt_discover_open(struct inode *inode, struct file *file)
{
	struct rnbd_clt_discovery *disc = kvzalloc_obj(*disc);

	if (!disc)
		return -ENOMEM;
	mutex_init(&disc->mutex);
	file->private_data = disc;
	return stream_open(inode, file);
}

static int rnbd_clt_discover_release(struct inode *inode, struct file *file)
{
	struct rnbd_clt_discovery *disc = file->private_data;

	if (disc->sess)
		rnbd_clt_sess_put(disc->sess);
	kvfree(disc);
	return 0;
}

static const struct file_operations rnbd_clt_discover_fops = {
	.owner = THIS_MODULE,
	.open = rnbd_clt_discover_open,
	.release = rnbd_clt_discover_release,
	.read = rnbd_clt_discover_read,
	.write = rnbd_clt_discover_write,
};

static struct miscdevice rnbd_clt_discover_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = RNBD_CLT_DISCOVER,
	.fops = &rnbd_clt_discover_fops,
};

int __init rnbd_clt_discover_init(void)
{
	return misc_register(&rnbd_clt_discover_dev);
}

void rnbd_clt_discover_exit(void)
{
	misc_deregister(&rnbd_clt_discover_dev);
}
