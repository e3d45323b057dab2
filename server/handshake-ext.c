// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The messages of the handshake, read and written by the path's worker. Only
 * one receive is posted at a time, so a message that has arrived is out of the
 * client's reach (guarantee 5) and none can arrive out of turn.
 */
#include <linux/random.h>

#include "rtrs-srv-pri.h"

static void rtrs_srv_message_arrived(struct rtrs_con *base)
{
	struct rtrs_srv_path *path = to_srv_con(base)->path;

	rtrs_srv_heard(path);
	rtrs_srv_post(path, RTRS_SRV_EV_MESSAGE);
}

static void rtrs_srv_violation(struct rtrs_srv_path *path, const char *detail)
{
	rtrs_con_violation(&path->service->base, detail);
}

/* Returns the message that has arrived, if it is the one expected. */
static void *rtrs_srv_message(struct rtrs_srv_path *path, enum rtrs_msg_type type, u32 size)
{
	if (rtrs_iu_received(&path->rx) == size && le16_to_cpup(path->rx.buf) == type)
		return path->rx.buf;
	rtrs_srv_violation(path, "unexpected handshake message");
	return NULL;
}

static struct rtrs_msg_step *rtrs_srv_compose(struct rtrs_srv_path *path,
					      enum rtrs_msg_type type)
{
	struct rtrs_msg_step *step = rtrs_iu_compose(&path->tx);

	step->type = cpu_to_le16(type);
	return step;
}

/* Sends the composed message, and is ready for the client's answer. */
static void rtrs_srv_ask(struct rtrs_srv_path *path)
{
	rtrs_iu_expect(&path->rx, rtrs_srv_message_arrived);
	rtrs_iu_send(&path->tx, sizeof(struct rtrs_msg_step));
}

int rtrs_srv_expect_greeting(struct rtrs_srv_path *path)
{
	struct rtrs_con *con = &path->service->base;
	int err;

	if (rtrs_srv_is_ext(path))
		err = rtrs_iu_alloc(&path->rx, con, sizeof(struct rtrs_msg_hello),
				    DMA_FROM_DEVICE) ?:
		      rtrs_iu_alloc(&path->tx, con, sizeof(struct rtrs_msg_step), DMA_TO_DEVICE);
	else
		err = rtrs_iu_alloc(&path->rx, con, sizeof(struct rtrs_msg_info_req),
				    DMA_FROM_DEVICE);
	if (!err)
		rtrs_iu_expect(&path->rx, rtrs_srv_message_arrived);
	return err;
}

static bool rtrs_srv_all_joined(struct rtrs_srv_path *path)
{
	if (path->nr_accepted == path->cid_num)
		return true;
	rtrs_srv_violation(path, "the handshake went on before all connections had joined");
	return false;
}

static void rtrs_srv_read_info_req(struct rtrs_srv_path *path)
{
	struct rtrs_msg_info_req *msg = rtrs_srv_message(path, RTRS_MSG_INFO_REQ, sizeof(*msg));

	if (!msg || !rtrs_srv_all_joined(path))
		return;
	if (!rtrs_name_valid(msg->name, sizeof(msg->name))) {
		rtrs_srv_refuse(path, -EINVAL, "invalid session name");
		return;
	}
	strscpy(path->hello.name, msg->name, sizeof(msg->name));
	rtrs_srv_post(path, RTRS_SRV_EV_IDENTIFIED);
}

/* HELLO repeats the connect request so that the path's key covers it. */
static bool rtrs_srv_hello_agrees(const struct rtrs_srv_path *path,
				  const struct rtrs_msg_hello *msg)
{
	return le16_to_cpu(msg->recon_cnt) == path->recon_cnt &&
	       le32_to_cpu(msg->features) == path->terms.features &&
	       uuid_equal(&msg->path_uuid, &path->uuid) &&
	       uuid_equal(&msg->sess_uuid, &path->sess_uuid);
}

static void rtrs_srv_read_hello(struct rtrs_srv_path *path)
{
	struct rtrs_msg_hello *msg = rtrs_srv_message(path, RTRS_MSG_HELLO, sizeof(*msg));
	bool auth = rtrs_srv_is_auth(path);

	if (!msg)
		return;
	if (!rtrs_srv_hello_agrees(path, msg)) {
		rtrs_srv_violation(path, "HELLO contradicts the connect request");
	} else if (!rtrs_name_valid(msg->name, sizeof(msg->name))) {
		rtrs_srv_refuse(path, -EINVAL, "invalid session name");
	} else if (auth ? !rtrs_identity_valid(msg->identity, sizeof(msg->identity)) :
		   msg->identity[0]) {
		rtrs_srv_refuse(path, -EINVAL, "invalid identity");
	} else {
		path->hello = *msg;
		rtrs_srv_post(path, auth ? RTRS_SRV_EV_NEEDS_PROOF : RTRS_SRV_EV_IDENTIFIED);
	}
}

void rtrs_srv_read_greeting(struct rtrs_srv_path *path)
{
	if (rtrs_srv_is_ext(path))
		rtrs_srv_read_hello(path);
	else
		rtrs_srv_read_info_req(path);
}

/* An unknown identity is challenged too, so that none can be found by trying. */
void rtrs_srv_challenge(struct rtrs_srv_path *path)
{
	struct rtrs_msg_step *step = rtrs_srv_compose(path, RTRS_MSG_CHALLENGE);

	get_random_bytes(path->nonce, sizeof(path->nonce));
	memcpy(step->token, path->nonce, sizeof(path->nonce));
	rtrs_srv_ask(path);
}

void rtrs_srv_read_proof(struct rtrs_srv_path *path)
{
	static const char * const prefixes[] = { "rtrs", "rtrs-old" };
	struct rtrs_msg_step *msg = rtrs_srv_message(path, RTRS_MSG_PROOF, sizeof(*msg));
	const char *refusal = "no secret for the client's identity";
	int i;

	if (!msg)
		return;
	for (i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (rtrs_auth_derive(rtrs_srv_keyring, prefixes[i], &path->hello, path->nonce,
				     &path->key))
			continue;
		if (rtrs_auth_verify(&path->key, RTRS_TAG_PROOF, 0, msg->token,
				     sizeof(msg->token))) {
			rtrs_srv_post(path, RTRS_SRV_EV_IDENTIFIED);
			return;
		}
		refusal = "wrong secret";
	}
	rtrs_srv_refuse(path, -EKEYREJECTED, refusal);
}

/* Sends ADMIT, upon which the client connects the other connections. */
void rtrs_srv_invite(struct rtrs_srv_path *path)
{
	struct rtrs_msg_step *step = rtrs_srv_compose(path, RTRS_MSG_ADMIT);
	int err = 0;

	step->path_id = cpu_to_le32(path->id);
	step->server_id = cpu_to_le64(path->sess->id);
	if (rtrs_srv_is_auth(path))
		err = rtrs_auth_tag(&path->key, RTRS_TAG_ADMIT, 0, step->token,
				    sizeof(step->token));
	if (err)
		rtrs_srv_fail(path, err, "cannot compute a tag");
	else
		rtrs_srv_ask(path);
}

void rtrs_srv_read_start(struct rtrs_srv_path *path)
{
	if (rtrs_srv_message(path, RTRS_MSG_START, sizeof(struct rtrs_msg_step)) &&
	    rtrs_srv_all_joined(path))
		rtrs_srv_post(path, RTRS_SRV_EV_COMPLETE);
}

void rtrs_srv_send_ready(struct rtrs_srv_path *path)
{
	rtrs_srv_compose(path, RTRS_MSG_READY);
	rtrs_iu_send(&path->tx, sizeof(struct rtrs_msg_step));
}

/* A refusal has the type of the answer that the client is waiting for. */
void rtrs_srv_send_refusal(struct rtrs_srv_path *path)
{
	enum rtrs_msg_type type = path->complete ? RTRS_MSG_READY : RTRS_MSG_ADMIT;

	if (rtrs_srv_is_auth(path) && !path->hello.identity[0])
		type = RTRS_MSG_CHALLENGE;
	rtrs_srv_compose(path, type)->errno = cpu_to_le16(path->reason.err);
	rtrs_iu_send(&path->tx, sizeof(struct rtrs_msg_step));
}
