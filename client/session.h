/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RTRS_CLT_SESSION_H
#define RTRS_CLT_SESSION_H

#include <linux/completion.h>
#include <linux/device.h>
#include <linux/mutex.h>

#include "failover.h"
#include "multipath.h"
#include "path-set.h"
#include "permits.h"
#include "rtrs.h"
#include "session-state.h"
#include "settings.h"

/**
 * struct rtrs_clt_sess - a client's named relation with one server
 * @multipath: its links that are up (multipath.c)
 * @permits: its permits (permits.c)
 * @settings: its name, queues and tunables (settings.c)
 * @lock: guards @state and @nr_closing, and the lists of @multipath, @paths and
 *	@failovers. The IO path never takes it.
 * @state: its state
 * @nr_closing: links that have gone down and still have their requests
 * @nr_carrying: links that may have requests, as they are up or closing
 * @wait: is woken when @nr_carrying reaches zero
 * @paths: its paths (path-set.c)
 * @failovers: its lost links whose requests the server may still run (failover.c)
 * @ops: the consumer's callback
 * @notify_work: tells the consumer of an outage and of its end
 * @close_work: takes the session apart
 * @closed: is completed when that is done
 * @dev: its folder in sysfs, and its reference count
 */
struct rtrs_clt_sess {
	struct rtrs_clt_multipath multipath;
	struct rtrs_clt_permits permits;
	struct rtrs_clt_settings settings;

	struct mutex lock ____cacheline_aligned_in_smp; /* apart from what the IO path reads */
	enum rtrs_clt_sess_state state;
	u32 nr_closing;
	atomic_t nr_carrying;
	wait_queue_head_t wait;
	struct rtrs_clt_path_set paths;
	struct rtrs_clt_failovers failovers;

	struct rtrs_clt_ops ops;
	struct work_struct notify_work;
	struct work_struct close_work;
	struct completion closed;
	struct device dev;
};

struct rtrs_clt_sess *rtrs_clt_sess_open(const struct rtrs_clt_ops *ops,
					 const struct rtrs_clt_config *cfg,
					 const struct rtrs_clt_files *files);
void rtrs_clt_sess_shut_down(struct rtrs_clt_sess *sess);
void rtrs_clt_sess_close(struct rtrs_clt_sess *sess);

static inline struct rtrs_clt_sess *to_clt_sess(struct device *dev)
{
	return container_of(dev, struct rtrs_clt_sess, dev);
}

static inline bool rtrs_clt_sess_is_online(const struct rtrs_clt_sess *sess)
{
	return rtrs_clt_sess_state_online(READ_ONCE(sess->state));
}

#endif /* RTRS_CLT_SESSION_H */
