// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Nothing tells which registrations and invalidations a drained connection has carried
 * out, and the link's other connections can reach a valid memory region. So the regions
 * of its requests are freed before those complete or are resent (guarantee 1).
 */
#include "con.h"
#include "link.h"
#include "request.h"
#include "revoke.h"

/* Returns whether @req, which is on no connection or on a drained one, may have a valid rkey. */
static bool rtrs_clt_req_is_exposed(const struct rtrs_clt_req *req)
{
	return READ_ONCE(req->con) && req->mr && req->state != RTRS_CLT_REQ_MAPPING &&
	       req->state != RTRS_CLT_REQ_QUEUED;
}

u32 rtrs_clt_nr_exposed(const struct rtrs_clt_link *link)
{
	u32 count = 0, i;

	for (i = 0; i < link->depth; i++)
		count += rtrs_clt_req_is_exposed(&link->reqs[i]);
	return count;
}

/* Frees the regions of a link that is ending or, if there is one, only those of @only. */
int rtrs_clt_revoke(struct rtrs_clt_link *link, const struct rtrs_clt_con *only)
{
	struct rtrs_clt_req *req;

	for (req = link->reqs; req < link->reqs + link->depth; req++) {
		if ((only && READ_ONCE(req->con) != only) || !rtrs_clt_req_is_exposed(req))
			continue;
		if (ib_dereg_mr(req->mr))
			return -EIO;
		req->mr = NULL;
	}
	return 0;
}
