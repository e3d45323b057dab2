// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Heartbeats show that the peer's software is alive. Any other message shows
 * that as well, so they are sent only on a quiet link. They travel on the service
 * connection, which each function is given as @con.
 */
#include "heartbeat.h"
#include "path.h"
#include "sendq.h"
#include "wire.h"

void rtrs_hb_send(struct rtrs_hb *hb, struct rtrs_con *con)
{
	WRITE_ONCE(hb->sent_ns, ktime_get_ns());
	if (rtrs_con_send_imm(con, rtrs_imm(RTRS_IMM_HEARTBEAT, 0)))
		rtrs_count(con->path, RTRS_CNT_HEARTBEATS);
}
EXPORT_SYMBOL_GPL(rtrs_hb_send);

/*
 * The owner's timer calls this with the sum of the receive counts of the link's
 * connections. A link that is quiet gets a heartbeat every @interval_ms, and is
 * failed after 30 s. Returns whether a heartbeat was sent.
 */
bool rtrs_hb_tick(struct rtrs_hb *hb, struct rtrs_con *con, u32 received, u32 elapsed_ms,
		  u32 interval_ms)
{
	if (received != hb->received) {
		hb->received = received;
		hb->quiet_ms = 0;
		hb->unasked_ms = 0;
		return false;
	}

	hb->quiet_ms += elapsed_ms;
	hb->unasked_ms += elapsed_ms;
	if (hb->quiet_ms >= RTRS_HB_TIMEOUT_MS) {
		rtrs_con_fail(con, -ETIMEDOUT, "heartbeats are not answered", NULL);
		return false;
	}
	if (hb->unasked_ms < interval_ms)
		return false;
	hb->unasked_ms = 0;
	rtrs_hb_send(hb, con);
	return true;
}
EXPORT_SYMBOL_GPL(rtrs_hb_tick);

/* Returns false if @imm is neither a heartbeat nor its acknowledgment. */
bool rtrs_hb_receive(struct rtrs_hb *hb, struct rtrs_con *con, u32 imm)
{
	u64 sent_ns = READ_ONCE(hb->sent_ns);

	switch (rtrs_imm_type(imm)) {
	case RTRS_IMM_HEARTBEAT:
		rtrs_con_send_imm(con, rtrs_imm(RTRS_IMM_HB_ACK, 0));
		return true;
	case RTRS_IMM_HB_ACK:
		if (sent_ns)
			WRITE_ONCE(hb->round_trip_ns, ktime_get_ns() - sent_ns);
		return true;
	default:
		return false;
	}
}
EXPORT_SYMBOL_GPL(rtrs_hb_receive);
