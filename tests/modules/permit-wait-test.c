// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opens a session and keeps all of its permits. Writing the number of a wait type
 * to /sys/kernel/rtrs_permit waits for a permit in that way, and returns it at
 * once. Writing "free" returns one of the permits that the module keeps.
 */
#include <linux/kobject.h>
#include <linux/module.h>

#include "rtrs.h"

#define MAX_PERMITS	4096

static char *path = "";
module_param(path, charp, 0444);
MODULE_PARM_DESC(path, "The path to the server, as [src@]dst");

static ushort port = 1234;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The server's port (default: 1234)");

static struct rtrs_clt_sess *sess;
static struct rtrs_permit *kept[MAX_PERMITS];
static unsigned int nr_kept;

static ssize_t rtrs_permit_store(struct kobject *kobj, struct kobj_attribute *attr,
				 const char *buf, size_t count)
{
	struct rtrs_permit *permit;
	unsigned int wait;

	if (sysfs_streq(buf, "free") && nr_kept)
		permit = kept[--nr_kept];
	else if (!kstrtouint(buf, 10, &wait))
		permit = rtrs_clt_get_permit(sess, RTRS_ADMIN_CON, wait);
	else
		return -EINVAL;
	if (!permit)
		return -EAGAIN;
	rtrs_clt_put_permit(sess, permit);
	return count;
}

static struct kobj_attribute permit_attr = __ATTR_WO(rtrs_permit);

static void ignore_link_ev(void *priv, enum rtrs_clt_link_ev ev)
{
}

static void close_session(void)
{
	while (nr_kept)
		rtrs_clt_put_permit(sess, kept[--nr_kept]);
	rtrs_clt_close(sess);
}

static int __init permit_wait_init(void)
{
	struct sockaddr_storage src, dst;
	struct rtrs_addr addr = { .src = &src, .dst = &dst };
	struct rtrs_clt_ops ops = { .link_ev = ignore_link_ev };
	struct rtrs_permit *permit;
	int err;

	err = rtrs_addr_to_sockaddr(path, strlen(path), port, &addr);
	if (err)
		return err;
	sess = rtrs_clt_open(&ops, "permits", &addr, 1, port, 0, 1, -1, 0);
	if (IS_ERR(sess))
		return PTR_ERR(sess);
	while (nr_kept < MAX_PERMITS &&
	       (permit = rtrs_clt_get_permit(sess, RTRS_ADMIN_CON, RTRS_PERMIT_NOWAIT)))
		kept[nr_kept++] = permit;

	err = sysfs_create_file(kernel_kobj, &permit_attr.attr);
	if (err)
		close_session();
	return err;
}
module_init(permit_wait_init);

static void __exit permit_wait_exit(void)
{
	sysfs_remove_file(kernel_kobj, &permit_attr.attr);
	close_session();
}
module_exit(permit_wait_exit);

MODULE_DESCRIPTION("Has user processes wait for an RTRS permit");
MODULE_LICENSE("GPL");
