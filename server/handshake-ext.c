// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The handshake of the extended protocol. The client connects only the service
 * connection at first, so it costs the server little until it is admitted:
 *
 *   HELLO ->
 *            <- CHALLENGE     (only with authentication)
 *   PROOF ->                  (only with authentication)
 *            <- ADMIT
 *   the other connections join
 *   START ->
 *            <- READY
 */
#include <linux/key.h>
#include <linux/random.h>

#include "connect.h"
#include "ctx.h"
#include "handshake-ext.h"
#include "identity.h"
#include "link.h"
#include "params.h"
#include "proto-ext.h"
#include "session.h"

/* The credits that a connection starts with, and never has fewer of. */
#define RTRS_SRV_BASE_WINDOW	8U

/* User space keeps the clients' secrets in this keyring. */
static struct key *rtrs_srv_keyring;

int __init rtrs_srv_keyring_create(void)
{
	rtrs_srv_keyring = rtrs_keyring_create(".rtrs_server");
	if (IS_ERR(rtrs_srv_keyring))
		return PTR_ERR(rtrs_srv_keyring);
	rtrs_srv_params.keyring = key_serial(rtrs_srv_keyring);
	return 0;
}

void rtrs_srv_keyring_destroy(void)
{
	rtrs_keyring_destroy(rtrs_srv_keyring);
}

static bool rtrs_srv_ext_has_auth(const struct rtrs_srv_link *link)
{
	return link->terms.features & RTRS_FEAT_AUTH;
}

static void rtrs_srv_ext_read_connect(struct rtrs_srv_connect *cr,
				      const struct rdma_conn_param *param)
{
	cr->may_create = true;
	/* The server fetches large writes with RDMA READs. */
	cr->initiator_depth = min_t(int, param->initiator_depth,
				    cr->cm_id->device->attrs.max_qp_init_rd_atom);
}

/* Earlier links that are in a session are replaced only by rtrs_srv_ext_may_join(). */
static int rtrs_srv_ext_vet_link(struct rtrs_srv_connect *cr)
{
	if (cr->cid || cr->generation)
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "no such path");
	return rtrs_srv_connect_replace(cr);
}

static bool rtrs_srv_ext_may_replace(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *old;

	if (rtrs_srv_link_state(link) != RTRS_SRV_CONNECTED)
		return false;
	old = rtrs_srv_cons_find(&link->cons, cr->cid);
	return old && cr->generation == old->generation + 1;
}

/* With authentication, the request has a tag in the place of the session's UUID. */
static int rtrs_srv_ext_vet_con(struct rtrs_srv_connect *cr, struct rtrs_srv_link *link)
{
	if (cr->generation && !rtrs_srv_ext_may_replace(cr, link))
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "no such connection to replace");
	if (!cr->generation && rtrs_srv_link_state(link) != RTRS_SRV_JOINING)
		return rtrs_srv_connect_deny(cr, -ECONNRESET, "the path is not admitted");
	if (!rtrs_srv_ext_has_auth(link))
		return rtrs_srv_connect_vet_session(cr, link);
	if (!link->sess || !rtrs_auth_verify(&link->handshake.key,
					     RTRS_TAG(JOIN, cr->cid, cr->generation),
					     cr->msg.join_tag, RTRS_JOIN_TAG_SIZE))
		return rtrs_srv_connect_deny(cr, -EKEYREJECTED, "wrong tag");
	return 0;
}

static void rtrs_srv_ext_set_terms(struct rtrs_srv_link *link)
{
	struct rtrs_terms *terms = &link->terms;

	terms->server_id = link->ctx->server_id;
	terms->max_io_size = link->ctx->max_io_size;
	terms->inline_size = rtrs_srv_params.inline_size;
	terms->window = min(RTRS_SRV_BASE_WINDOW, terms->queue_depth);
}

/* With the cut, START and READY are padded to show that the link carries full packets. */
static u32 rtrs_srv_ext_last_step_size(const struct rtrs_srv_link *link)
{
	return rtrs_srv_link_has_cut(link) ? RTRS_FULL_PACKET : sizeof(struct rtrs_msg_step);
}

static int rtrs_srv_ext_alloc_msgs(struct rtrs_srv_link *link)
{
	struct rtrs_srv_handshake *handshake = &link->handshake;
	struct rtrs_con *con = &link->cons.service->base;
	u32 size = rtrs_srv_ext_last_step_size(link);
	int err;

	err = rtrs_iu_alloc(&handshake->rx, con, max_t(u32, size, sizeof(struct rtrs_msg_hello)),
			    DMA_FROM_DEVICE);
	if (err)
		return err;
	return rtrs_iu_alloc(&handshake->tx, con, size, DMA_TO_DEVICE);
}

/* The first service connection is accepted before there is a key to sign with. */
static int rtrs_srv_ext_sign_accept(struct rtrs_srv_con *con, struct rtrs_conn_rsp *rsp)
{
	if (!rtrs_srv_ext_has_auth(con->link) || (rtrs_srv_con_is_service(con) && !con->generation))
		return 0;
	return rtrs_auth_tag(&con->link->handshake.key,
			     RTRS_TAG(ACCEPT, con->base.cid, con->generation),
			     rsp->join_tag, sizeof(rsp->join_tag));
}

static struct rtrs_msg_step *rtrs_srv_ext_compose(struct rtrs_srv_link *link,
						  enum rtrs_msg_type type)
{
	struct rtrs_msg_step *step = rtrs_iu_compose(&link->handshake.tx);

	step->type = cpu_to_le16(type);
	return step;
}

static void rtrs_srv_ext_send(struct rtrs_srv_link *link)
{
	rtrs_iu_send(&link->handshake.tx, sizeof(struct rtrs_msg_step));
}

/* HELLO repeats the connect request, so that the link's key covers that too. */
static bool rtrs_srv_ext_hello_agrees(const struct rtrs_srv_link *link,
				      const struct rtrs_msg_hello *msg)
{
	return le16_to_cpu(msg->recon_cnt) == link->origin.recon_cnt &&
	       le32_to_cpu(msg->features) == link->terms.features &&
	       uuid_equal(&msg->path_uuid, &link->origin.path_uuid) &&
	       uuid_equal(&msg->sess_uuid, &link->origin.sess_uuid);
}

static void rtrs_srv_ext_read_hello(struct rtrs_srv_link *link)
{
	bool auth = rtrs_srv_ext_has_auth(link);
	struct rtrs_msg_hello *msg;

	msg = rtrs_srv_handshake_message(link, RTRS_MSG_HELLO, sizeof(*msg));
	if (!msg)
		return;
	if (!rtrs_srv_ext_hello_agrees(link, msg)) {
		rtrs_con_violation(&link->cons.service->base,
				   "HELLO contradicts the connect request");
	} else if (!rtrs_name_valid(msg->name, sizeof(msg->name))) {
		rtrs_srv_refuse(link, -EINVAL, "invalid session name");
	} else if (auth ? !rtrs_identity_valid(msg->identity, sizeof(msg->identity)) :
		   msg->identity[0]) {
		rtrs_srv_refuse(link, -EINVAL, "invalid identity");
	} else {
		link->handshake.hello = *msg;
		rtrs_srv_link_raise(link, auth ? RTRS_SRV_EV_NEEDS_PROOF : RTRS_SRV_EV_IDENTIFIED);
	}
}

/* An unknown identity is challenged too, so that trying names reveals none. */
static void rtrs_srv_ext_challenge(struct rtrs_srv_link *link)
{
	struct rtrs_msg_step *step = rtrs_srv_ext_compose(link, RTRS_MSG_CHALLENGE);
	struct rtrs_srv_handshake *handshake = &link->handshake;

	get_random_bytes(handshake->nonce, sizeof(handshake->nonce));
	memcpy(step->token, handshake->nonce, sizeof(handshake->nonce));
	rtrs_srv_handshake_expect(link);
	rtrs_srv_ext_send(link);
}

/* While a secret is being changed, the identity's previous one is accepted too. */
static void rtrs_srv_ext_read_proof(struct rtrs_srv_link *link)
{
	static const char * const prefixes[] = { "rtrs", "rtrs-old" };
	const char *refusal = "no secret for the client's identity";
	struct rtrs_srv_handshake *handshake = &link->handshake;
	struct rtrs_msg_step *msg;
	int i;

	msg = rtrs_srv_handshake_message(link, RTRS_MSG_PROOF, sizeof(*msg));
	if (!msg)
		return;
	for (i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (rtrs_auth_derive(rtrs_srv_keyring, prefixes[i], &handshake->hello,
				     handshake->nonce, &handshake->key))
			continue;
		if (rtrs_auth_verify(&handshake->key, RTRS_TAG(PROOF, 0, 0), msg->token,
				     sizeof(msg->token))) {
			rtrs_srv_link_raise(link, RTRS_SRV_EV_IDENTIFIED);
			return;
		}
		refusal = "wrong secret";
	}
	rtrs_srv_refuse(link, -EKEYREJECTED, refusal);
}

/*
 * The link replaces the earlier links of its path. It need not wait for them to
 * drain, because the client fences a link before it repeats that link's requests.
 */
static int rtrs_srv_ext_may_join(struct rtrs_srv_link *link, struct rtrs_srv_sess *sess)
{
	const struct rtrs_srv_origin *origin = &link->origin;
	struct rtrs_srv_link *other;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_sess_for_each_link(other, sess)
		if (uuid_equal(&other->origin.path_uuid, &origin->path_uuid) &&
		    !rtrs_srv_link_is_ending(other) &&
		    !rtrs_recon_cnt_after(origin->recon_cnt, other->origin.recon_cnt))
			return rtrs_srv_refuse(link, -ECONNRESET, "a newer attempt is here");

	rtrs_srv_sess_for_each_link(other, sess)
		if (uuid_equal(&other->origin.path_uuid, &origin->path_uuid) ||
		    rtrs_srv_path_equal(&other->path, &link->path))
			rtrs_srv_link_fail(other, -ECONNRESET, "replaced by a new connection");
	return 0;
}

/* Sends ADMIT, upon which the client makes its other connections. */
static void rtrs_srv_ext_invite(struct rtrs_srv_link *link)
{
	struct rtrs_msg_step *step = rtrs_srv_ext_compose(link, RTRS_MSG_ADMIT);
	int err;

	step->path_id = cpu_to_le32(link->id);
	step->sess_id = cpu_to_le64(link->sess->id);
	if (rtrs_srv_ext_has_auth(link)) {
		err = rtrs_auth_tag(&link->handshake.key, RTRS_TAG(ADMIT, 0, 0), step->token,
				    sizeof(step->token));
		if (err) {
			rtrs_srv_link_fail(link, err, "cannot compute a tag");
			return;
		}
	}
	rtrs_srv_handshake_expect(link);
	rtrs_srv_ext_send(link);
}

static void rtrs_srv_ext_read_start(struct rtrs_srv_link *link)
{
	if (rtrs_srv_handshake_message(link, RTRS_MSG_START, rtrs_srv_ext_last_step_size(link)) &&
	    rtrs_srv_handshake_all_joined(link))
		rtrs_srv_link_raise(link, RTRS_SRV_EV_COMPLETE);
}

static int rtrs_srv_ext_start(struct rtrs_srv_link *link)
{
	int err;

	err = rtrs_srv_ext_fill_windows(link);
	if (err && rtrs_srv_identity_is_short(link->account))
		return rtrs_srv_refuse_identity(link, err);
	if (err)
		return rtrs_srv_refuse(link, err, rtrs_srv_budget_shortage());
	rtrs_srv_ext_compose(link, RTRS_MSG_READY);
	rtrs_iu_send(&link->handshake.tx, rtrs_srv_ext_last_step_size(link));
	return 0;
}

/* A refusal has the type of the answer that the client is waiting for. */
static void rtrs_srv_ext_send_refusal(struct rtrs_srv_link *link)
{
	enum rtrs_msg_type type = link->cons.complete ? RTRS_MSG_READY : RTRS_MSG_ADMIT;

	if (rtrs_srv_ext_has_auth(link) && !link->handshake.hello.identity[0])
		type = RTRS_MSG_CHALLENGE;
	rtrs_srv_ext_compose(link, type)->errno = cpu_to_le16(link->events.reason.err);
	rtrs_srv_ext_send(link);
}

const struct rtrs_srv_handshake_ops rtrs_srv_ext_handshake = {
	.proto = &rtrs_srv_ext_proto,
	.read_connect = rtrs_srv_ext_read_connect,
	.vet_link = rtrs_srv_ext_vet_link,
	.vet_con = rtrs_srv_ext_vet_con,
	.set_terms = rtrs_srv_ext_set_terms,
	.alloc_msgs = rtrs_srv_ext_alloc_msgs,
	.prepare_replacement = rtrs_srv_ext_fill_window,
	.sign_accept = rtrs_srv_ext_sign_accept,
	.read_first = rtrs_srv_ext_read_hello,
	.challenge = rtrs_srv_ext_challenge,
	.read_proof = rtrs_srv_ext_read_proof,
	.may_join = rtrs_srv_ext_may_join,
	.admitted = RTRS_SRV_EV_ADMITTED,
	.invite = rtrs_srv_ext_invite,
	.read_start = rtrs_srv_ext_read_start,
	.start = rtrs_srv_ext_start,
	.send_refusal = rtrs_srv_ext_send_refusal,
};
