// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The module rnbd-server: its start and end, and the callbacks by which the transport
 * hands it sessions and requests.
 * Documentation/rnbd-server-design.rst is the guide.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/slab.h>

#include "claim.h"
#include "io.h"
#include "map.h"
#include "request.h"
#include "probe.h"
#include "service.h"
#include "session.h"
#include "sysfs.h"

#define RNBD_SRV_LISTEN_MAX	16

static ushort port_nr = RNBD_DEFAULT_PORT;
module_param(port_nr, ushort, 0444);
MODULE_PARM_DESC(port_nr, "Port to listen on (default: 1234)");

static char *listen_addrs[RNBD_SRV_LISTEN_MAX];
static unsigned int nr_listen_addrs;
module_param_array(listen_addrs, charp, &nr_listen_addrs, 0444);
MODULE_PARM_DESC(listen_addrs, "Local addresses to serve, with commas between (default: all)");

/* What the transport keeps with each request */
union rnbd_srv_op_priv {
	struct rnbd_srv_io io;
	struct rnbd_srv_job job;
};

static struct rtrs_srv_ctx *rnbd_srv_ctx;

/*
 * Every request starts here, in a thread that other disks depend on and that must not
 * sleep. The transport answers the request with any errno that is returned.
 */
static int rnbd_srv_rdma_ev(void *priv, struct rtrs_srv_op *op, const struct bio_vec *vecs,
			    unsigned int nr_vecs, size_t datalen, const void *msg, size_t msglen)
{
	const struct rnbd_srv_request req = { op, vecs, nr_vecs, datalen, msg, msglen };
	/* The transport pads a message with zeroes, so it always has a header. */
	u16 type = le16_to_cpu(((const struct rnbd_msg_hdr *)msg)->type);

	if (likely(type == RNBD_MSG_IO))
		return rnbd_srv_submit(priv, &req);
	return rnbd_srv_service(priv, type, &req);
}

/* Each open mapping is a flow, and all that leads to none is one more. */
static u32 rnbd_srv_flow_of(void *priv, const void *msg, size_t msglen)
{
	const struct rnbd_msg_io *io = msg;
	struct rnbd_srv_sess *sess = priv;

	if (msglen < RNBD_IO_BASE_SIZE || le16_to_cpu(io->hdr.type) != RNBD_MSG_IO)
		return 0;
	return rnbd_srv_map_number(&sess->maps, le32_to_cpu(io->device_id));
}

/* This need not wait: each OPEN of the new session waits for its own disk's old mapping. */
static void rnbd_srv_superseded(void *priv)
{
	struct rnbd_srv_sess *sess = priv;

	rnbd_srv_map_table_close(&sess->maps);
}

static int rnbd_srv_link_ev(struct rtrs_srv_sess *rtrs, enum rtrs_srv_link_ev ev, void *priv)
{
	if (ev == RTRS_SRV_LINK_EV_CONNECTED)
		return rnbd_srv_sess_create(rtrs);
	rnbd_srv_sess_destroy(priv);
	return 0;
}

/* Takes one address as paths give it, with or without the "ip:" in front. */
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

static int __init rnbd_srv_listen(u64 server_id)
{
	static const struct rtrs_srv_ops ops = {
		.link_ev = rnbd_srv_link_ev,
		.rdma_ev_vec = rnbd_srv_rdma_ev,
		.op_priv_size = sizeof(union rnbd_srv_op_priv),
		.takes_pages = true,
		.takes_offsets = true,
		.flow_of = rnbd_srv_flow_of,
		.superseded = rnbd_srv_superseded,
	};
	struct rtrs_srv_config cfg = {
		.port = port_nr,
		.addr_cnt = nr_listen_addrs,
		.server_id = server_id,
	};
	struct sockaddr_storage *addrs;
	int i, err;

	addrs = kzalloc_objs(*addrs, RNBD_SRV_LISTEN_MAX);
	if (!addrs)
		return -ENOMEM;
	for (i = 0; i < nr_listen_addrs; i++) {
		err = rnbd_srv_parse_listen_addr(listen_addrs[i], &addrs[i]);
		if (err)
			goto free_addrs;
	}
	cfg.addrs = addrs;
	rnbd_srv_ctx = rtrs_srv_open_config(&ops, &cfg);
	err = PTR_ERR_OR_ZERO(rnbd_srv_ctx);
	if (err)
		pr_err("cannot listen on port %u: %pe\n", port_nr, rnbd_srv_ctx);
free_addrs:
	kfree(addrs);
	return err;
}

static int __init rnbd_srv_init(void)
{
	u64 server_id;
	int err;

	err = rnbd_srv_claims_init(&server_id);
	if (err)
		return err;
	err = rnbd_srv_maps_init();
	if (err)
		goto exit_claims;
	err = rnbd_srv_io_init();
	if (err)
		goto exit_maps;
	err = rnbd_srv_service_init();
	if (err)
		goto exit_io;
	err = rnbd_srv_sysfs_init();
	if (err)
		goto exit_service;
	err = rnbd_srv_sessions_init();
	if (err)
		goto exit_sysfs;
	err = rnbd_srv_probes_init();
	if (err)
		goto exit_sessions;
	err = rnbd_srv_listen(server_id);
	if (err)
		goto exit_probes;
	return 0;

exit_probes:
	rnbd_srv_probes_exit();
exit_sessions:
	rnbd_srv_sessions_exit();
exit_sysfs:
	rnbd_srv_sysfs_exit();
exit_service:
	rnbd_srv_service_exit();
exit_io:
	rnbd_srv_io_exit();
exit_maps:
	rnbd_srv_maps_exit();
exit_claims:
	rnbd_srv_claims_exit();
	return err;
}

static void __exit rnbd_srv_exit(void)
{
	/* These two end every session, and so every mapping. */
	rtrs_srv_close(rnbd_srv_ctx);
	rnbd_srv_sessions_exit();
	rnbd_srv_probes_exit();
	rnbd_srv_sysfs_exit();
	rnbd_srv_service_exit();
	rnbd_srv_io_exit();
	rnbd_srv_maps_exit();
	rnbd_srv_claims_exit();
}

/* Built in, it must start after the RDMA core and the transport. */
late_initcall(rnbd_srv_init);
module_exit(rnbd_srv_exit);

MODULE_DESCRIPTION("RNBD server: exports block devices over RTRS");
MODULE_LICENSE("GPL");
