/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A session: a client's name and slots, and the links that use them.
 */
#ifndef RTRS_SRV_SESSION_H
#define RTRS_SRV_SESSION_H

#include <linux/device.h>
#include <linux/uuid.h>

#include "rtrs-pri.h"
#include "core/path.h"
#include "core/wire.h"
#include "budget.h"
#include "loans.h"
#include "session-state.h"

struct rtrs_srv_con;
struct rtrs_srv_link;

/* Neighbouring slots are used from different CPUs, so each has its own cache line. */
struct rtrs_srv_slot {
	/* The connection whose request is using the slot, or NULL. */
	const struct rtrs_srv_con *user;
	/* The consumer's mark on that request or 0, and when it was set, in jiffies. */
	u32 mark;
	unsigned long marked_at;
} ____cacheline_aligned_in_smp;

struct rtrs_srv_sess {
	/* The consumer's pointer, from rtrs_srv_set_sess_priv(). */
	void *priv;
	struct rtrs_srv_slot *slots;

	/* These never change. */
	struct rtrs_srv_ctx *ctx;
	/* A random number, by which a client tells this session from an earlier one. */
	u64 id;
	uuid_t uuid;
	u32 features;
	char name[RTRS_NAME_MAX + 1];
	/* This is empty if the client has not authenticated. */
	char identity[RTRS_IDENTITY_MAX + 1];

	/* rtrs_srv_mutex guards these. */
	struct list_head entry;
	enum rtrs_srv_sess_state state;
	u32 last_link_id;
	/* Its name may belong to another session now. */
	bool nameless;

	/*
	 * Guards the last error. @links changes under both this lock and
	 * rtrs_srv_mutex, so either is enough to walk it.
	 */
	spinlock_t lock;
	struct list_head links;
	char last_error[RTRS_PATH_NAME_SIZE + RTRS_REASON_SIZE];
	time64_t last_error_time;

	struct rtrs_srv_account account;
	struct rtrs_srv_loans loans;
	/* This counts the references: one for each link, and one for the name. */
	struct device dev;
	struct kobject *paths_dir;
};

#define rtrs_srv_sess_for_each_link(link, sess) \
	list_for_each_entry(link, &(sess)->links, sibling)

struct rtrs_srv_sess *rtrs_srv_sess_find(struct rtrs_srv_ctx *ctx, const uuid_t *uuid);
struct rtrs_srv_sess *rtrs_srv_sess_find_name(const char *name);
bool rtrs_srv_sess_any_leaving(const char *identity);
const char *rtrs_srv_sess_limit_reached(struct rtrs_srv_sess *sess);

struct rtrs_srv_sess *rtrs_srv_sess_create(struct rtrs_srv_ctx *ctx, const uuid_t *uuid,
					   u32 features, const char *name, const char *identity);
int rtrs_srv_sess_publish(struct rtrs_srv_sess *sess);
int rtrs_srv_sess_open(struct rtrs_srv_sess *sess);
bool rtrs_srv_sess_admits(struct rtrs_srv_sess *sess);
void rtrs_srv_sess_add_link(struct rtrs_srv_sess *sess, struct rtrs_srv_link *link);
bool rtrs_srv_sess_drop_link(struct rtrs_srv_sess *sess, u32 id, const char *why);
int rtrs_srv_sess_cut_user(struct rtrs_srv_sess *sess, const struct rtrs_srv_con *user,
			   const struct rtrs_srv_con *con);
void rtrs_srv_sess_unpark(struct rtrs_srv_sess *sess);
unsigned int rtrs_srv_sess_supersede(struct rtrs_srv_sess *sess);
unsigned int rtrs_srv_sess_remove_link(struct rtrs_srv_sess *sess, struct rtrs_srv_link *link);
void rtrs_srv_sess_act(struct rtrs_srv_sess *sess, unsigned int actions);
void rtrs_srv_sess_set_error(struct rtrs_srv_sess *sess, const char *path, const char *reason);

static inline struct rtrs_srv_sess *to_srv_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_srv_sess, dev);
}

static inline void rtrs_srv_sess_put(struct rtrs_srv_sess *sess)
{
	put_device(&sess->dev);
}

/* Takes a free slot for @con and returns NULL, or returns its user, which may be gone by then. */
static inline const struct rtrs_srv_con *rtrs_srv_sess_take_slot(struct rtrs_srv_sess *sess,
								 u16 slot,
								 const struct rtrs_srv_con *con)
{
	return cmpxchg(&sess->slots[slot].user, NULL, con);
}

static inline void rtrs_srv_sess_free_slot(struct rtrs_srv_sess *sess, u16 slot)
{
	WRITE_ONCE(sess->slots[slot].mark, 0);
	/* Pairs with the cmpxchg above: the next user finds this request finished. */
	smp_store_release(&sess->slots[slot].user, NULL);
}

#endif /* RTRS_SRV_SESSION_H */
