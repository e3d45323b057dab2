// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the handshakes of the two protocols have in common: accepting a
 * connection, receiving a message, the deadline, and refusals.
 *
 * Only one receive is posted at a time. So a message that has arrived is out of
 * the client's reach (guarantee 5), and none can arrive out of turn.
 */
#include "core/sendq.h"
#include "handshake.h"
#include "link.h"
#include "params.h"

#define RTRS_SRV_MAX_HDR_SIZE		SZ_4K
#define RTRS_SRV_HANDSHAKE_TIMEOUT	(30 * HZ)
/* A client's memory regions cost it a firmware command each, and it may have many links. */
#define RTRS_SRV_REGISTER_TIMEOUT	(600 * HZ)
#define RTRS_SRV_REFUSAL_TIMEOUT	(2 * HZ)

/* Binds a new link to the protocol of @ops. */
void rtrs_srv_handshake_init(struct rtrs_srv_link *link, const struct rtrs_srv_handshake_ops *ops)
{
	link->handshake.ops = ops;
	link->handshake.deadline = jiffies + RTRS_SRV_HANDSHAKE_TIMEOUT;
	link->proto = ops->proto;
	link->terms.queue_depth = rtrs_srv_params.sess_queue_depth;
	link->terms.max_hdr_size = RTRS_SRV_MAX_HDR_SIZE;
	ops->set_terms(link);
}

void rtrs_srv_handshake_exit(struct rtrs_srv_link *link)
{
	rtrs_iu_free(&link->handshake.rx);
	rtrs_iu_free(&link->handshake.tx);
}

static void rtrs_srv_handshake_arrived(struct rtrs_con *base)
{
	struct rtrs_srv_link *link = to_srv_con(base)->link;

	rtrs_srv_liveness_heard(link);
	rtrs_srv_link_raise(link, RTRS_SRV_EV_MESSAGE);
}

/* Posts the receive for the client's next message, whose arrival raises MESSAGE. */
void rtrs_srv_handshake_expect(struct rtrs_srv_link *link)
{
	rtrs_iu_expect(&link->handshake.rx, rtrs_srv_handshake_arrived);
}

/* Returns the message that has arrived. If it is not as given, ends the link instead. */
void *rtrs_srv_handshake_message(struct rtrs_srv_link *link, enum rtrs_msg_type type, u32 size)
{
	struct rtrs_iu *rx = &link->handshake.rx;

	if (rtrs_iu_received(rx) == size && le16_to_cpup(rx->buf) == type)
		return rx->buf;
	rtrs_con_violation(&link->cons.service->base, "unexpected handshake message");
	return NULL;
}

/* Ends the link and returns false if it lacks a connection that the client announced. */
bool rtrs_srv_handshake_all_joined(struct rtrs_srv_link *link)
{
	if (link->cons.nr_accepted == link->cons.nr)
		return true;
	rtrs_con_violation(&link->cons.service->base,
			   "the handshake went on before all connections had joined");
	return false;
}

/* Returns whether the admitted @link waits only for its client to register its buffers. */
static bool rtrs_srv_handshake_awaits_buffers(const struct rtrs_srv_link *link)
{
	return (link->terms.features & RTRS_FEAT_PACE) && link->cons.nr_accepted == link->cons.nr &&
	       rtrs_srv_link_state(link) == RTRS_SRV_JOINING;
}

/* Each connection is progress, so the time limit does not depend on their number. */
static void rtrs_srv_handshake_restart_timer(struct rtrs_srv_link *link)
{
	if (rtrs_srv_handshake_awaits_buffers(link))
		link->handshake.deadline = jiffies + RTRS_SRV_REGISTER_TIMEOUT;
	else
		link->handshake.deadline = jiffies + RTRS_SRV_HANDSHAKE_TIMEOUT;
}

/* Answers the connect request of a connection that has its queues. */
int rtrs_srv_handshake_accept(struct rtrs_srv_con *con)
{
	struct rtrs_srv_link *link = con->link;
	const struct rtrs_srv_handshake_ops *ops = link->handshake.ops;
	struct rtrs_conn_rsp rsp;
	int err;

	/* The first message can overtake the end of the connection manager's exchange. */
	if (con->generation) {
		err = ops->prepare_replacement(con);
		if (err)
			return err;
	} else if (rtrs_srv_con_is_service(con)) {
		err = ops->alloc_msgs(link);
		if (err)
			return err;
		rtrs_srv_handshake_expect(link);
	}

	rtrs_terms_encode(&link->terms, &rsp);
	if (ops->sign_accept) {
		err = ops->sign_accept(con, &rsp);
		if (err)
			return err;
	}
	err = rtrs_srv_con_accept(con, &rsp);
	rtrs_srv_handshake_restart_timer(link);
	return err;
}

/* Ends a link whose deadline has passed (guarantee 8), and returns whether it did. */
bool rtrs_srv_handshake_expire(struct rtrs_srv_link *link)
{
	/* The probe ends that long wait if the client's host has gone. */
	if (rtrs_srv_handshake_awaits_buffers(link))
		rtrs_sq_probe(&link->cons.service->base);
	if (time_before(jiffies, link->handshake.deadline))
		return false;
	rtrs_srv_link_fail(link, -ETIMEDOUT, rtrs_srv_link_state(link) == RTRS_SRV_ADMITTING ?
			   "earlier requests of the session have not finished" :
			   "the handshake was not finished in time");
	return true;
}

/*
 * Turns the link down, and returns @err. The client is told the error if its
 * protocol has a way to, and if it is waiting for the answer to a message.
 * Called by the link's worker.
 */
int rtrs_srv_refuse(struct rtrs_srv_link *link, int err, const char *what)
{
	struct rtrs_srv_handshake *handshake = &link->handshake;
	bool can_tell = handshake->ops->send_refusal && rtrs_iu_received(&handshake->rx);
	struct rtrs_reason reason = { .what = what, .err = err };

	if (!rtrs_srv_link_is_ending(link))
		handshake->refused = true;
	rtrs_srv_events_end(&link->events, can_tell ? RTRS_SRV_EV_REFUSE : RTRS_SRV_EV_FAIL,
			    &reason);
	return err;
}

/* Turns the link down for its identity's limit on sessions (-EUSERS) or memory (-ENOMEM). */
int rtrs_srv_refuse_identity(struct rtrs_srv_link *link, int err)
{
	struct rtrs_srv_handshake *handshake = &link->handshake;

	scnprintf(handshake->refusal, sizeof(handshake->refusal), "%s of identity %s is reached",
		  err == -EUSERS ? "max_sessions" : "max_memory", handshake->hello.identity);
	return rtrs_srv_refuse(link, err, handshake->refusal);
}

/* A disconnect could overtake the refusal, so the client gets time to disconnect first. */
void rtrs_srv_handshake_send_refusal(struct rtrs_srv_link *link)
{
	link->handshake.deadline = jiffies + RTRS_SRV_REFUSAL_TIMEOUT;
	link->handshake.ops->send_refusal(link);
}
