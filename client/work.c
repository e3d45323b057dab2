// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client's workqueues, and how a user's process waits for a teardown.
 */
#include "work.h"

#define RTRS_CLT_KILL_GRACE	(2 * HZ)

struct workqueue_struct *rtrs_clt_wq;
struct workqueue_struct *rtrs_clt_alloc_wq;
struct workqueue_struct *rtrs_clt_notify_wq;
struct workqueue_struct *rtrs_clt_teardown_wq;

/*
 * Destroying a link can take long when the network holds on to its packets. So
 * a teardown runs in a work item, which goes on if the process that asked for it
 * is killed (guarantee 8). A killed process still waits for a moment. That is
 * enough for an ordinary teardown, so the user's next command finds the name of
 * the path or session free.
 *
 * Returns 0, or -EINTR if the teardown is still going on.
 */
int rtrs_clt_await_teardown(struct completion *done)
{
	if (!wait_for_completion_killable(done))
		return 0;
	return wait_for_completion_timeout(done, RTRS_CLT_KILL_GRACE) ? 0 : -EINTR;
}

int __init rtrs_clt_work_init(void)
{
	rtrs_clt_wq = alloc_workqueue("rtrs_clt", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!rtrs_clt_wq)
		return -ENOMEM;

	/* An allocation may wait for IO that needs the first queue's one rescuer thread. */
	rtrs_clt_alloc_wq = alloc_workqueue("rtrs_clt_alloc",
					    WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!rtrs_clt_alloc_wq)
		goto destroy_wq;

	/*
	 * A consumer's callback may wait for the paths' workers. Under memory
	 * pressure a workqueue runs on its one rescuer thread, so the two need
	 * separate queues.
	 */
	rtrs_clt_notify_wq = alloc_workqueue("rtrs_clt_notify", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!rtrs_clt_notify_wq)
		goto destroy_alloc_wq;

	/* A teardown waits for all of the others. No IO waits for a teardown. */
	rtrs_clt_teardown_wq = alloc_workqueue("rtrs_clt_teardown", WQ_UNBOUND, 0);
	if (!rtrs_clt_teardown_wq)
		goto destroy_notify_wq;
	return 0;

destroy_notify_wq:
	destroy_workqueue(rtrs_clt_notify_wq);
destroy_alloc_wq:
	destroy_workqueue(rtrs_clt_alloc_wq);
destroy_wq:
	destroy_workqueue(rtrs_clt_wq);
	return -ENOMEM;
}

/* Waits for the teardowns that killed processes have left behind. */
void rtrs_clt_work_exit(void)
{
	/*
	 * A session that is closing still has its files, and a write to one of them
	 * can queue a path's removal. destroy_workqueue() would refuse that work,
	 * for which the session then waits.
	 */
	flush_workqueue(rtrs_clt_teardown_wq);
	destroy_workqueue(rtrs_clt_teardown_wq);
	destroy_workqueue(rtrs_clt_notify_wq);
	destroy_workqueue(rtrs_clt_alloc_wq);
	destroy_workqueue(rtrs_clt_wq);
}
