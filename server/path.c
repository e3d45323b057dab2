// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path is a pair of addresses. The server keeps nothing of a path from one
 * link to the next, so the path that users see is the newest link between those
 * addresses. This file shows a link under that name.
 */
#include "ctx.h"
#include "link.h"
#include "log.h"
#include "path.h"
#include "session.h"
#include "sysfs.h"

/* On success, the last kobject_put() calls the release function of @type. */
int rtrs_srv_path_init(struct rtrs_srv_path *path, const struct kobj_type *type,
		       struct rdma_cm_id *cm_id, u32 features)
{
	struct rdma_addr *addr = &cm_id->route.addr;
	int err;

	err = rtrs_path_init(&path->base);
	if (err)
		return err;
	kobject_init(&path->base.kobj, type);
	rtrs_path_set_phase(&path->base, RTRS_PHASE_CONNECTING);
	/* A path's source is the client, which is the CM id's destination here. */
	rtrs_path_set_addrs(&path->base, &addr->dst_addr, &addr->src_addr);
	rtrs_path_set_link(&path->base, cm_id, features);
	return 0;
}

void rtrs_srv_path_unpublish(struct rtrs_srv_link *link)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	if (link->path.published)
		kobject_del(&link->path.base.kobj);
	link->path.published = false;
}

/* An earlier link of the same path that is still draining gives the directory up. */
int rtrs_srv_path_publish(struct rtrs_srv_link *link)
{
	const struct rtrs_srv_sysfs *sysfs = link->ctx->sysfs;
	struct rtrs_srv_link *other;
	int err;

	lockdep_assert_held(&rtrs_srv_mutex);
	if (rtrs_srv_link_is_ending(link))
		return -ECONNRESET;
	rtrs_srv_sess_for_each_link(other, link->sess)
		if (rtrs_srv_path_equal(&other->path, &link->path))
			rtrs_srv_path_unpublish(other);

	err = rtrs_path_publish(&link->path.base, link->sess->paths_dir, sysfs->path, sysfs->stats);
	link->path.published = !err;
	return err;
}

void rtrs_srv_path_report_up(struct rtrs_srv_link *link)
{
	struct rtrs_srv_path *path = &link->path;

	path->was_up = true;
	rtrs_path_set_phase(&path->base, RTRS_PHASE_CONNECTED);
	rtrs_srv_log(true, "session %s: path %s is up\n", link->sess->name, path->base.name);
	rtrs_path_announce(&path->base, &link->sess->dev, NULL);
}

/* @con has been accepted in the place of another. */
void rtrs_srv_path_report_replaced(struct rtrs_srv_con *con)
{
	struct rtrs_srv_link *link = con->link;
	char reason[RTRS_REASON_SIZE];

	rtrs_count(&link->path.base, RTRS_CNT_REPLACED_CONS);
	rtrs_reason_format(&con->cause, reason, sizeof(reason));
	rtrs_srv_log(true, "session %s: path %s has replaced connection %u: %s\n", link->sess->name,
		     link->path.base.name, con->base.cid, reason);
}

/* Reports the end of any link, including one that never had a session. */
void rtrs_srv_path_report_down(struct rtrs_srv_link *link, const char *reason)
{
	const char *verdict = link->handshake.refused ? "refused" : "did not come up";
	struct rtrs_srv_sess *sess = link->sess;
	struct rtrs_srv_path *path = &link->path;
	const char *name = sess ? sess->name : link->handshake.hello.name;

	rtrs_path_set_phase(&path->base, RTRS_PHASE_IDLE);
	if (link->handshake.refused)
		rtrs_srv_count_refusal(link->events.reason.err);
	rtrs_srv_log(sess, "%s%s%spath %s %s: %s\n", *name ? "session " : "", name,
		     *name ? ": " : "", path->base.name, path->was_up ? "is down" : verdict,
		     reason);
	if (path->was_up)
		rtrs_path_announce(&path->base, &sess->dev, reason);
	WRITE_ONCE(path->reported_down, true);
}
