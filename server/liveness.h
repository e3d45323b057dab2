/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether a link's client is still there.
 */
#ifndef RTRS_SRV_LIVENESS_H
#define RTRS_SRV_LIVENESS_H

#include "core/heartbeat.h"

struct rtrs_srv_con;
struct rtrs_srv_link;

struct rtrs_srv_liveness {
	struct rtrs_hb hb;
	/* When the client last connected, or sent a handshake message or heartbeat. */
	unsigned long heard_at;
	/* rtrs_srv_liveness_confirm() has been waiting for the client since @asked_at. */
	bool asked;
	unsigned long asked_at;
};

void rtrs_srv_liveness_heard(struct rtrs_srv_link *link);
bool rtrs_srv_liveness_receive(struct rtrs_srv_con *con, u32 imm);
void rtrs_srv_liveness_tick(struct rtrs_srv_link *link, u32 elapsed_ms);
bool rtrs_srv_liveness_confirm(struct rtrs_srv_link *link, unsigned long since);
void rtrs_srv_liveness_watch_ports(void);
void rtrs_srv_liveness_unwatch_ports(void);

#endif /* RTRS_SRV_LIVENESS_H */
