// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session starts before the transport delivers its first request, and ends after
 * its last request has been answered. Its mappings end with it. If a disk's driver
 * is slow to let go, that is left to a work item, so that the client can come back.
 */

#include <linux/slab.h>

#include "rnbd_srv_trace.h"
#include "session.h"

struct workqueue_struct *rnbd_srv_sess_wq;

int rnbd_srv_sess_create(struct rtrs_srv_sess *rtrs)
{
	struct rnbd_srv_sess *sess = kzalloc_obj(*sess);
	int err;

	if (!sess)
		return -ENOMEM;
	err = rtrs_srv_get_path_name(rtrs, sess->name, sizeof(sess->name));
	if (err) {
		kfree(sess);
		return err;
	}
	sess->rtrs = rtrs;
	strscpy(sess->identity, rtrs_srv_get_identity(rtrs) ?: "", sizeof(sess->identity));
	rnbd_srv_order_init(&sess->order);
	rnbd_srv_log_init(&sess->log, sess->name);
	rnbd_srv_map_table_init(&sess->maps, rtrs, sess->name, &sess->log);
	rtrs_srv_set_sess_priv(rtrs, sess);
	trace_create_sess(sess);
	return 0;
}

static void rnbd_srv_sess_free(struct work_struct *work)
{
	struct rnbd_srv_sess *sess = container_of(work, struct rnbd_srv_sess, free_work);

	rnbd_srv_order_await_empty(&sess->order);
	rnbd_srv_map_table_destroy(&sess->maps);
	kfree(sess);
}

void rnbd_srv_sess_destroy(struct rnbd_srv_sess *sess)
{
	trace_destroy_sess(sess);
	rnbd_srv_map_table_close(&sess->maps);
	rnbd_srv_map_table_detach(&sess->maps);
	rnbd_srv_map_table_await_empty(&sess->maps, RNBD_SRV_CLOSE_WAIT);
	INIT_WORK(&sess->free_work, rnbd_srv_sess_free);
	queue_work(rnbd_srv_sess_wq, &sess->free_work);
}

void rnbd_srv_sess_set_protocol(struct rnbd_srv_sess *sess, u8 version, u32 features)
{
	WRITE_ONCE(sess->version, version);
	WRITE_ONCE(sess->features, features);
}

int __init rnbd_srv_sessions_init(void)
{
	rnbd_srv_sess_wq = alloc_workqueue("rnbd_server_session", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return rnbd_srv_sess_wq ? 0 : -ENOMEM;
}

/* The transport has ended all sessions. This waits until their disks have let go of them. */
void rnbd_srv_sessions_exit(void)
{
	destroy_workqueue(rnbd_srv_sess_wq);
}
