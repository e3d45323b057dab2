/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_CM_H
#define RTRS_CLT_CM_H

#include <rdma/rdma_cm.h>

#include "core/wire.h"

struct rdma_cm_id *rtrs_clt_cm_create_id(const struct sockaddr_storage *dst,
					 rdma_cm_event_handler handler, void *context);
int rtrs_clt_cm_resolve_route(struct rdma_cm_id *id, struct sa_path_rec *known, u32 timeout_ms);
void rtrs_clt_cm_fill_request(struct rtrs_conn_req *req, const uuid_t *sess_uuid,
			      const uuid_t *path_uuid, u16 cid, u16 nr_cons);
int rtrs_clt_cm_refusal(struct rdma_cm_id *id, struct rdma_cm_event *ev);
const char *rtrs_clt_refusal_text(int err);

#endif /* RTRS_CLT_CM_H */
