// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client module's start and end, and the functions that rtrs.h gives its
 * consumers. Documentation/client-design.rst has a map of the files in client/.
 */
#include <linux/module.h>

#include "client/failover.h"
#include "client/multipath.h"
#include "client/permits.h"
#include "client/session.h"
#include "client/settings.h"
#include "client/sysfs.h"
#include "client/work.h"
#include "rtrs.h"

/**
 * rtrs_clt_open_config() - open a session
 * @ops: its callback; copied
 * @cfg: its name, paths and options; copied
 *
 * Context: Sleeps, and ends with -EINTR if the caller is killed.
 * Return: the session, or an error pointer: -EINVAL for a bad @cfg; -EEXIST if
 * the name is in use here or a path is given twice; -EHOSTUNREACH, -ETIMEDOUT
 * or -ECONNRESET if no server was reached; -ENOKEY if a secret or an identity
 * is missing; -ENOPROTOOPT if the server cannot authenticate; or the server's
 * refusal.
 */
struct rtrs_clt_sess *rtrs_clt_open_config(const struct rtrs_clt_ops *ops,
					   const struct rtrs_clt_config *cfg)
{
	int err = rtrs_clt_config_check(cfg);

	if (err)
		return ERR_PTR(err);
	return rtrs_clt_sess_open(ops, cfg, &rtrs_clt_files);
}
EXPORT_SYMBOL(rtrs_clt_open_config);

/**
 * rtrs_clt_open() - open a session, all of whose paths must connect
 * @ops: its callback; copied
 * @name: see &struct rtrs_clt_config, as for the other arguments
 * @paths: the paths
 * @path_cnt: how many
 * @port: server port for paths that are added later
 * @pdu_sz: ignored
 * @reconnect_delay_sec: longest pause between attempts
 * @max_reconnect_attempts: failures in a row before a path is left down
 * @nr_poll_queues: polled connections per path
 *
 * Context: Sleeps.
 * Return: as rtrs_clt_open_config().
 */
struct rtrs_clt_sess *rtrs_clt_open(struct rtrs_clt_ops *ops, const char *name,
				    const struct rtrs_addr *paths,
				    size_t path_cnt, u16 port, size_t pdu_sz,
				    u8 reconnect_delay_sec,
				    s16 max_reconnect_attempts,
				    u32 nr_poll_queues)
{
	struct rtrs_clt_config cfg = {
		.name = name,
		.paths = paths,
		.path_cnt = path_cnt,
		.port = port,
		.reconnect_delay_sec = reconnect_delay_sec,
		.max_reconnect_attempts = max_reconnect_attempts,
		.nr_poll_queues = nr_poll_queues,
	};

	return rtrs_clt_open_config(ops, &cfg);
}
EXPORT_SYMBOL(rtrs_clt_open);

/**
 * rtrs_clt_shutdown() - drop a session's paths for good
 * @sess: the session, which still has to be closed
 *
 * On return every request has completed, and new ones are refused.
 *
 * Context: Sleeps, but does not wait for the server.
 */
void rtrs_clt_shutdown(struct rtrs_clt_sess *sess)
{
	rtrs_clt_sess_shut_down(sess);
}
EXPORT_SYMBOL(rtrs_clt_shutdown);

/**
 * rtrs_clt_close() - close a session
 * @sess: the session
 *
 * Completes every request and waits until all permits are returned. No
 * callback runs afterwards, and the name is free. The one exception is a caller
 * that is killed while the network delays the destruction of a link: it returns
 * within two seconds, and the name is free when the link is gone.
 *
 * Context: Sleeps. Not from the session's callbacks.
 */
void rtrs_clt_close(struct rtrs_clt_sess *sess)
{
	rtrs_clt_sess_close(sess);
}
EXPORT_SYMBOL(rtrs_clt_close);

/**
 * rtrs_clt_query() - read a session's limits
 * @sess: the session
 * @attr: where to
 *
 * Context: Any.
 * Return: 0, or -ECOMM if the session is offline.
 */
int rtrs_clt_query(struct rtrs_clt_sess *sess, struct rtrs_attrs *attr)
{
	if (!rtrs_clt_sess_is_online(sess))
		return -ECOMM;
	rtrs_clt_multipath_get_limits(&sess->multipath, attr);
	return 0;
}
EXPORT_SYMBOL(rtrs_clt_query);

/**
 * rtrs_clt_get_permit() - take the right to have one request outstanding
 * @sess: the session, online or not
 * @con_type: which connection the permit's requests take
 * @wait: what to do if none is free
 *
 * Context: Any with RTRS_PERMIT_NOWAIT.
 * Return: the permit, or NULL if none is free or a killable wait is killed.
 */
struct rtrs_permit *rtrs_clt_get_permit(struct rtrs_clt_sess *sess,
					enum rtrs_clt_con_type con_type,
					enum wait_type wait)
{
	u16 cid = RTRS_CLT_SERVICE_CID;

	if (con_type != RTRS_ADMIN_CON)
		cid = sess->settings.queues.cid[raw_smp_processor_id()];
	return rtrs_clt_permit_take(&sess->permits, cid, wait);
}
EXPORT_SYMBOL(rtrs_clt_get_permit);

/**
 * rtrs_clt_get_queue_permit() - take a permit for a given queue
 * @sess: the session, online or not
 * @queue: a CPU's number, or RTRS_POLL_QUEUE()
 * @wait: what to do if none is free
 *
 * Context: Any with RTRS_PERMIT_NOWAIT.
 * Return: the permit, or NULL if none is free or a killable wait is killed.
 */
struct rtrs_permit *rtrs_clt_get_queue_permit(struct rtrs_clt_sess *sess,
					      unsigned int queue,
					      enum wait_type wait)
{
	const struct rtrs_clt_queues *queues = &sess->settings.queues;

	if (WARN_ON_ONCE(queue >= queues->nr_queues))
		return NULL;
	return rtrs_clt_permit_take(&sess->permits, queues->cid[queue], wait);
}
EXPORT_SYMBOL(rtrs_clt_get_queue_permit);

/**
 * rtrs_clt_get_admin_permit() - wait a limited time for a permit of the service connection
 * @sess: the session, online or not
 * @timeout: that time, in jiffies
 *
 * Context: Sleeps. Tasks that sleep for a permit get theirs before any waiter.
 * Return: the permit, or NULL if the time is over or the task is killed.
 */
struct rtrs_permit *rtrs_clt_get_admin_permit(struct rtrs_clt_sess *sess, long timeout)
{
	return rtrs_clt_permit_wait(&sess->permits, RTRS_CLT_SERVICE_CID, TASK_KILLABLE, timeout);
}
EXPORT_SYMBOL_GPL(rtrs_clt_get_admin_permit);

/**
 * rtrs_clt_open_flow() - start a group of requests that share their fate
 * @sess: a session that was opened with &rtrs_clt_config.has_flows
 *
 * A flow whose requests hang cannot take all permits, and does not delay
 * RECONNECTED. So after an outage, the consumer itself has to hold back what must
 * not overtake the flow's requests in doubt, until rtrs_clt_flow_settled().
 *
 * Context: Sleeps.
 * Return: the flow, or an error pointer: -EINVAL if the session has no flows; -ENOMEM.
 */
struct rtrs_clt_flow *rtrs_clt_open_flow(struct rtrs_clt_sess *sess)
{
	if (!sess->settings.has_flows)
		return ERR_PTR(-EINVAL);
	return rtrs_slots_open_flow(&sess->permits.slots) ?: ERR_PTR(-ENOMEM);
}
EXPORT_SYMBOL_GPL(rtrs_clt_open_flow);

/**
 * rtrs_clt_close_flow() - end a flow, before its session is closed
 * @flow: a flow that has neither permits nor waiters
 *
 * Context: Process context. Does not wait for requests in doubt.
 */
void rtrs_clt_close_flow(struct rtrs_clt_flow *flow)
{
	rtrs_slots_close_flow(flow);
}
EXPORT_SYMBOL_GPL(rtrs_clt_close_flow);

/**
 * rtrs_clt_get_flow_permit() - take a permit for a request of a flow
 * @sess: the session, online or not
 * @flow: the flow
 * @queue: a CPU's number, or RTRS_POLL_QUEUE()
 *
 * Context: Any.
 * Return: the permit, or NULL if none is free or the flow has its share.
 */
struct rtrs_permit *rtrs_clt_get_flow_permit(struct rtrs_clt_sess *sess, struct rtrs_clt_flow *flow,
					     unsigned int queue)
{
	const struct rtrs_clt_queues *queues = &sess->settings.queues;

	if (WARN_ON_ONCE(queue >= queues->nr_queues))
		return NULL;
	return rtrs_clt_permit_try(&sess->permits, flow, queues->cid[queue]);
}
EXPORT_SYMBOL_GPL(rtrs_clt_get_flow_permit);

/**
 * rtrs_clt_await_permit() - get in line for a permit
 * @waiter: a waiter whose flow has been refused one. If it is in line, it keeps its place.
 *
 * Each permit that comes back wakes the oldest waiter whose flow may have it. The permit
 * is not set aside, so the turns are fair only if those in line take none.
 *
 * Context: Any. The callback may run before this returns.
 */
void rtrs_clt_await_permit(struct rtrs_permit_waiter *waiter)
{
	rtrs_slots_await(waiter);
}
EXPORT_SYMBOL_GPL(rtrs_clt_await_permit);

/**
 * rtrs_clt_wake_flow() - end the waits of a flow, whether or not permits are free
 * @flow: the flow
 *
 * Context: Any.
 */
void rtrs_clt_wake_flow(struct rtrs_clt_flow *flow)
{
	rtrs_slots_wake_flow(flow);
}
EXPORT_SYMBOL_GPL(rtrs_clt_wake_flow);

/**
 * rtrs_clt_put_permit() - return a permit that has no request outstanding
 * @sess: the session
 * @permit: the permit
 *
 * Context: Any.
 */
void rtrs_clt_put_permit(struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	/* The last permit lets rtrs_clt_close() go on, which waits for this RCU section. */
	rcu_read_lock();
	rtrs_clt_permit_return(&sess->permits, permit);
	rcu_read_unlock();
}
EXPORT_SYMBOL(rtrs_clt_put_permit);

/**
 * rtrs_clt_request() - send a request
 * @dir: READ fetches @len bytes into @sg, WRITE sends them
 * @ops: the completion callback; copied
 * @sess: the session
 * @permit: a permit that has no request outstanding
 * @vec: the parts of the user message; copied
 * @nr: how many
 * @len: bytes of data, the sum of @sg's lengths
 * @sg: the data, not DMA-mapped and with no gap within a 4 KiB page; it is the
 *	transport's until the completion
 * @sg_cnt: its entries
 *
 * Failover is not visible to the caller.
 *
 * Context: Any.
 * Return: 0, and the callback runs once, perhaps before this returns. Otherwise
 * it does not run: -ECONNABORTED if the session is offline; -EMSGSIZE if the
 * message or the data is too long; -EINVAL for a bad @sg; -EAGAIN if @permit
 * has to be exchanged for another; -ENOMEM if the data cannot be mapped now,
 * or a message of over 320 bytes cannot be copied.
 */
int rtrs_clt_request(int dir, struct rtrs_clt_req_ops *ops,
		     struct rtrs_clt_sess *sess, struct rtrs_permit *permit,
		     const struct kvec *vec, size_t nr, size_t len,
		     struct scatterlist *sg, unsigned int sg_cnt)
{
	int err;

	if (unlikely((dir != READ && dir != WRITE) || (len && !sg_cnt)))
		return -EINVAL;
	if (unlikely(len > INT_MAX))
		return -EMSGSIZE;
	if (rtrs_clt_permit_in_quarantine(&sess->permits, permit))
		return -EAGAIN;
	err = rtrs_clt_permit_keep_usr(permit, vec, nr);
	if (unlikely(err))
		return err;

	rtrs_clt_permit_set_request(permit, ops, dir, sg, sg_cnt, len);
	err = rtrs_clt_multipath_submit(&sess->multipath, permit, ops->more, false);
	if (unlikely(err))
		rtrs_clt_permit_drop_usr(permit);
	return err;
}
EXPORT_SYMBOL(rtrs_clt_request);

/**
 * rtrs_clt_commit() - send the requests that were made with &rtrs_clt_req_ops.more
 * @sess: the session
 * @queue: the queue of their permits
 *
 * Context: Any.
 */
void rtrs_clt_commit(struct rtrs_clt_sess *sess, unsigned int queue)
{
	const struct rtrs_clt_queues *queues = &sess->settings.queues;

	if (queue < queues->nr_queues)
		rtrs_clt_multipath_flush(&sess->multipath, queues->cid[queue]);
}
EXPORT_SYMBOL(rtrs_clt_commit);

/**
 * rtrs_clt_rdma_cq_direct() - complete a poll queue's requests, on all paths
 * @sess: the session
 * @index: the queue; see RTRS_POLL_QUEUE()
 *
 * Context: Process context. Does not sleep.
 * Return: the number of work completions handled, which is 0 for a queue that
 * is not polled; -1 if no path is up.
 */
int rtrs_clt_rdma_cq_direct(struct rtrs_clt_sess *sess, unsigned int index)
{
	const struct rtrs_clt_queues *queues = &sess->settings.queues;

	if (index < RTRS_POLL_QUEUE(0) || index >= queues->nr_queues)
		return rtrs_clt_multipath_has_links(&sess->multipath) ? 0 : -1;
	return rtrs_clt_multipath_poll(&sess->multipath, queues->cid[index]);
}
EXPORT_SYMBOL(rtrs_clt_rdma_cq_direct);

/**
 * rtrs_clt_abort() - give up waiting for a request
 * @sess: the session
 * @permit: the request's permit, which the caller still holds
 *
 * Unless its answer comes first, the request soon completes with -ETIMEDOUT,
 * in doubt if the server has it. Other requests are not disturbed, unless the
 * server is mainline's or of release 1.0.0; then the path is reconnected. If the
 * answer comes first, the permit's next request may complete with -EAGAIN.
 *
 * Context: Any.
 */
void rtrs_clt_abort(struct rtrs_clt_sess *sess, struct rtrs_permit *permit)
{
	rtrs_clt_failovers_abort(&sess->failovers, permit);
}
EXPORT_SYMBOL(rtrs_clt_abort);

/**
 * rtrs_clt_in_doubt() - whether a completed request may still run on the server
 * @permit: its permit, not yet returned or reused
 *
 * That can be so even if it succeeded. Requests that must not be overtaken by
 * it have to wait for rtrs_clt_settled() or rtrs_clt_flow_settled().
 *
 * Context: Any.
 * Return: true if a copy of the request was sent, and is not known to have ended.
 */
bool rtrs_clt_in_doubt(const struct rtrs_permit *permit)
{
	return permit->in_doubt;
}
EXPORT_SYMBOL(rtrs_clt_in_doubt);

/**
 * rtrs_clt_gave_up() - whether a request's errno is the transport's own
 * @permit: the completed request's permit, not yet returned or reused
 *
 * Context: Any.
 * Return: true if the request failed without an answer from the server.
 */
bool rtrs_clt_gave_up(const struct rtrs_permit *permit)
{
	return permit->gave_up;
}
EXPORT_SYMBOL_GPL(rtrs_clt_gave_up);

/**
 * rtrs_clt_settled() - whether the requests that were in doubt are over
 * @sess: the session
 *
 * Context: Any.
 * Return: true if no request that has completed can still run on the server.
 */
bool rtrs_clt_settled(struct rtrs_clt_sess *sess)
{
	return rtrs_clt_failovers_over(&sess->failovers) &&
	       rtrs_slots_settled(&sess->permits.slots);
}
EXPORT_SYMBOL(rtrs_clt_settled);

/**
 * rtrs_clt_flow_settled() - whether a flow's requests that were in doubt are over
 * @sess: the session
 * @flow: the flow
 *
 * Context: Any.
 * Return: true if no request of @flow that has completed can still run on the server.
 */
bool rtrs_clt_flow_settled(struct rtrs_clt_sess *sess, const struct rtrs_clt_flow *flow)
{
	return !rtrs_clt_failovers_in_quarantine(&sess->failovers) && rtrs_flow_settled(flow);
}
EXPORT_SYMBOL_GPL(rtrs_clt_flow_settled);

static int __init rtrs_clt_init(void)
{
	int err;

	err = rtrs_clt_keyring_init();
	if (err)
		return err;
	err = rtrs_clt_sysfs_init();
	if (err)
		goto exit_keyring;
	err = rtrs_clt_work_init();
	if (err)
		goto exit_sysfs;
	return 0;

exit_sysfs:
	rtrs_clt_sysfs_exit();
exit_keyring:
	rtrs_clt_keyring_exit();
	return err;
}

static void __exit rtrs_clt_exit(void)
{
	/* A session may still be closing in a work item, so the workqueues go first. */
	rtrs_clt_work_exit();
	rtrs_clt_sysfs_exit();
	rtrs_clt_keyring_exit();
}

module_init(rtrs_clt_init);
module_exit(rtrs_clt_exit);

MODULE_DESCRIPTION("RDMA multipath transport: client");
MODULE_LICENSE("GPL");
