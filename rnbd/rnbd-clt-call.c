// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client's service requests.
 *
 * A caller may stop waiting at any time (guarantee 8), but the transport keeps
 * the reply's buffer until it completes. The request then frees itself; if it
 * has opened a device that no disk wants, a work item closes that.
 */
#include "rnbd-clt.h"

/* Each holds a permit, so a mute server must not be sent any number of them. */
#define RNBD_CLT_ABANDONED_MAX	4

/**
 * struct rnbd_clt_call - a service request
 * @sess: its session
 * @permit: its permit, until it is @done
 * @epoch: when it was made
 * @err: its result
 * @done: it has completed; under the session's lock
 * @abandoned: its caller has left; under the session's lock
 * @node: among the session's orphans
 * @reply: a buffer of its own, so that DMA shares no cache line with the rest
 * @sg: describes @reply
 * @device_id: what an orphan has open
 * @opens: the name that it opens, or empty
 */
struct rnbd_clt_call {
	struct rnbd_clt_sess *sess;
	struct rtrs_permit *permit;
	u32 epoch;
	int err;
	bool done;
	bool abandoned;
	struct list_head node;
	void *reply;
	struct scatterlist sg;
	u32 device_id;
	char opens[RNBD_NAME_MAX + 1];
};

static struct rnbd_clt_call *rnbd_clt_call_alloc(const struct rnbd_clt_scope *scope,
						 const struct rnbd_msg_hdr *msg, size_t reply_len)
{
	struct rnbd_clt_call *call = kzalloc_obj(*call, GFP_NOIO);

	if (!call)
		return NULL;
	call->sess = scope->sess;
	call->epoch = scope->epoch;
	if (le16_to_cpu(msg->type) == RNBD_MSG_OPEN)
		strscpy(call->opens, container_of(msg, struct rnbd_msg_open, hdr)->dev_name,
			sizeof(call->opens));
	if (!reply_len)
		return call;

	call->reply = kzalloc(reply_len, GFP_NOIO);
	if (!call->reply) {
		kfree(call);
		return NULL;
	}
	sg_init_one(&call->sg, call->reply, reply_len);
	return call;
}

static void rnbd_clt_call_free(struct rnbd_clt_call *call)
{
	kfree(call->reply);
	kfree(call);
}

/* Takes over @call, and has @device_id closed later. */
static void rnbd_clt_orphan(struct rnbd_clt_call *call, u32 device_id)
{
	struct rnbd_clt_sess *sess = call->sess;

	lockdep_assert_held(&sess->lock);
	if (sess->ending) {
		rnbd_clt_call_free(call);
		return;
	}
	call->device_id = device_id;
	list_add_tail(&call->node, &sess->orphans);
	queue_work(system_dfl_wq, &sess->orphan_work);
}

static void rnbd_clt_call_done(void *priv, int err)
{
	struct rnbd_clt_call *call = priv;
	const struct rnbd_msg_open_rsp *opened = call->reply;
	struct rtrs_permit *permit = call->permit;
	struct rnbd_clt_sess *sess = call->sess;
	unsigned long flags;

	spin_lock_irqsave(&sess->lock, flags);
	call->err = err;
	sess->nr_abandoned -= call->abandoned;
	if (!call->abandoned)
		WRITE_ONCE(call->done, true);
	else if (!err && call->opens[0])
		rnbd_clt_orphan(call, le32_to_cpu(opened->device_id));
	else
		rnbd_clt_call_free(call);
	spin_unlock_irqrestore(&sess->lock, flags);
	rnbd_clt_put_permit(sess, permit);
	wake_up_all(&sess->call_wait);
}

static bool rnbd_clt_cancelled(const struct rnbd_clt_scope *scope)
{
	return scope->cancel && READ_ONCE(*scope->cancel);
}

/* Why a wait that ends at @deadline is over, or 0. */
static int rnbd_clt_gave_up(const struct rnbd_clt_scope *scope, unsigned long deadline)
{
	if (fatal_signal_pending(current))
		return -EINTR;
	if (rnbd_clt_cancelled(scope))
		return -ENODEV;
	return time_after_eq(jiffies, deadline) ? -ETIMEDOUT : 0;
}

static bool rnbd_clt_try_permit(struct rnbd_clt_call *call)
{
	call->permit = rtrs_clt_get_permit(call->sess->rtrs, RTRS_ADMIN_CON, RTRS_PERMIT_NOWAIT);
	return call->permit;
}

/* The transport's own wait for a permit has no bound and cannot be killed. */
static int rnbd_clt_await_permit(const struct rnbd_clt_scope *scope, struct rnbd_clt_call *call,
				 unsigned long deadline)
{
	struct rnbd_clt_sess *sess = scope->sess;
	int err;

	if (rnbd_clt_try_permit(call))
		return 0;
	atomic_inc(&sess->callers_waiting);
	do {
		wait_event_killable_timeout(sess->call_wait,
					    call->permit || rnbd_clt_try_permit(call),
					    RNBD_CLT_RETRY);
		err = call->permit ? 0 : rnbd_clt_gave_up(scope, deadline);
	} while (!call->permit && !err);
	atomic_dec(&sess->callers_waiting);
	rnbd_clt_wake_waiters(sess);
	return err;
}

static int rnbd_clt_call_send(struct rnbd_clt_call *call, const struct kvec *msg)
{
	struct rtrs_clt_req_ops ops = { .priv = call, .conf_fn = rnbd_clt_call_done };
	struct rnbd_clt_sess *sess = call->sess;
	int err = -ECONNABORTED;

	/* The end of an epoch waits for this section: see rnbd_clt_went_offline(). */
	rcu_read_lock();
	if (READ_ONCE(sess->epoch) == call->epoch)
		err = rtrs_clt_request(call->reply ? READ : WRITE, &ops, sess->rtrs, call->permit,
				       msg, 1, call->sg.length, &call->sg, !!call->reply);
	rcu_read_unlock();
	if (err)
		rnbd_clt_put_permit(sess, call->permit);
	return err;
}

static int rnbd_clt_call_start(const struct rnbd_clt_scope *scope, struct rnbd_clt_call *call,
			       const struct kvec *msg, unsigned long deadline)
{
	int err;

	if (READ_ONCE(scope->sess->nr_abandoned) >= RNBD_CLT_ABANDONED_MAX)
		return -ETIMEDOUT;
	for (;;) {
		err = rnbd_clt_gave_up(scope, deadline) ?:
		      rnbd_clt_await_permit(scope, call, deadline) ?:
		      rnbd_clt_call_send(call, msg);
		if (err != -EAGAIN)
			return err;
		schedule_timeout_killable(1);
	}
}

/* Returns 0 if @call is done. Otherwise it is no longer the caller's. */
static int rnbd_clt_call_wait(const struct rnbd_clt_scope *scope, struct rnbd_clt_call *call,
			      unsigned long deadline)
{
	struct rnbd_clt_sess *sess = scope->sess;
	long left = max_t(long, deadline - jiffies, 1);
	int err = 0;

	wait_event_killable_timeout(sess->call_wait,
				    READ_ONCE(call->done) || rnbd_clt_cancelled(scope), left);
	spin_lock_irq(&sess->lock);
	if (!call->done) {
		call->abandoned = true;
		sess->nr_abandoned++;
		err = rnbd_clt_gave_up(scope, deadline) ?: -ETIMEDOUT;
	}
	spin_unlock_irq(&sess->lock);
	return err;
}

static int rnbd_clt_call(const struct rnbd_clt_scope *scope, struct rnbd_msg_hdr *msg,
			 size_t msg_len, void *reply, size_t reply_len)
{
	struct rnbd_clt_call *call = rnbd_clt_call_alloc(scope, msg, reply_len);
	const struct kvec vec = { .iov_base = msg, .iov_len = msg_len };
	unsigned long deadline = jiffies + scope->timeout;
	int err;

	if (!call)
		return -ENOMEM;
	err = rnbd_clt_call_start(scope, call, &vec, deadline);
	if (!err) {
		err = rnbd_clt_call_wait(scope, call, deadline);
		if (err)
			return err;
		err = call->err;
	}
	if (!err && reply_len)
		memcpy(reply, call->reply, reply_len);
	rnbd_clt_call_free(call);
	/* The server chooses the errno, and must not reach the kernel's private ones. */
	return err <= -ERESTARTSYS || err > 0 ? -EPROTO : err;
}

/* Exchanges SESS_INFO unless this epoch has. Returns the agreed features, or an errno. */
int rnbd_clt_greet(const struct rnbd_clt_scope *scope)
{
	struct rnbd_msg_sess_info msg = {
		.hdr.type = cpu_to_le16(RNBD_MSG_SESS_INFO),
		.ver = RNBD_PROTO_VER,
		.magic = cpu_to_le32(RNBD_EXT_MAGIC),
		.features = cpu_to_le32(RNBD_FEATURES),
	};
	struct rnbd_clt_sess *sess = scope->sess;
	struct rnbd_msg_sess_info_rsp rsp;
	int features, err;

	rnbd_clt_sess_lock(sess);
	features = sess->greeted ? sess->features : -1;
	rnbd_clt_sess_unlock(sess);
	if (features >= 0)
		return features;

	err = rnbd_clt_call(scope, &msg.hdr, sizeof(msg), &rsp, sizeof(rsp));
	if (err)
		return err;
	if (le16_to_cpu(rsp.hdr.type) != RNBD_MSG_SESS_INFO_RSP)
		return -EPROTO;
	features = rsp.magic == msg.magic ? le32_to_cpu(rsp.features) & RNBD_FEATURES : 0;
	rnbd_clt_update_limits(sess);

	rnbd_clt_sess_lock(sess);
	if (sess->epoch == scope->epoch) {
		sess->features = features;
		sess->greeted = true;
	}
	rnbd_clt_sess_unlock(sess);
	return features;
}

/* The server closes the device in any case when the session ends, so this cannot fail. */
void rnbd_clt_call_close(const struct rnbd_clt_scope *scope, const char *name, u32 device_id)
{
	struct rnbd_msg_close msg = {
		.hdr.type = cpu_to_le16(RNBD_MSG_CLOSE),
		.device_id = cpu_to_le32(device_id),
	};
	struct rnbd_clt_scope brief = *scope;
	struct rnbd_clt_call *call;

	brief.timeout = RNBD_CLT_GRACE;
	if (!fatal_signal_pending(current)) {
		rnbd_clt_call(&brief, &msg.hdr, sizeof(msg), NULL, 0);
		return;
	}

	/* A killed caller cannot wait, but its device must not stay taken. */
	call = rnbd_clt_call_alloc(scope, &msg.hdr, 0);
	if (!call)
		return;
	strscpy(call->opens, name, sizeof(call->opens));
	spin_lock_irq(&scope->sess->lock);
	rnbd_clt_orphan(call, device_id);
	spin_unlock_irq(&scope->sess->lock);
}

int rnbd_clt_call_open(const struct rnbd_clt_scope *scope, const struct rnbd_clt_disk *disk,
		       struct rnbd_disk_info *info)
{
	struct rnbd_msg_open msg = {
		.hdr.type = cpu_to_le16(RNBD_MSG_OPEN),
		.access_mode = disk->access_mode,
	};
	int err, features = rnbd_clt_greet(scope);
	struct rnbd_msg_open_rsp rsp = {};

	if (features < 0)
		return features;
	strscpy(msg.dev_name, disk->name, sizeof(msg.dev_name));
	err = rnbd_clt_call(scope, &msg.hdr, sizeof(msg), &rsp, rnbd_open_rsp_len(features));
	if (err)
		return err;
	err = rnbd_decode_open_rsp(&rsp, features, PAGE_SIZE, info);
	if (err)
		rnbd_clt_call_close(scope, disk->name, info->device_id);
	return err;
}

/* @msg has @count device ids filled in. */
int rnbd_clt_call_sizes(const struct rnbd_clt_scope *scope, struct rnbd_msg_sizes *msg,
			u32 count, struct rnbd_msg_sizes_rsp *rsp)
{
	int err;

	msg->hdr = (struct rnbd_msg_hdr){ .type = cpu_to_le16(RNBD_MSG_SIZES) };
	msg->count = cpu_to_le32(count);
	err = rnbd_clt_call(scope, &msg->hdr, rnbd_sizes_len(count), rsp,
			    rnbd_sizes_rsp_len(count));
	if (!err && (le16_to_cpu(rsp->hdr.type) != RNBD_MSG_SIZES_RSP || rsp->count != msg->count))
		return -EPROTO;
	return err;
}

/* Closes the devices that no disk wants. Under the session's orphan_mutex. */
void rnbd_clt_close_orphans(struct rnbd_clt_sess *sess)
{
	struct rnbd_clt_scope scope = rnbd_clt_scope(sess, &sess->ending);
	struct rnbd_clt_call *call, *next;
	struct rnbd_clt_disk *heir;
	LIST_HEAD(orphans);
	bool wanted;

	spin_lock_irq(&sess->lock);
	list_splice_init(&sess->orphans, &orphans);
	spin_unlock_irq(&sess->lock);

	list_for_each_entry_safe(call, next, &orphans, node) {
		/* A disk of that name is given the same device id, and closes it itself. */
		rnbd_clt_sess_lock(sess);
		heir = rnbd_clt_find_disk(sess, call->opens);
		wanted = heir && !READ_ONCE(heir->leaving);
		rnbd_clt_sess_unlock(sess);
		scope.epoch = call->epoch;
		if (!wanted)
			rnbd_clt_call_close(&scope, call->opens, call->device_id);
		rnbd_clt_call_free(call);
	}
}

void rnbd_clt_orphan_work(struct work_struct *work)
{
	struct rnbd_clt_sess *sess = container_of(work, struct rnbd_clt_sess, orphan_work);

	mutex_lock(&sess->orphan_mutex);
	rnbd_clt_close_orphans(sess);
	mutex_unlock(&sess->orphan_mutex);
}
