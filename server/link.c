// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The creation and end of links. A link has its own connections, protection
 * domain and buffers, and none of them is ever reused: a client that reconnects
 * gets a new link. worker.c takes a link through its life.
 */
#include <linux/wait_bit.h>

#include "core/congestion.h"
#include "core/path.h"
#include "ctx.h"
#include "link.h"

/* The kobject of the path's directory counts the references to the link's memory. */
static void rtrs_srv_link_free(struct kobject *kobj)
{
	struct rtrs_srv_link *link = to_srv_link(kobj);

	rtrs_path_exit(&link->path.base);
	kfree_sensitive(link);
}

static const struct kobj_type rtrs_srv_link_type = {
	.release = rtrs_srv_link_free,
	.sysfs_ops = &kobj_sysfs_ops,
};

/*
 * Creates and lists the link that @cm_id asks for. Before it drops the mutex,
 * the caller must give the link its handshake, its worker and a connection.
 */
struct rtrs_srv_link *rtrs_srv_link_create(struct rtrs_srv_ctx *ctx, struct rdma_cm_id *cm_id,
					   const struct rtrs_srv_origin *origin, u16 nr_cons,
					   u32 features)
{
	struct rtrs_srv_link *link;

	lockdep_assert_held(&rtrs_srv_mutex);
	link = kzalloc_obj(*link, GFP_KERNEL | __GFP_NOWARN);
	if (!link)
		return NULL;
	link->congestion = rtrs_congestion_get(&cm_id->route.addr.src_addr,
					       &cm_id->route.addr.dst_addr);
	if (!link->congestion ||
	    rtrs_srv_path_init(&link->path, &rtrs_srv_link_type, cm_id, features)) {
		rtrs_congestion_put(link->congestion);
		kfree(link);
		return NULL;
	}
	link->ctx = ctx;
	link->dev = cm_id->device;
	link->origin = *origin;
	link->terms.features = features;
	rtrs_srv_cons_init(&link->cons, nr_cons);

	atomic_inc(&ctx->nr_links);
	list_add(&link->entry, &rtrs_srv_links);
	return link;
}

void rtrs_srv_link_unlist(struct rtrs_srv_link *link)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	list_del(&link->entry);
}

/* This is the worker's last step, when the link holds nothing any more. */
void rtrs_srv_link_destroy(struct rtrs_srv_link *link)
{
	struct rtrs_srv_ctx *ctx = link->ctx;

	rtrs_srv_events_close(&link->events);
	rtrs_congestion_put(link->congestion);
	kobject_put(&link->path.base.kobj);

	if (atomic_dec_and_test(&ctx->nr_links))
		wake_up_var(&ctx->nr_links);
}

/* A slot of the session has become free, for which @link may have parked a request. */
void rtrs_srv_link_unpark(struct rtrs_srv_link *link)
{
	struct rtrs_srv_con *con;

	lockdep_assert_held(&rtrs_srv_mutex);
	rtrs_srv_for_each_con(con, link) {
		if (!rtrs_srv_con_is_accepted(con) || rtrs_srv_con_is_ending(con))
			continue;
		rtrs_srv_queues_unpark(&con->queues);
		rtrs_srv_poller_kick(&con->poller);
	}
}

/* The link @id of the same session has drained. The client may be waiting to hear that. */
void rtrs_srv_link_sibling_drained(struct rtrs_srv_link *link, u32 id)
{
	lockdep_assert_held(&rtrs_srv_mutex);
	if (!link->cons.complete || rtrs_srv_link_is_ending(link))
		return;
	if (link->proto->drained)
		link->proto->drained(link, id);
	rtrs_srv_link_unpark(link);
}

/*
 * Ends the links of a server that has stopped listening, and waits for them.
 * That depends on the consumer's answers, but not on any client.
 */
void rtrs_srv_links_close(struct rtrs_srv_ctx *ctx)
{
	struct rtrs_srv_link *link;

	mutex_lock(&rtrs_srv_mutex);
	rtrs_srv_for_each_link(link)
		if (link->ctx == ctx)
			rtrs_srv_link_fail(link, -ESHUTDOWN, "the server is closing");
	mutex_unlock(&rtrs_srv_mutex);

	wait_var_event(&ctx->nr_links, !atomic_read(&ctx->nr_links));
}
