/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A link: one attempt of a client to connect a path.
 */
#ifndef RTRS_SRV_LINK_H
#define RTRS_SRV_LINK_H

#include <linux/uuid.h>

#include "core/wire.h"
#include "buffers.h"
#include "con.h"
#include "events.h"
#include "handshake.h"
#include "liveness.h"
#include "module.h"
#include "path.h"
#include "proto-legacy.h"
#include "worker.h"

/* Which attempt of which path of which session the client says that a link is. */
struct rtrs_srv_origin {
	uuid_t sess_uuid;
	uuid_t path_uuid;
	u16 recon_cnt;
};

struct rtrs_srv_link {
	/* These are set at the first connect request, and never change. */
	struct rtrs_srv_ctx *ctx;
	struct ib_device *dev;
	const struct rtrs_srv_proto *proto;
	struct rtrs_terms terms;
	struct rtrs_srv_origin origin;
	struct rtrs_congestion *congestion;

	/*
	 * session.c sets these once, under rtrs_srv_mutex, when the link is
	 * admitted. @id is never 0, and names the link in fences.
	 */
	struct rtrs_srv_sess *sess;
	struct rtrs_srv_account *account;
	struct rtrs_srv_loans *loans;
	u32 id;

	/* Each of these parts is changed only by the file that is named beside it. */
	struct rtrs_srv_events events;		/* events.c */
	struct rtrs_srv_worker worker;		/* worker.c */
	struct rtrs_srv_handshake handshake;	/* handshake*.c */
	struct rtrs_srv_cons cons;		/* con.c */
	struct rtrs_srv_liveness liveness;	/* liveness.c */
	struct rtrs_srv_chunks chunks;		/* proto-legacy.c */
	struct rtrs_srv_path path;		/* path.c */

	/* Its places in rtrs_srv_links and among its session's links. */
	struct list_head entry;
	struct list_head sibling;
};

/* The caller holds rtrs_srv_mutex. */
#define rtrs_srv_for_each_link(link) \
	list_for_each_entry(link, &rtrs_srv_links, entry)

/* The caller is the link's worker, or holds rtrs_srv_mutex. */
#define rtrs_srv_for_each_con(con, link) \
	list_for_each_entry(con, &(link)->cons.list, entry)

struct rtrs_srv_link *rtrs_srv_link_create(struct rtrs_srv_ctx *ctx, struct rdma_cm_id *cm_id,
					   const struct rtrs_srv_origin *origin, u16 nr_cons,
					   u32 features);
void rtrs_srv_link_unlist(struct rtrs_srv_link *link);
void rtrs_srv_link_destroy(struct rtrs_srv_link *link);
void rtrs_srv_link_unpark(struct rtrs_srv_link *link);
void rtrs_srv_link_sibling_drained(struct rtrs_srv_link *link, u32 id);
void rtrs_srv_links_close(struct rtrs_srv_ctx *ctx);

static inline struct rtrs_srv_link *to_srv_link(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_srv_link, path.base.kobj);
}

static inline enum rtrs_srv_state rtrs_srv_link_state(const struct rtrs_srv_link *link)
{
	return READ_ONCE(link->worker.state);
}

/* A link is ending from the moment of its failure, before its worker has seen that. */
static inline bool rtrs_srv_link_is_ending(const struct rtrs_srv_link *link)
{
	return READ_ONCE(link->events.ending);
}

/* A connection that is ending is cut: it hands the consumer no request that lacks its slot. */
static inline bool rtrs_srv_con_is_ending(const struct rtrs_srv_con *con)
{
	return READ_ONCE(con->end.lost) || rtrs_srv_link_is_ending(con->link);
}

static inline bool rtrs_srv_link_has_cut(const struct rtrs_srv_link *link)
{
	return link->terms.features & RTRS_FEAT_CUT;
}

/* This and rtrs_srv_link_fail() may be called from any context. */
static inline void rtrs_srv_link_raise(struct rtrs_srv_link *link, enum rtrs_srv_event event)
{
	rtrs_srv_events_raise(&link->events, event);
}

static inline void rtrs_srv_link_fail(struct rtrs_srv_link *link, int err, const char *what)
{
	rtrs_srv_events_fail(&link->events, err, what);
}

#endif /* RTRS_SRV_LINK_H */
