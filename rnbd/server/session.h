/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the server keeps for one session of the transport.
 */
#ifndef RNBD_SERVER_SESSION_H
#define RNBD_SERVER_SESSION_H

#include "rtrs.h"
#include "log.h"
#include "map.h"
#include "order.h"

struct rtrs_srv_sess;

/**
 * struct rnbd_srv_sess - one client's session
 * @version: the protocol version agreed on
 * @features: the features agreed on
 * @maps: its mappings
 * @rtrs: the transport's session, which only a request that is not yet answered may use
 * @order: its requests that are about to open or close a mapping
 * @nr_openers: its OPENs that are being served
 * @free_work: frees it when it has ended and its disks have let go of it
 * @log: for the lines that the client can cause
 * @name: the session's name
 * @identity: the identity of its client, or empty
 *
 * A client may send SESS_INFO while its other requests run, so @version and
 * @features are read with READ_ONCE().
 */
struct rnbd_srv_sess {
	u8 version;
	u32 features;
	struct rnbd_srv_map_table maps;
	struct rtrs_srv_sess *rtrs;
	struct rnbd_srv_order order;
	atomic_t nr_openers;
	struct work_struct free_work;
	struct rnbd_srv_log log;
	char name[RNBD_NAME_MAX + 1];
	char identity[RTRS_IDENTITY_MAX + 1];
};

/* For the work that can outlast a session of the transport. */
extern struct workqueue_struct *rnbd_srv_sess_wq;

int rnbd_srv_sess_create(struct rtrs_srv_sess *rtrs);
void rnbd_srv_sess_destroy(struct rnbd_srv_sess *sess);
void rnbd_srv_sess_set_protocol(struct rnbd_srv_sess *sess, u8 version, u32 features);
int rnbd_srv_sessions_init(void);
void rnbd_srv_sessions_exit(void);

#endif /* RNBD_SERVER_SESSION_H */
