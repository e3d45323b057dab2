// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A session starts before the transport delivers its first request, and ends after
 * its last request has been answered. Its mappings end with it.
 */

#include <linux/slab.h>

#include "rnbd_srv_trace.h"
#include "session.h"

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
	rnbd_srv_order_init(&sess->order);
	rnbd_srv_log_init(&sess->log, sess->name);
	rnbd_srv_map_table_init(&sess->maps, rtrs, sess->name, &sess->log);
	rtrs_srv_set_sess_priv(rtrs, sess);
	trace_create_sess(sess);
	return 0;
}

void rnbd_srv_sess_destroy(struct rnbd_srv_sess *sess)
{
	trace_destroy_sess(sess);
	rnbd_srv_map_table_destroy(&sess->maps);
	kfree(sess);
}

void rnbd_srv_sess_set_protocol(struct rnbd_srv_sess *sess, u8 version, u32 features)
{
	WRITE_ONCE(sess->version, version);
	WRITE_ONCE(sess->features, features);
}
