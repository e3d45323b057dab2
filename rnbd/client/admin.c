// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Service requests: all messages other than IO.
 *
 * Each is a call that sleeps until the server answers. The caller may stop waiting
 * at any time (guarantee 8), but the transport keeps the reply's buffer until the
 * request completes. Such an abandoned call frees itself. If it was an OPEN that
 * succeeded, it leaves an orphan: a device that is open on the server for no disk.
 * A work item closes orphans, so that other clients can have those devices. An orphan
 * that has a claim is released instead, which is tried again after an outage.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "admin.h"

/* Each abandoned call holds a permit, so a silent server is sent only a few. */
#define RNBD_CLT_ABANDONED_MAX	4
/* A caller that waits for a permit looks this often at whether it is cancelled. */
#define RNBD_CLT_PERMIT_WAIT	(HZ / 10)

enum rnbd_clt_call_state {
	RNBD_CLT_CALL_PENDING,
	/* It has completed, and its caller will free it. */
	RNBD_CLT_CALL_DONE,
	/* Its caller has left, and its completion will free it. */
	RNBD_CLT_CALL_ABANDONED,
};

/**
 * struct rnbd_clt_call - a service request
 * @admin: the service requests of its session
 * @permit: its permit, until it completes
 * @epoch: the epoch that it was made in
 * @state: under the lock of @admin
 * @err: its result
 * @reply: a buffer of its own, so that DMA shares no cache line with the rest
 * @sg: describes @reply
 * @node: among the orphans
 * @device_id: what an orphan has open
 * @has_claim: it opens with a claim, or is an orphan that has one
 * @token: that claim
 * @opens: the name that it opens, or empty
 */
struct rnbd_clt_call {
	struct rnbd_clt_admin *admin;
	struct rtrs_permit *permit;
	u32 epoch;
	enum rnbd_clt_call_state state;
	int err;
	void *reply;
	struct scatterlist sg;
	struct list_head node;
	u32 device_id;
	bool has_claim;
	u8 token[RNBD_ID_SIZE];
	char opens[RNBD_NAME_MAX + 1];
};

static void rnbd_clt_call_note_open(struct rnbd_clt_call *call, const struct rnbd_msg_open *msg)
{
	strscpy(call->opens, msg->dev_name, sizeof(call->opens));
	memcpy(call->token, msg->claim, sizeof(call->token));
	call->has_claim = memchr_inv(msg->claim, 0, sizeof(msg->claim));
}

/* Held IO may be waiting for this call, so its allocations must not wait for IO. */
static struct rnbd_clt_call *rnbd_clt_call_alloc(const struct rnbd_clt_scope *scope,
						 size_t reply_len)
{
	struct rnbd_clt_call *call = kzalloc_obj(*call, GFP_NOIO);

	if (!call)
		return NULL;
	call->admin = scope->admin;
	call->epoch = scope->epoch;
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
static void rnbd_clt_add_orphan(struct rnbd_clt_call *call, u32 device_id)
{
	struct rnbd_clt_admin *admin = call->admin;

	lockdep_assert_held(&admin->lock);
	/* The server closes all devices of a session that ends. */
	if (admin->stopped) {
		rnbd_clt_call_free(call);
		return;
	}
	call->device_id = device_id;
	list_add_tail(&call->node, &admin->orphans);
	queue_work(system_dfl_wq, &admin->orphan_work);
}

static void rnbd_clt_call_done(void *priv, int err)
{
	struct rnbd_clt_call *call = priv;
	const struct rnbd_msg_open_rsp *opened = call->reply;
	struct rnbd_clt_admin *admin = call->admin;
	struct rtrs_permit *permit = call->permit;
	unsigned long flags;

	spin_lock_irqsave(&admin->lock, flags);
	if (call->state == RNBD_CLT_CALL_PENDING) {
		call->err = err;
		WRITE_ONCE(call->state, RNBD_CLT_CALL_DONE);
	} else {
		admin->nr_abandoned--;
		if (!err && call->opens[0])
			rnbd_clt_add_orphan(call, le32_to_cpu(opened->device_id));
		else
			rnbd_clt_call_free(call);
	}
	spin_unlock_irqrestore(&admin->lock, flags);
	rtrs_clt_put_permit(admin->transport->rtrs, permit);
	rnbd_clt_admin_wake(admin);
}

/* Makes every caller look again at its answer, and at whether it is cancelled. */
void rnbd_clt_admin_wake(struct rnbd_clt_admin *admin)
{
	wake_up_all(&admin->wait);
}

static bool rnbd_clt_scope_cancelled(const struct rnbd_clt_scope *scope)
{
	return READ_ONCE(scope->admin->stopped) ||
	       (scope->cancelled && scope->cancelled(scope->owner));
}

/* Returns the reason why the caller must stop waiting, or 0 if it may go on. */
static int rnbd_clt_scope_check(const struct rnbd_clt_scope *scope, unsigned long deadline)
{
	if (fatal_signal_pending(current))
		return -EINTR;
	if (rnbd_clt_scope_cancelled(scope))
		return -ENODEV;
	return time_after_eq(jiffies, deadline) ? -ETIMEDOUT : 0;
}

static struct rtrs_permit *rnbd_clt_get_permit(const struct rnbd_clt_scope *scope,
					       unsigned long deadline)
{
	struct rtrs_clt_sess *rtrs = scope->admin->transport->rtrs;
	struct rtrs_permit *permit = NULL;
	int err;

	while (!permit) {
		err = rnbd_clt_scope_check(scope, deadline);
		if (err)
			return ERR_PTR(err);
		permit = rtrs_clt_get_admin_permit(rtrs, RNBD_CLT_PERMIT_WAIT);
	}
	return permit;
}

/* Takes over @permit. */
static int rnbd_clt_call_send(struct rnbd_clt_call *call, struct rtrs_permit *permit,
			      const struct kvec *msg)
{
	struct rtrs_clt_req_ops ops = { .priv = call, .conf_fn = rnbd_clt_call_done };
	struct rnbd_clt_transport *transport = call->admin->transport;
	int err = -ECONNABORTED;

	call->permit = permit;
	/* The end of an epoch waits for this section: see rnbd_clt_sess_disconnected(). */
	rcu_read_lock();
	if (READ_ONCE(transport->epoch) == call->epoch)
		err = rtrs_clt_request(call->reply ? READ : WRITE, &ops, transport->rtrs, permit,
				       msg, 1, call->sg.length, &call->sg, !!call->reply);
	rcu_read_unlock();
	if (err)
		rtrs_clt_put_permit(transport->rtrs, permit);
	return err;
}

static int rnbd_clt_call_start(const struct rnbd_clt_scope *scope, struct rnbd_clt_call *call,
			       const struct kvec *msg, unsigned long deadline)
{
	struct rtrs_permit *permit;
	int err;

	if (READ_ONCE(scope->admin->nr_abandoned) >= RNBD_CLT_ABANDONED_MAX)
		return -ETIMEDOUT;
	for (;;) {
		permit = rnbd_clt_get_permit(scope, deadline);
		if (IS_ERR(permit))
			return PTR_ERR(permit);
		err = rnbd_clt_call_send(call, permit, msg);
		if (err != -EAGAIN)
			return err;
		schedule_timeout_killable(1);
	}
}

/* Returns 0 if @call is done. Otherwise it is abandoned, and no longer the caller's. */
static int rnbd_clt_call_wait(const struct rnbd_clt_scope *scope, struct rnbd_clt_call *call,
			      unsigned long deadline)
{
	long left = max_t(long, deadline - jiffies, 1);
	struct rnbd_clt_admin *admin = scope->admin;
	bool done;
	int err;

	wait_event_killable_timeout(admin->wait, READ_ONCE(call->state) == RNBD_CLT_CALL_DONE ||
				    rnbd_clt_scope_cancelled(scope), left);
	spin_lock_irq(&admin->lock);
	done = call->state == RNBD_CLT_CALL_DONE;
	if (!done) {
		call->state = RNBD_CLT_CALL_ABANDONED;
		admin->nr_abandoned++;
	}
	spin_unlock_irq(&admin->lock);
	if (done)
		return 0;
	err = rnbd_clt_scope_check(scope, deadline);
	return err ? err : -ETIMEDOUT;
}

static int rnbd_clt_call(const struct rnbd_clt_scope *scope, struct rnbd_msg_hdr *msg,
			 size_t msg_len, void *reply, size_t reply_len)
{
	const struct kvec vec = { .iov_base = msg, .iov_len = msg_len };
	unsigned long deadline = jiffies + scope->timeout;
	struct rnbd_clt_call *call;
	int err;

	call = rnbd_clt_call_alloc(scope, reply_len);
	if (!call)
		return -ENOMEM;
	if (le16_to_cpu(msg->type) == RNBD_MSG_OPEN)
		rnbd_clt_call_note_open(call, container_of(msg, struct rnbd_msg_open, hdr));
	err = rnbd_clt_call_start(scope, call, &vec, deadline);
	if (err)
		goto free_call;
	err = rnbd_clt_call_wait(scope, call, deadline);
	if (err)
		return err;

	err = call->err;
	/* The server chooses the errno, and must not reach the kernel's private ones. */
	if (err <= -ERESTARTSYS || err > 0)
		err = -EPROTO;
	if (!err && reply_len)
		memcpy(reply, call->reply, reply_len);
free_call:
	rnbd_clt_call_free(call);
	return err;
}

/* Sets *@features to those that both ends have. A mainline server has none. */
int rnbd_clt_admin_sess_info(const struct rnbd_clt_scope *scope, u32 *features)
{
	struct rnbd_msg_sess_info msg = {
		.hdr.type = cpu_to_le16(RNBD_MSG_SESS_INFO),
		.ver = RNBD_PROTO_VER,
		.magic = cpu_to_le32(RNBD_EXT_MAGIC),
		.features = cpu_to_le32(RNBD_FEATURES),
	};
	struct rnbd_msg_sess_info_rsp rsp;
	int err;

	err = rnbd_clt_call(scope, &msg.hdr, sizeof(msg), &rsp, sizeof(rsp));
	if (err)
		return err;
	if (le16_to_cpu(rsp.hdr.type) != RNBD_MSG_SESS_INFO_RSP)
		return -EPROTO;
	*features = rsp.magic == msg.magic ? le32_to_cpu(rsp.features) & RNBD_FEATURES : 0;
	return 0;
}

/* The server closes the device in any case when the session ends, so this cannot fail. */
void rnbd_clt_admin_close(const struct rnbd_clt_scope *scope, const char *name, u32 device_id)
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

	/* A killed caller cannot wait, so it leaves the device to the orphans' work item. */
	call = rnbd_clt_call_alloc(scope, 0);
	if (!call)
		return;
	strscpy(call->opens, name, sizeof(call->opens));
	spin_lock_irq(&scope->admin->lock);
	rnbd_clt_add_orphan(call, device_id);
	spin_unlock_irq(&scope->admin->lock);
}

static int rnbd_clt_send_release(struct rnbd_clt_admin *admin, const u8 token[RNBD_ID_SIZE])
{
	struct rnbd_msg_release msg = { .hdr.type = cpu_to_le16(RNBD_MSG_RELEASE) };
	struct rnbd_clt_scope scope = rnbd_clt_admin_scope(admin);
	int err;

	scope.timeout = RNBD_CLT_GRACE;
	memcpy(msg.claim, token, sizeof(msg.claim));
	err = rnbd_clt_call(&scope, &msg.hdr, sizeof(msg), NULL, 0);
	/* A server that has been downgraded does not know the message, nor the claim. */
	return err == -EINVAL ? 0 : err;
}

/* Has a work item give up the claim @token, which no disk has. */
void rnbd_clt_admin_release_later(struct rnbd_clt_admin *admin, const u8 token[RNBD_ID_SIZE])
{
	struct rnbd_clt_call *call = kzalloc_obj(*call, GFP_NOIO);

	if (!call)
		return;
	call->admin = admin;
	call->has_claim = true;
	memcpy(call->token, token, sizeof(call->token));
	spin_lock_irq(&admin->lock);
	rnbd_clt_add_orphan(call, 0);
	spin_unlock_irq(&admin->lock);
}

/*
 * Gives up a claim and the device that is open under it. Returns false if the server
 * has not answered; it is then tried again for as long as the session lasts.
 */
bool rnbd_clt_admin_release(struct rnbd_clt_admin *admin, const u8 token[RNBD_ID_SIZE])
{
	if (!rnbd_clt_send_release(admin, token))
		return true;
	rnbd_clt_admin_release_later(admin, token);
	return false;
}

/* The server may be within reach again. */
void rnbd_clt_admin_retry_releases(struct rnbd_clt_admin *admin)
{
	spin_lock_irq(&admin->lock);
	if (!admin->stopped && !list_empty(&admin->unreleased)) {
		list_splice_tail_init(&admin->unreleased, &admin->orphans);
		queue_work(system_dfl_wq, &admin->orphan_work);
	}
	spin_unlock_irq(&admin->lock);
}

/*
 * @features are those of the scope's epoch, and decide the length of @msg and of its
 * reply. Returns -EIDRM and fills in @loss if the claim in @msg is lost.
 */
int rnbd_clt_admin_open(const struct rnbd_clt_scope *scope, u32 features, struct rnbd_msg_open *msg,
			struct rnbd_disk_info *info, struct rnbd_claim_loss *loss)
{
	union rnbd_open_reply reply;
	int err;

	memset(&reply, 0, sizeof(reply));
	msg->hdr = (struct rnbd_msg_hdr){ .type = cpu_to_le16(RNBD_MSG_OPEN) };
	err = rnbd_clt_call(scope, &msg->hdr, rnbd_open_len(features), &reply,
			    rnbd_open_rsp_len(features));
	/* These two have a meaning of their own to our callers, so the server may not say them. */
	if (err)
		return err == -EIDRM || err == -EALREADY ? -EPROTO : err;
	if ((features & RNBD_FEAT_CLAIMS) && le16_to_cpu(reply.hdr.type) == RNBD_MSG_LOST_RSP) {
		rnbd_decode_lost_rsp(&reply.lost, loss);
		return -EIDRM;
	}
	err = rnbd_decode_open_rsp(&reply.opened, features, PAGE_SIZE, info);
	if (err)
		rnbd_clt_admin_close(scope, msg->dev_name, info->device_id);
	return err;
}

/* The caller has filled in @count devices of @msg, and has room for as many in @rsp. */
int rnbd_clt_admin_status(const struct rnbd_clt_scope *scope, struct rnbd_msg_status *msg,
			  u32 count, struct rnbd_msg_open_rsp *rsp)
{
	msg->hdr = (struct rnbd_msg_hdr){ .type = cpu_to_le16(RNBD_MSG_STATUS) };
	msg->count = cpu_to_le32(count);
	return rnbd_clt_call(scope, &msg->hdr, rnbd_status_len(count), rsp, count * sizeof(*rsp));
}

/* The caller has filled in @count device ids of @msg. */
int rnbd_clt_admin_sizes(const struct rnbd_clt_scope *scope, struct rnbd_msg_sizes *msg,
			 u32 count, struct rnbd_msg_sizes_rsp *rsp)
{
	int err;

	msg->hdr = (struct rnbd_msg_hdr){ .type = cpu_to_le16(RNBD_MSG_SIZES) };
	msg->count = cpu_to_le32(count);
	err = rnbd_clt_call(scope, &msg->hdr, rnbd_sizes_len(count), rsp,
			    rnbd_sizes_rsp_len(count));
	if (err)
		return err;
	if (le16_to_cpu(rsp->hdr.type) != RNBD_MSG_SIZES_RSP || rsp->count != msg->count)
		return -EPROTO;
	return 0;
}

/* Returns the number of addresses in @rsp, or an error. */
int rnbd_clt_admin_server(const struct rnbd_clt_scope *scope, struct rnbd_msg_server_rsp *rsp)
{
	struct rnbd_msg_hdr msg = { .type = cpu_to_le16(RNBD_MSG_SERVER) };

	return rnbd_clt_call(scope, &msg, sizeof(msg), rsp, sizeof(*rsp)) ?:
	       rnbd_check_server_rsp(rsp);
}

/* The caller has filled in @msg but for its header. Returns the number of exports, or an error. */
int rnbd_clt_admin_exports(const struct rnbd_clt_scope *scope, struct rnbd_msg_exports *msg,
			   struct rnbd_msg_exports_rsp *rsp)
{
	msg->hdr = (struct rnbd_msg_hdr){ .type = cpu_to_le16(RNBD_MSG_EXPORTS) };
	return rnbd_clt_call(scope, &msg->hdr, sizeof(*msg), rsp, sizeof(*rsp)) ?:
	       rnbd_check_exports_rsp(rsp, le32_to_cpu(msg->from));
}

/* Takes over @call. Once the server is @out_of_reach, no more time is spent on it. */
static void rnbd_clt_release_orphan(struct rnbd_clt_call *call, bool *out_of_reach)
{
	struct rnbd_clt_admin *admin = call->admin;

	if (!*out_of_reach)
		*out_of_reach = rnbd_clt_send_release(admin, call->token);
	if (!*out_of_reach) {
		rnbd_clt_call_free(call);
		return;
	}
	spin_lock_irq(&admin->lock);
	list_add_tail(&call->node, &admin->unreleased);
	spin_unlock_irq(&admin->lock);
}

static void rnbd_clt_close_orphans(struct rnbd_clt_admin *admin)
{
	struct rnbd_clt_scope scope = rnbd_clt_admin_scope(admin);
	struct rnbd_clt_call *call, *next;
	bool out_of_reach = false;
	LIST_HEAD(orphans);

	lockdep_assert_held(&admin->orphan_mutex);
	spin_lock_irq(&admin->lock);
	list_splice_init(&admin->orphans, &orphans);
	spin_unlock_irq(&admin->lock);

	list_for_each_entry_safe(call, next, &orphans, node) {
		list_del(&call->node);
		scope.epoch = call->epoch;
		/* A disk that wants the device is given the same id, and closes it itself. */
		if (admin->wanted(admin, call->opens, call->has_claim ? call->token : NULL)) {
			rnbd_clt_call_free(call);
		} else if (call->has_claim) {
			rnbd_clt_release_orphan(call, &out_of_reach);
		} else {
			rnbd_clt_admin_close(&scope, call->opens, call->device_id);
			rnbd_clt_call_free(call);
		}
	}
}

static void rnbd_clt_orphan_work(struct work_struct *work)
{
	struct rnbd_clt_admin *admin = container_of(work, struct rnbd_clt_admin, orphan_work);

	mutex_lock(&admin->orphan_mutex);
	rnbd_clt_close_orphans(admin);
	mutex_unlock(&admin->orphan_mutex);
}

/*
 * Closes the present orphans, and lets no other be closed until
 * rnbd_clt_admin_unlock_orphans(). A new disk takes its name in between, so that
 * the CLOSE for an orphan of that name cannot follow the disk's own OPEN.
 */
int rnbd_clt_admin_lock_orphans(struct rnbd_clt_admin *admin)
{
	if (mutex_lock_killable(&admin->orphan_mutex))
		return -EINTR;
	rnbd_clt_close_orphans(admin);
	return 0;
}

void rnbd_clt_admin_unlock_orphans(struct rnbd_clt_admin *admin)
{
	mutex_unlock(&admin->orphan_mutex);
}

void rnbd_clt_admin_init(struct rnbd_clt_admin *admin, struct rnbd_clt_transport *transport,
			 rnbd_clt_wanted_fn *wanted)
{
	admin->transport = transport;
	admin->wanted = wanted;
	init_waitqueue_head(&admin->wait);
	spin_lock_init(&admin->lock);
	INIT_LIST_HEAD(&admin->orphans);
	INIT_LIST_HEAD(&admin->unreleased);
	INIT_WORK(&admin->orphan_work, rnbd_clt_orphan_work);
	mutex_init(&admin->orphan_mutex);
}

/* Cancels all calls, present and future. Closing the transport completes the abandoned ones. */
void rnbd_clt_admin_stop(struct rnbd_clt_admin *admin)
{
	struct rnbd_clt_call *call, *next;

	spin_lock_irq(&admin->lock);
	WRITE_ONCE(admin->stopped, true);
	spin_unlock_irq(&admin->lock);
	rnbd_clt_admin_wake(admin);
	flush_work(&admin->orphan_work);
	list_for_each_entry_safe(call, next, &admin->unreleased, node)
		rnbd_clt_call_free(call);
}
