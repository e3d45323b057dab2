/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Heartbeats, which show that the peer's software is alive.
 */
#ifndef RTRS_CORE_HEARTBEAT_H
#define RTRS_CORE_HEARTBEAT_H

#include <linux/types.h>

struct rtrs_con;

/* A peer that sends nothing for this long is taken to be dead. */
#define RTRS_HB_TIMEOUT_MS	30000

/**
 * struct rtrs_hb - the heartbeats of one link
 * @received: the link's count of receives at the latest tick
 * @quiet_ms: the time since that count last changed
 * @unasked_ms: the time since it changed or a tick sent a heartbeat
 * @sent_ns: when the latest heartbeat was sent
 * @round_trip_ns: how long the latest acknowledgment took
 */
struct rtrs_hb {
	u32 received;
	u32 quiet_ms;
	u32 unasked_ms;
	u64 sent_ns;
	u64 round_trip_ns;
};

void rtrs_hb_send(struct rtrs_hb *hb, struct rtrs_con *con);
bool rtrs_hb_tick(struct rtrs_hb *hb, struct rtrs_con *con, u32 received, u32 elapsed_ms,
		  u32 interval_ms);
bool rtrs_hb_receive(struct rtrs_hb *hb, struct rtrs_con *con, u32 imm);

#endif /* RTRS_CORE_HEARTBEAT_H */
