// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * rnbd-server: the module, its sessions, and their requests other than IO.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/module.h>
#include <linux/random.h>
#include <rdma/ib.h>

#include "rnbd-srv.h"

#define CREATE_TRACE_POINTS
#include "rnbd_srv_trace.h"

#define RNBD_SRV_LISTEN_MAX	16
#define RNBD_SRV_LOG_INTERVAL	(5 * HZ)
#define RNBD_SRV_LOG_PER_SESS	20
#define RNBD_SRV_LOG_IN_ALL	100

static ushort port_nr = RNBD_DEFAULT_PORT;
module_param(port_nr, ushort, 0444);
MODULE_PARM_DESC(port_nr, "Port to listen on (default: 1234)");

static char *listen_addrs[RNBD_SRV_LISTEN_MAX];
static unsigned int nr_listen_addrs;
module_param_array(listen_addrs, charp, &nr_listen_addrs, 0444);
MODULE_PARM_DESC(listen_addrs, "Local addresses to serve, with commas between (default: all)");

static struct rtrs_srv_ctx *rnbd_srv_ctx;
static struct ratelimit_state rnbd_srv_log_limit;

static void rnbd_srv_init_log_limit(struct ratelimit_state *limit, int lines)
{
	ratelimit_state_init(limit, RNBD_SRV_LOG_INTERVAL, lines);
	/* Counts of suppressed lines would be further lines, and without a bound. */
	ratelimit_set_flags(limit, RATELIMIT_MSG_ON_RELEASE);
}

bool rnbd_srv_may_log(struct rnbd_srv_sess *sess)
{
	return __ratelimit(&sess->log_limit) && __ratelimit(&rnbd_srv_log_limit);
}

static bool rnbd_srv_can_reply(const struct rnbd_srv_request *req, size_t len)
{
	return req->op->dir == READ && req->datalen >= len;
}

/* The rest of the buffer goes to the client too, so it is cleared. */
static void rnbd_srv_reply(const struct rnbd_srv_request *req, const void *reply, size_t len)
{
	struct iov_iter to;

	iov_iter_bvec(&to, ITER_DEST, req->vecs, req->nr_vecs, req->datalen);
	len = copy_to_iter(reply, len, &to);
	iov_iter_zero(req->datalen - len, &to);
}

static int rnbd_srv_sess_info(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_msg_sess_info_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SESS_INFO_RSP) };
	const struct rnbd_msg_sess_info *msg = req->msg;

	if (req->msglen < RNBD_SESS_INFO_BASE_SIZE || !rnbd_srv_can_reply(req, sizeof(rsp)))
		return -EINVAL;

	rsp.ver = min_t(u8, msg->ver, RNBD_PROTO_VER);
	if (req->msglen >= sizeof(*msg) && le32_to_cpu(msg->magic) == RNBD_EXT_MAGIC) {
		rsp.magic = msg->magic;
		rsp.features = msg->features & cpu_to_le32(RNBD_FEATURES);
	}
	WRITE_ONCE(sess->version, rsp.ver);
	WRITE_ONCE(sess->features, le32_to_cpu(rsp.features));
	trace_process_msg_sess_info(sess, msg);
	rnbd_srv_reply(req, &rsp, sizeof(rsp));
	return 0;
}

static void rnbd_srv_get_requester(struct rnbd_srv_sess *sess, const struct rtrs_srv_op *op,
				   struct rnbd_requester *who)
{
	const struct sockaddr *peer = rtrs_srv_op_peer(op);
	struct rnbd_prefix *addr = &who->addr;

	*who = (struct rnbd_requester){ .identity = rtrs_srv_get_identity(sess->rtrs) };
	addr->bits = 128;
	switch (peer->sa_family) {
	case AF_INET:
		addr->kind = RNBD_ADDR_IPV4;
		addr->bits = 32;
		memcpy(addr->bytes, &((const struct sockaddr_in *)peer)->sin_addr, 4);
		break;
	case AF_INET6:
		addr->kind = RNBD_ADDR_IPV6;
		memcpy(addr->bytes, &((const struct sockaddr_in6 *)peer)->sin6_addr, 16);
		rnbd_prefix_unmap_ipv4(addr);
		break;
	case AF_IB:
		addr->kind = RNBD_ADDR_GID;
		memcpy(addr->bytes, &((const struct sockaddr_ib *)peer)->sib_addr, 16);
		break;
	}
}

static void rnbd_srv_describe(const struct rnbd_srv_map *map, struct rnbd_msg_open_rsp *rsp)
{
	struct block_device *bdev = map->bdev;

	*rsp = (struct rnbd_msg_open_rsp){
		.hdr.type = cpu_to_le16(RNBD_MSG_OPEN_RSP),
		.device_id = cpu_to_le32(map->id),
		.nsectors = cpu_to_le64(bdev_nr_sectors(bdev)),
		.max_hw_sectors = cpu_to_le32(queue_max_hw_sectors(bdev_get_queue(bdev))),
		.max_write_zeroes_sectors = cpu_to_le32(bdev_write_zeroes_sectors(bdev)),
		.max_discard_sectors = cpu_to_le32(bdev_max_discard_sectors(bdev)),
		.discard_granularity = cpu_to_le32(bdev_discard_granularity(bdev)),
		.discard_alignment = cpu_to_le32(bdev_discard_alignment(bdev)),
		.physical_block_size = cpu_to_le16(min(bdev_physical_block_size(bdev), 32768U)),
		.logical_block_size = cpu_to_le16(bdev_logical_block_size(bdev)),
		.max_segments = cpu_to_le16(bdev_max_segments(bdev)),
		.disk_seq = cpu_to_le64(bdev->bd_disk->diskseq),
		.start_sector = cpu_to_le64(get_start_sect(bdev)),
		.max_secure_erase_sectors = cpu_to_le32(bdev_max_secure_erase_sectors(bdev)),
		.id_kind = map->id_kind,
	};
	if (bdev_write_cache(bdev))
		rsp->cache_policy |= RNBD_CACHE_WRITEBACK;
	if (bdev_fua(bdev))
		rsp->cache_policy |= RNBD_CACHE_FUA;
	memcpy(rsp->disk_id, map->disk_id, RNBD_ID_SIZE);
	rnbd_srv_get_boot_id(rsp->boot_id);
}

static const char *rnbd_srv_refusal(int err)
{
	switch (err) {
	case -ENOENT:		return "no such export or device";
	case -ECONNREFUSED:	return "the export does not allow this client or access mode";
	case -EROFS:		return "the export is read-only";
	case -ENOMEDIUM:	return "the export's device is missing";
	case -ENOTBLK:		return "not a block device";
	case -EACCES:		return "the device is read-only";
	case -EBUSY:		return "the device is in use on this machine";
	case -EPERM:		return "the device has a writer already";
	case -EEXIST:		return "the session has the device open under another name";
	case -EMFILE:		return "the session has max_devices open";
	default:		return "cannot open the device";
	}
}

static int rnbd_srv_open(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	size_t len = rnbd_open_rsp_len(READ_ONCE(sess->features));
	const struct rnbd_msg_open *msg = req->msg;
	struct rnbd_msg_open_rsp rsp;
	struct rnbd_requester who;
	struct rnbd_srv_map *map;

	if (rnbd_check_open(msg, req->msglen) || !rnbd_srv_can_reply(req, len))
		return -EINVAL;
	trace_process_msg_open(sess, msg);

	rnbd_srv_get_requester(sess, req->op, &who);
	map = rnbd_srv_map_open(sess, msg->dev_name, msg->access_mode, &who);
	if (IS_ERR(map)) {
		rnbd_srv_log(sess, pr_warn, "refused %s (%s): %s (%pe)", msg->dev_name,
			     rnbd_access_mode_name(msg->access_mode),
			     rnbd_srv_refusal(PTR_ERR(map)), map);
		return PTR_ERR(map);
	}
	rnbd_srv_describe(map, &rsp);
	rnbd_srv_map_put(map);
	rnbd_srv_reply(req, &rsp, len);
	return 0;
}

static int rnbd_srv_close(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	const struct rnbd_msg_close *msg = req->msg;

	if (req->msglen < sizeof(*msg) || req->op->dir != WRITE || req->datalen)
		return -EINVAL;
	trace_process_msg_close(sess, le32_to_cpu(msg->device_id));
	rnbd_srv_close_id(sess, le32_to_cpu(msg->device_id));
	return 0;
}

/* Not inlined, to keep its reply off the stack that bios are submitted on. */
static noinline_for_stack int rnbd_srv_sizes(struct rnbd_srv_sess *sess,
					     const struct rnbd_srv_request *req)
{
	struct rnbd_msg_sizes_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SIZES_RSP) };
	const struct rnbd_msg_sizes *msg = req->msg;
	int i, count = rnbd_check_sizes(msg, req->msglen);

	if (count < 0 || !rnbd_srv_can_reply(req, rnbd_sizes_rsp_len(count)))
		return -EINVAL;

	rsp.count = msg->count;
	for (i = 0; i < count; i++) {
		struct rnbd_srv_map *map = rnbd_srv_map_get(sess, le32_to_cpu(msg->device_id[i]));

		rsp.nsectors[i] = cpu_to_le64(map ? bdev_nr_sectors(map->bdev) : RNBD_SIZE_UNKNOWN);
		if (map)
			rnbd_srv_map_put(map);
	}
	rnbd_srv_reply(req, &rsp, rnbd_sizes_rsp_len(count));
	return 0;
}

static noinline_for_stack int rnbd_srv_control(struct rnbd_srv_sess *sess, u16 type,
					       const struct rnbd_srv_request *req)
{
	int err = -EINVAL;

	switch (type) {
	case RNBD_MSG_SESS_INFO:
		err = rnbd_srv_sess_info(sess, req);
		break;
	case RNBD_MSG_OPEN:
		err = rnbd_srv_open(sess, req);
		break;
	case RNBD_MSG_CLOSE:
		err = rnbd_srv_close(sess, req);
		break;
	case RNBD_MSG_SIZES:
		err = rnbd_srv_sizes(sess, req);
		break;
	}
	if (err == -EINVAL)
		rnbd_srv_log(sess, pr_warn, "invalid message of type %u", type);
	if (!err)
		rtrs_srv_resp_rdma(req->op, 0);
	return err;
}

static int rnbd_srv_rdma_ev(void *priv, struct rtrs_srv_op *op, const struct bio_vec *vecs,
			    unsigned int nr_vecs, size_t datalen, const void *msg, size_t msglen)
{
	const struct rnbd_srv_request req = { op, vecs, nr_vecs, datalen, msg, msglen };
	/* The transport pads a message with zeroes, so it always has a header. */
	u16 type = le16_to_cpu(((const struct rnbd_msg_hdr *)msg)->type);

	if (likely(type == RNBD_MSG_IO))
		return rnbd_srv_submit(priv, &req);
	return rnbd_srv_control(priv, type, &req);
}

static int rnbd_srv_sess_create(struct rtrs_srv_sess *rtrs)
{
	struct rnbd_srv_sess *sess = kzalloc_obj(*sess);
	int err;

	if (!sess)
		return -ENOMEM;
	err = rtrs_srv_get_path_name(rtrs, sess->name, sizeof(sess->name));
	if (err) {
		kfree(sess);
		return err;
	}
	sess->rtrs = rtrs;
	/* So that an id from the client's previous session opens nothing. */
	sess->first_id = get_random_u32();
	xa_init(&sess->maps);
	mutex_init(&sess->open_mutex);
	INIT_LIST_HEAD(&sess->all_maps);
	rnbd_srv_init_log_limit(&sess->log_limit, RNBD_SRV_LOG_PER_SESS);
	rtrs_srv_set_sess_priv(rtrs, sess);
	trace_create_sess(sess);
	return 0;
}

static void rnbd_srv_sess_destroy(struct rnbd_srv_sess *sess)
{
	trace_destroy_sess(sess);
	rnbd_srv_close_all(sess);
	xa_destroy(&sess->maps);
	mutex_destroy(&sess->open_mutex);
	kfree(sess);
}

static int rnbd_srv_link_ev(struct rtrs_srv_sess *rtrs, enum rtrs_srv_link_ev ev, void *priv)
{
	if (ev == RTRS_SRV_LINK_EV_CONNECTED)
		return rnbd_srv_sess_create(rtrs);
	rnbd_srv_sess_destroy(priv);
	return 0;
}

static int __init rnbd_srv_parse_listen_addr(const char *text, struct sockaddr_storage *dst)
{
	struct sockaddr_storage src;
	struct rtrs_addr addr = { .src = &src, .dst = dst };
	char full[80];
	bool has_prefix;
	int len;

	text = skip_spaces(text);
	has_prefix = !strncasecmp(text, "ip:", 3) || !strncasecmp(text, "gid:", 4);
	len = snprintf(full, sizeof(full), "%s%s", has_prefix ? "" : "ip:", text);
	if (len < sizeof(full) && !rtrs_addr_to_sockaddr(full, len, port_nr, &addr) && !addr.src)
		return 0;
	pr_err("listen_addrs: '%*pE' is not an address\n", (int)strnlen(text, sizeof(full)), text);
	return -EINVAL;
}

static int __init rnbd_srv_listen(void)
{
	static const struct rtrs_srv_ops ops = {
		.link_ev = rnbd_srv_link_ev,
		.rdma_ev_vec = rnbd_srv_rdma_ev,
		.op_priv_size = sizeof(struct rnbd_srv_io),
	};
	struct rtrs_srv_config cfg = { .port = port_nr, .addr_cnt = nr_listen_addrs };
	struct sockaddr_storage *addrs;
	int i, err = 0;

	addrs = kzalloc_objs(*addrs, RNBD_SRV_LISTEN_MAX);
	if (!addrs)
		return -ENOMEM;
	for (i = 0; i < nr_listen_addrs && !err; i++)
		err = rnbd_srv_parse_listen_addr(listen_addrs[i], &addrs[i]);
	if (!err) {
		cfg.addrs = addrs;
		rnbd_srv_ctx = rtrs_srv_open_config(&ops, &cfg);
		err = PTR_ERR_OR_ZERO(rnbd_srv_ctx);
		if (err)
			pr_err("cannot listen on port %u: %pe\n", port_nr, rnbd_srv_ctx);
	}
	kfree(addrs);
	return err;
}

static int __init rnbd_srv_init(void)
{
	int err;

	rnbd_srv_init_log_limit(&rnbd_srv_log_limit, RNBD_SRV_LOG_IN_ALL);
	err = rnbd_srv_maps_init();
	if (err)
		return err;
	err = rnbd_srv_sysfs_init();
	if (err)
		goto exit_maps;
	err = rnbd_srv_listen();
	if (!err)
		return 0;

	rnbd_srv_sysfs_exit();
exit_maps:
	rnbd_srv_maps_exit();
	return err;
}

static void __exit rnbd_srv_exit(void)
{
	rtrs_srv_close(rnbd_srv_ctx);
	rnbd_srv_sysfs_exit();
	rnbd_srv_maps_exit();
}

/* Built in, it must start after the RDMA core and the transport. */
late_initcall(rnbd_srv_init);
module_exit(rnbd_srv_exit);

MODULE_DESCRIPTION("RNBD server: exports block devices over RTRS");
MODULE_LICENSE("GPL");
