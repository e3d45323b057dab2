// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Asking a server for a connection through the RDMA connection manager (CM), and
 * reading its refusal. Links do that, and so does the query for a stale link.
 */
#include <linux/sched/mm.h>
#include <net/net_namespace.h>
#include <rdma/rdma_cm_ib.h>

#include "cm.h"

struct rdma_cm_id *rtrs_clt_cm_create_id(const struct sockaddr_storage *dst,
					 rdma_cm_event_handler handler, void *context)
{
	return rdma_create_id(&init_net, handler, context,
			      dst->ss_family == AF_IB ? RDMA_PS_IB : RDMA_PS_TCP, IB_QPT_RC);
}

/*
 * Gives @id the @known route and returns 0, or looks for one and returns -EINPROGRESS.
 * This runs in the CM's thread, which does not know that writeback may be waiting.
 */
int rtrs_clt_cm_resolve_route(struct rdma_cm_id *id, struct sa_path_rec *known, u32 timeout_ms)
{
	unsigned int noio = memalloc_noio_save();
	int err;

	if (known)
		err = rdma_set_ib_path(id, known);
	else
		err = rdma_resolve_route(id, timeout_ms) ?: -EINPROGRESS;
	memalloc_noio_restore(noio);
	return err;
}

/* Fills in the part of a connect request that both protocols have. */
void rtrs_clt_cm_fill_request(struct rtrs_conn_req *req, const uuid_t *sess_uuid,
			      const uuid_t *path_uuid, u16 cid, u16 nr_cons)
{
	*req = (struct rtrs_conn_req){
		.magic = cpu_to_le16(RTRS_MAGIC),
		.version = cpu_to_le16(RTRS_VERSION),
		.cid = cpu_to_le16(cid),
		.cid_num = cpu_to_le16(nr_cons),
		.path_uuid = *path_uuid,
		.sess_uuid = *sess_uuid,
	};
}

/* Returns the errno with which a server has refused, or 0 if no RTRS server sent the reject. */
int rtrs_clt_cm_refusal(struct rdma_cm_id *id, struct rdma_cm_event *ev)
{
	const struct rtrs_conn_rsp *rsp;
	u8 len;

	rsp = rdma_consumer_reject_data(id, ev, &len);
	if (!rsp || len < sizeof(*rsp) || le16_to_cpu(rsp->magic) != RTRS_MAGIC)
		return 0;
	return rtrs_refusal_errno(rsp->errno);
}

/* Returns what a server means by refusing with @err, or NULL if that is not known. */
const char *rtrs_clt_refusal_text(int err)
{
	switch (err) {
	case -ECONNRESET:
		return "it still has this path's last connection";
	case -ENXIO:
		return "it does not know the session";
	case -EEXIST:
		return "it has another path with these addresses";
	case -ENOKEY:
		return "it requires authentication";
	case -EKEYREJECTED:
		return "wrong identity or secret";
	case -EADDRINUSE:
		return "another client has this session name";
	case -EADDRNOTAVAIL:
		return "it does not serve this address";
	case -EUSERS:
		return "too many sessions, paths or connections";
	case -EBUSY:
		return "it is busy connecting other paths";
	case -ENOMEM:
		return "out of memory";
	case -ESOCKTNOSUPPORT:
		return "its RDMA device is unfit; its log says why";
	default:
		return NULL;
	}
}
