/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of a path that user space sees, on the client and on the server.
 */
#ifndef RTRS_CORE_PATH_H
#define RTRS_CORE_PATH_H

#include <linux/kobject.h>
#include <linux/percpu.h>
#include <rdma/rdma_cm.h>

#include "addr.h"

struct rtrs_reason;

#define RTRS_PATH_NAME_SIZE	(2 * RTRS_ADDR_STR_SIZE)
#define RTRS_LATENCY_BUCKETS	24

/*
 * One CPU's share of a path's requests. @count and @bytes are indexed by READ
 * and WRITE. Bucket n of @latency counts the requests that took less than 2^n
 * times 1024 ns and fit no earlier bucket; the last also counts all slower
 * ones.
 */
struct rtrs_io_stats {
	u64 count[2];
	u64 bytes[2];
	u64 latency_sum;
	u64 latency[RTRS_LATENCY_BUCKETS];
};

enum rtrs_counter {
	RTRS_CNT_CM_EVENTS,
	RTRS_CNT_HEARTBEATS,
	RTRS_CNT_FENCES,
	RTRS_CNT_FAILED_COMPLETIONS,
	RTRS_CNT_REPLACED_CONS,
	RTRS_NR_COUNTERS,
};

/* The coarse states whose durations sysfs shows. */
enum rtrs_phase {
	RTRS_PHASE_IDLE,
	RTRS_PHASE_RESOLVING,
	RTRS_PHASE_CONNECTING,
	RTRS_PHASE_CONNECTED,
	RTRS_NR_PHASES,
};

/**
 * struct rtrs_path - what user space sees of a path
 * @kobj: its directory in sysfs
 * @io: the statistics of its requests
 * @counters: the counts of rare events
 * @lock: guards the members below, which sysfs reads while they change
 * @src: the client's address, on both sides
 * @dst: the server's address
 * @name: "<src>@<dst>"
 * @hca_name: the local RDMA device of the latest link
 * @hca_port: that device's port
 * @features: the RTRS_FEAT_* that the latest link uses
 * @phase: the current phase
 * @phase_since: the time up to which @phase_ns is complete
 * @phase_ns: the total time spent in each phase
 * @outage_since: when the path was lost, or 0 if it is connected or never was
 * @longest_outage: the longest time for which the path was lost, in ns
 *
 * The client embeds this in a path, which lasts over reconnects. The server
 * embeds it in a link, so that there it starts afresh with each reconnect.
 */
struct rtrs_path {
	struct kobject kobj;
	struct rtrs_io_stats __percpu *io;
	atomic_long_t counters[RTRS_NR_COUNTERS];
	spinlock_t lock;	/* Never taken in interrupt context. */
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	char name[RTRS_PATH_NAME_SIZE];
	char hca_name[IB_DEVICE_NAME_MAX];
	u32 hca_port;
	u32 features;
	enum rtrs_phase phase;
	u64 phase_since;
	u64 phase_ns[RTRS_NR_PHASES];
	u64 outage_since;
	u64 longest_outage;
};

static inline void rtrs_count(struct rtrs_path *path, enum rtrs_counter counter)
{
	atomic_long_inc(&path->counters[counter]);
}

static inline void rtrs_count_request(struct rtrs_path *path, int dir, u32 bytes)
{
	this_cpu_inc(path->io->count[dir]);
	this_cpu_add(path->io->bytes[dir], bytes);
}

static inline void rtrs_count_latency(struct rtrs_path *path, u64 ns)
{
	this_cpu_inc(path->io->latency[min(fls64(ns >> 10), RTRS_LATENCY_BUCKETS - 1)]);
	this_cpu_add(path->io->latency_sum, ns);
}

int rtrs_path_init(struct rtrs_path *path);
void rtrs_path_exit(struct rtrs_path *path);
void rtrs_path_set_addrs(struct rtrs_path *path,
			 const struct sockaddr_storage *src,
			 const struct sockaddr_storage *dst);
void rtrs_path_set_link(struct rtrs_path *path, struct rdma_cm_id *cm_id,
			u32 features);
void rtrs_path_set_phase(struct rtrs_path *path, enum rtrs_phase phase);
int rtrs_path_publish(struct rtrs_path *path, struct kobject *parent,
		      const struct attribute_group *files,
		      const struct attribute_group *stats);
void rtrs_path_announce(struct rtrs_path *path, struct device *sess_dev,
			const char *down_reason);
int rtrs_path_emit_io(struct rtrs_path *path, char *buf);
void rtrs_path_reset_io(struct rtrs_path *path);
void rtrs_path_reset_all(struct rtrs_path *path);
void rtrs_reason_format(const struct rtrs_reason *reason, char *buf, size_t len);
int rtrs_sess_dev_add(struct device *dev, const char *name,
		      struct kobject **paths);

#endif /* RTRS_CORE_PATH_H */
