// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The checks on a connect request that both protocols share. A request either
 * adds a connection to a link, replaces one, or starts a new link.
 *
 * Anyone on the network can send one, and nothing in it is proved yet. So a
 * request alone never ends an admitted link of the extended protocol.
 */
#include "addresses.h"
#include "core/addr.h"
#include "core/quirks.h"
#include "connect.h"
#include "ctx.h"
#include "pace.h"
#include "params.h"

/* Fills in the zeroed @cr, and makes the checks that depend on no other link. */
int rtrs_srv_connect_decode(struct rtrs_srv_connect *cr, const struct rdma_conn_param *param)
{
	struct rtrs_conn_req *msg = &cr->msg;

	if (param->private_data_len >= sizeof(*msg))
		memcpy(msg, param->private_data, sizeof(*msg));
	if (!rtrs_conn_req_valid(msg))
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "malformed connect request");
	cr->origin.sess_uuid = msg->sess_uuid;
	cr->origin.path_uuid = msg->path_uuid;
	cr->origin.recon_cnt = le16_to_cpu(msg->recon_cnt);
	cr->features = rtrs_features(msg->marker, msg->features);
	if (cr->cm_id->device->attrs.max_recv_sge < 2)
		cr->features &= ~RTRS_FEAT_WIDE;
	cr->cid = le16_to_cpu(msg->cid);
	cr->nr_cons = le16_to_cpu(msg->cid_num);
	cr->generation = cr->features & RTRS_FEAT_CUT ? le32_to_cpu(msg->generation) : 0;

	if (!rtrs_srv_serves(cr->ctx, cr->server))
		return rtrs_srv_connect_deny(cr, -EADDRNOTAVAIL, "this address is not served");
	if (READ_ONCE(rtrs_srv_params.require_auth) && !(cr->features & RTRS_FEAT_AUTH))
		return rtrs_srv_connect_deny(cr, -ENOKEY, "authentication is required");
	if (cr->nr_cons > READ_ONCE(rtrs_srv_params.max_connections))
		return rtrs_srv_connect_deny(cr, -EUSERS, "max_connections is exceeded");
	return 0;
}

bool rtrs_srv_connect_same_client(const struct rtrs_srv_connect *cr,
				  const struct rtrs_srv_link *link)
{
	return rtrs_addr_same_host(&link->path.base.src, cr->client);
}

/*
 * Whether @link is an attempt to connect the path that @cr names. Anyone can
 * name any path, so a link from another address counts only if it has been
 * admitted to the session that @cr names.
 */
bool rtrs_srv_connect_same_path(const struct rtrs_srv_connect *cr,
				const struct rtrs_srv_link *link)
{
	if (link->ctx != cr->ctx || !uuid_equal(&link->origin.path_uuid, &cr->origin.path_uuid))
		return false;
	return rtrs_srv_connect_same_client(cr, link) ||
	       (link->sess && uuid_equal(&link->origin.sess_uuid, &cr->origin.sess_uuid));
}

/* Returns the link that @cr wants to add a connection to, or NULL if it starts one. */
struct rtrs_srv_link *rtrs_srv_connect_find_link(const struct rtrs_srv_connect *cr)
{
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_for_each_link(link)
		if (link->origin.recon_cnt == cr->origin.recon_cnt &&
		    rtrs_srv_connect_same_path(cr, link))
			return link;
	return NULL;
}

/* Without authentication, a further connection has to name its link's session. */
int rtrs_srv_connect_vet_session(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link)
{
	if (!uuid_equal(&link->origin.sess_uuid, &cr->origin.sess_uuid))
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "the path is another session's");
	return 0;
}

int rtrs_srv_connect_vet_con(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	if (rtrs_srv_link_is_ending(link))
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "the path is closing");
	if (cr->nr_cons != link->cons.nr || cr->features != link->terms.features ||
	    cr->cm_id->device != link->dev || !rtrs_srv_connect_same_client(cr, link))
		return rtrs_srv_connect_deny(cr, -ECONNRESET,
					     "the connection differs from its path");
	if (!cr->generation && test_bit(cr->cid, link->cons.cids))
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "the connection's number is taken");
	return cr->ops->vet_con(cr, link);
}

/*
 * Denies a request that a later attempt of its path has overtaken. Otherwise
 * ends the path's earlier attempts that have not been admitted. A link that is
 * ending does not count: it may wait for a disk until the count of attempts wraps.
 */
int rtrs_srv_connect_replace(struct rtrs_srv_connect *cr)
{
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_for_each_link(link)
		if (rtrs_srv_connect_same_path(cr, link) && !rtrs_srv_link_is_ending(link) &&
		    !rtrs_recon_cnt_after(cr->origin.recon_cnt, link->origin.recon_cnt))
			return rtrs_srv_connect_deny(cr, -ECONNRESET, "a newer attempt is here");

	rtrs_srv_for_each_link(link)
		if (rtrs_srv_connect_same_path(cr, link) && !link->sess)
			rtrs_srv_link_fail(link, -ECONNRESET, "replaced by a new connection");
	return 0;
}

/* One address gets a quarter of the limit, so that it cannot lock the others out. */
static int rtrs_srv_connect_vet_handshakes(struct rtrs_srv_connect *cr)
{
	unsigned int limit = READ_ONCE(rtrs_srv_params.max_handshakes), all = 0, own = 0;
	struct rtrs_srv_link *link;

	rtrs_srv_for_each_link(link) {
		if (link->sess)
			continue;
		all++;
		own += rtrs_srv_connect_same_client(cr, link);
	}
	if (all >= limit || own >= max(limit / 4, 1U))
		return rtrs_srv_connect_deny(cr, -EUSERS, "max_handshakes is reached");
	return 0;
}

int rtrs_srv_connect_vet_link(struct rtrs_srv_connect *cr)
{
	const char *lack = rtrs_device_lacks(cr->cm_id->device, cr->cm_id->port_num,
					     !(cr->features & RTRS_FEAT_EXT));
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (lack)
		return rtrs_srv_connect_deny(cr, -ESOCKTNOSUPPORT, lack);
	err = cr->ops->vet_link(cr);
	if (err)
		return err;
	/* This is no fault, so it is not logged. */
	if (rtrs_srv_pace_defers(cr))
		return rtrs_srv_connect_deny(cr, -EBUSY, NULL);
	return rtrs_srv_connect_vet_handshakes(cr);
}
