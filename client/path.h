/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_PATH_H
#define RTRS_CLT_PATH_H

#include <linux/completion.h>
#include <linux/ratelimit.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include "core/path.h"
#include "events.h"
#include "link.h"
#include "path-state.h"
#include "rtrs-pri.h"

struct rtrs_clt_files;

/**
 * struct rtrs_clt_path_ops - how a path's worker tells the session about its link
 * @link_ready: the handshake is complete. Returns 0 if the session has taken the
 *	link, which is then up.
 * @link_closing: the link ends, whether or not it is up. No request may be given
 *	to it afterwards. The session's lock is held.
 * @link_released: the requests of a link that was up can be taken
 * @link_drained: that link is drained, so none of its completion handlers runs any more
 */
struct rtrs_clt_path_ops {
	int (*link_ready)(struct rtrs_clt_link *link);
	void (*link_closing)(struct rtrs_clt_link *link);
	void (*link_released)(struct rtrs_clt_link *link);
	void (*link_drained)(struct rtrs_clt_link *link);
};

/**
 * struct rtrs_clt_path_parent - all that the paths of a session know of it
 * @ops: its callbacks for paths
 * @link_ops: its callbacks for links
 * @settings: its settings
 * @files: what a path shows in sysfs
 * @dev: its device, of which each path holds a reference
 * @dir: its folder "paths"
 * @lock: its lock
 * @wait: is woken when a path has answered a command, or is gone
 * @log_limit: limits the log lines of all its paths together
 */
struct rtrs_clt_path_parent {
	const struct rtrs_clt_path_ops *ops;
	const struct rtrs_clt_link_ops *link_ops;
	const struct rtrs_clt_settings *settings;
	const struct rtrs_clt_files *files;
	struct device *dev;
	struct kobject *dir;
	struct mutex *lock; /* &rtrs_clt_sess.lock */
	wait_queue_head_t wait;
	struct ratelimit_state log_limit;
};

/**
 * struct rtrs_clt_path_retry - what decides when a path tries again
 * @persistent: the path retries after a failure. Otherwise the failure is
 *	reported to whoever adds the path, who then removes it.
 * @failures: failed attempts in a row
 * @transient_failures: attempts in a row that failed without counting
 * @deferrals: attempts in a row that a busy server has put off, which do not count either
 * @down_since: when the outage began, in jiffies like the next two
 * @attempt_since: when the last attempt began
 * @long_wait_until: until then, a server is given long for its first answer
 */
struct rtrs_clt_path_retry {
	bool persistent;
	u32 failures;
	u32 transient_failures;
	u32 deferrals;
	unsigned long down_since;
	unsigned long attempt_since;
	u64 long_wait_until;
};

/**
 * struct rtrs_clt_path_member - a path's place in its session; see path-set.c
 * @entry: among the session's paths
 * @index: rises with each path that the session is given
 * @leaving: someone has undertaken to remove the path
 * @stray: the path has never been up, and has led to another server than the session's
 * @may_create: the path's link has asked to create the session on the server
 * @accepted: the server has accepted that link
 * @accepts_before: the session's count of accepts when the link asked
 * @remove_work: removes the path
 * @removed: is completed when that is done
 */
struct rtrs_clt_path_member {
	struct list_head entry;
	u32 index;
	bool leaving;
	bool stray;
	bool may_create;
	bool accepted;
	u64 accepts_before;
	struct work_struct remove_work;
	struct completion removed;
};

/**
 * struct rtrs_clt_path_error - a failure, as sysfs shows it
 * @text: its reason, or empty if there is none
 * @time: when it happened, in seconds since 1970, or 0
 */
struct rtrs_clt_path_error {
	char text[RTRS_REASON_SIZE];
	time64_t time;
};

/**
 * struct rtrs_clt_path - a pair of addresses that a session keeps connected
 * @base: its name, folder and counters, as on the server
 * @parent: its session
 * @stats: its other counters
 * @uuid: names it to the server
 * @tos: its own type of service, or 0 for the session's
 * @member: its place in the session
 * @link: its current link, or NULL
 * @src: its local address
 * @src_fixed: @src is given, or has led to the server; routing no longer chooses
 * @events: what waits for its worker
 * @timer: limits a step of the handshake or a replacement, or ends a pause
 * @state: its state
 * @retry: when it tries again
 * @recon_cnt: counts its links
 * @was_connected: one of them has been up
 * @reconnects_ok: later ones that came up
 * @reconnects_failed: attempts of a persistent path that failed
 * @losses: links that were up and ended without a command
 * @last_error: why a link that was up last ended
 * @last_connect_error: why the last attempt failed
 *
 * Once the path is started, the worker alone changes the members from @link on,
 * except that anyone raises @events and sysfs resets the three counts.
 * The worker holds the session's lock to change @link and @src, and the lock in
 * @base to change the two errors.
 */
struct rtrs_clt_path {
	struct rtrs_path base;
	struct rtrs_clt_path_parent *parent;
	struct rtrs_clt_stats __percpu *stats;
	uuid_t uuid;
	u32 tos;
	struct rtrs_clt_path_member member;

	struct rtrs_clt_link *link;
	struct sockaddr_storage src;
	bool src_fixed;
	struct rtrs_clt_events events;
	struct timer_list timer;
	enum rtrs_clt_state state;
	struct rtrs_clt_path_retry retry;
	u16 recon_cnt;
	bool was_connected;
	int reconnects_ok;
	int reconnects_failed;
	unsigned int losses;
	struct rtrs_clt_path_error last_error;
	struct rtrs_clt_path_error last_connect_error;
};

struct rtrs_clt_path *rtrs_clt_path_alloc(struct rtrs_clt_path_parent *parent,
					  const struct rtrs_addr *addr);
int rtrs_clt_path_make_persistent(struct rtrs_clt_path *path);
void rtrs_clt_path_take_src(struct rtrs_clt_path *path);
void rtrs_clt_path_port_event(struct rtrs_clt_path *path, const struct ib_event *event);
struct rtrs_clt_link_load rtrs_clt_path_get_load(struct rtrs_clt_path *path);
void rtrs_clt_path_end(struct rtrs_clt_path *path);

static inline struct rtrs_clt_path *to_clt_path(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_clt_path, base.kobj);
}

static inline struct rtrs_clt_path *rtrs_clt_path_of(const struct rtrs_clt_link *link)
{
	return container_of(link->params.path, struct rtrs_clt_path, base);
}

static inline void rtrs_clt_path_get(struct rtrs_clt_path *path)
{
	kobject_get(&path->base.kobj);
}

static inline void rtrs_clt_path_put(struct rtrs_clt_path *path)
{
	kobject_put(&path->base.kobj);
}

#endif /* RTRS_CLT_PATH_H */
