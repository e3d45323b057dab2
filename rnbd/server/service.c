// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * All messages other than IO: this file checks them and builds their replies. Those
 * that can sleep each run in a work item of their own, and order.c says which of them
 * must not overtake which.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/sha2.h>
#include <linux/blkdev.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "describe.h"
#include "device.h"
#include "discover.h"
#include "map.h"
#include "opener.h"
#include "release.h"
#include "request.h"
#include "rnbd_srv_trace.h"
#include "service.h"
#include "session.h"
#include "wire.h"

static struct workqueue_struct *rnbd_srv_service_wq;

/* A reply travels as the data of a read, so the client must have left room for it. */
static bool rnbd_srv_can_reply(const struct rnbd_srv_request *req, size_t len)
{
	return req->op->dir == READ && req->datalen >= len;
}

/* The rest of the buffer goes to the client too, so it is cleared. */
static void rnbd_srv_reply(const struct rnbd_srv_request *req, const void *reply, size_t len)
{
	struct iov_iter to;

	iov_iter_bvec(&to, ITER_DEST, req->vecs, req->nr_vecs, req->datalen);
	len = copy_to_iter(reply, len, &to);
	iov_iter_zero(req->datalen - len, &to);
}

static int rnbd_srv_msg_sess_info(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req)
{
	struct rnbd_msg_sess_info_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SESS_INFO_RSP) };
	const struct rnbd_msg_sess_info *msg = req->msg;

	if (req->msglen < RNBD_SESS_INFO_BASE_SIZE || !rnbd_srv_can_reply(req, sizeof(rsp)))
		return -EINVAL;

	rsp.ver = min_t(u8, msg->ver, RNBD_PROTO_VER);
	if (req->msglen >= sizeof(*msg) && le32_to_cpu(msg->magic) == RNBD_EXT_MAGIC) {
		rsp.magic = msg->magic;
		rsp.features = msg->features & cpu_to_le32(RNBD_FEATURES);
	}
	rnbd_srv_sess_set_protocol(sess, rsp.ver, le32_to_cpu(rsp.features));
	trace_process_msg_sess_info(sess, msg);
	rnbd_srv_reply(req, &rsp, sizeof(rsp));
	rtrs_srv_resp_rdma(req->op, 0);
	return 0;
}

/* An export allows clients by their identity, or by the address that the request came from. */
static void rnbd_srv_get_requester(struct rnbd_srv_sess *sess, const struct rtrs_srv_op *op,
				   struct rnbd_requester *who)
{
	who->identity = sess->identity[0] ? sess->identity : NULL;
	rnbd_srv_encode_addr(rtrs_srv_op_peer(op), &who->addr);
}

/* A session's UUID stays the same when its client returns, and a new client has another. */
static void rnbd_srv_make_legacy_token(struct rnbd_srv_sess *sess, struct rnbd_srv_ask *ask)
{
	u8 input[UUID_SIZE + RNBD_NAME_MAX];
	size_t len = strlen(ask->name);
	u8 digest[SHA256_DIGEST_SIZE];

	export_uuid(input, rtrs_srv_get_uuid(sess->rtrs));
	memcpy(input + UUID_SIZE, ask->name, len);
	sha256(input, UUID_SIZE + len, digest);
	memcpy(ask->token, digest, sizeof(ask->token));
}

static noinline_for_stack void rnbd_srv_decode_open(struct rnbd_srv_sess *sess, u32 features,
						    const struct rnbd_srv_request *req,
						    struct rnbd_srv_ask *ask)
{
	const struct rnbd_msg_open *msg = req->msg;

	*ask = (struct rnbd_srv_ask){
		.mode = msg->access_mode,
		.legacy = !(features & RNBD_FEAT_CLAIMS),
	};
	strscpy(ask->name, msg->dev_name, sizeof(ask->name));
	rnbd_srv_get_requester(sess, req->op, &ask->requester);
	if (ask->legacy) {
		rnbd_srv_make_legacy_token(sess, ask);
		return;
	}
	ask->flags = le32_to_cpu(msg->flags);
	ask->serial = le64_to_cpu(msg->serial);
	memcpy(ask->token, msg->claim, sizeof(ask->token));
}

static int rnbd_srv_msg_open(struct rnbd_srv_job *job)
{
	const struct rnbd_srv_request *req = &job->req;
	size_t len = rnbd_open_rsp_len(job->features);
	struct rnbd_srv_sess *sess = job->sess;
	union rnbd_open_reply reply;
	struct rnbd_srv_ask ask;
	int err;

	trace_process_msg_open(sess, req->msg);
	rnbd_srv_decode_open(sess, job->features, req, &ask);
	err = rnbd_srv_opener_run(sess, &ask, &job->ticket, &reply);
	/* A legacy client is told in the words that it knows for another writer. */
	if (ask.legacy && (err == -EIDRM || err == -EINPROGRESS))
		return -EPERM;
	if (err && err != -EIDRM)
		return err;
	rnbd_srv_reply(req, &reply, len);
	return 0;
}

/* The OPENs that this lets start need the mutex, and so find the mapping closed. */
static void rnbd_srv_begin_closing(struct rnbd_srv_job *job)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_order_leave(&job->sess->order, &job->ticket);
}

static int rnbd_srv_msg_close(struct rnbd_srv_job *job)
{
	const struct rnbd_msg_close *msg = job->req.msg;

	trace_process_msg_close(job->sess, le32_to_cpu(msg->device_id));
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_begin_closing(job);
	rnbd_srv_close(&job->sess->maps, le32_to_cpu(msg->device_id));
	mutex_unlock(&rnbd_srv_mutex);
	return 0;
}

static int rnbd_srv_msg_release(struct rnbd_srv_job *job)
{
	const struct rnbd_msg_release *msg = job->req.msg;
	struct rnbd_srv_sess *sess = job->sess;
	struct rnbd_srv_map *map;

	rnbd_srv_claims_await_loaded();
	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_begin_closing(job);
	map = rnbd_srv_map_find_token(&sess->maps, msg->claim);
	if (map)
		trace_process_msg_close(sess, map->id);
	rnbd_srv_release(&sess->maps, msg->claim);
	mutex_unlock(&rnbd_srv_mutex);
	return 0;
}

/* Leaves @rsp zeroed if the device id is not open. */
static void rnbd_srv_get_status(struct rnbd_srv_sess *sess, u32 id, u32 flags,
				struct rnbd_msg_open_rsp *rsp)
{
	struct rnbd_srv_map *map;

	memset(rsp, 0, sizeof(*rsp));
	mutex_lock(&rnbd_srv_mutex);
	map = rnbd_srv_map_poll(&sess->maps, id);
	if (map && map->claim && (flags & RNBD_STATUS_FLUSHES))
		rnbd_srv_claim_set_flag(map->claim, RNBD_CLAIM_FLUSHES, true);
	if (map)
		rnbd_srv_describe(map, rsp);
	mutex_unlock(&rnbd_srv_mutex);
}

static int rnbd_srv_msg_status(struct rnbd_srv_job *job)
{
	const struct rnbd_srv_request *req = &job->req;
	const struct rnbd_msg_status *msg = req->msg;
	int i, count = rnbd_check_status(msg, req->msglen);
	struct rnbd_msg_open_rsp rsp;
	struct iov_iter to;

	if (count < 0 || !rnbd_srv_can_reply(req, count * sizeof(rsp)))
		return -EINVAL;

	iov_iter_bvec(&to, ITER_DEST, req->vecs, req->nr_vecs, req->datalen);
	for (i = 0; i < count; i++) {
		rnbd_srv_get_status(job->sess, le32_to_cpu(msg->devices[i].device_id),
				    le32_to_cpu(msg->devices[i].flags), &rsp);
		if (copy_to_iter(&rsp, sizeof(rsp), &to) != sizeof(rsp))
			return -EINVAL;
	}
	iov_iter_zero(iov_iter_count(&to), &to);
	return 0;
}

static int rnbd_srv_msg_sizes(struct rnbd_srv_job *job)
{
	const struct rnbd_srv_request *req = &job->req;
	struct rnbd_msg_sizes_rsp rsp = { .hdr.type = cpu_to_le16(RNBD_MSG_SIZES_RSP) };
	const struct rnbd_msg_sizes *msg = req->msg;
	int i, count = rnbd_check_sizes(msg, req->msglen);

	if (count < 0 || !rnbd_srv_can_reply(req, rnbd_sizes_rsp_len(count)))
		return -EINVAL;

	rsp.count = msg->count;
	mutex_lock(&rnbd_srv_mutex);
	for (i = 0; i < count; i++) {
		u32 id = le32_to_cpu(msg->device_id[i]);
		struct rnbd_srv_map *map = rnbd_srv_map_poll(&job->sess->maps, id);

		rsp.nsectors[i] = cpu_to_le64(map ? bdev_nr_sectors(map->bdev) : RNBD_SIZE_UNKNOWN);
	}
	mutex_unlock(&rnbd_srv_mutex);
	rnbd_srv_reply(req, &rsp, rnbd_sizes_rsp_len(count));
	return 0;
}

static int rnbd_srv_msg_server(struct rnbd_srv_job *job)
{
	struct rnbd_msg_server_rsp *rsp;
	int err;

	if (!rnbd_srv_can_reply(&job->req, sizeof(*rsp)))
		return -EINVAL;
	rsp = kzalloc_obj(*rsp);
	if (!rsp)
		return -ENOMEM;
	err = rnbd_srv_discover_server(job->sess->rtrs, rsp);
	if (!err)
		rnbd_srv_reply(&job->req, rsp, sizeof(*rsp));
	kfree(rsp);
	return err;
}

static int rnbd_srv_msg_exports(struct rnbd_srv_job *job)
{
	const struct rnbd_srv_request *req = &job->req;
	struct rnbd_msg_exports_rsp *rsp;
	struct rnbd_requester who;

	if (rnbd_check_exports(req->msg, req->msglen) || !rnbd_srv_can_reply(req, sizeof(*rsp)))
		return -EINVAL;
	rsp = kzalloc_obj(*rsp);
	if (!rsp)
		return -ENOMEM;
	rnbd_srv_get_requester(job->sess, req->op, &who);
	rnbd_srv_discover_exports(&who, req->msg, rsp);
	rnbd_srv_reply(req, rsp, sizeof(*rsp));
	kfree(rsp);
	return 0;
}

static void rnbd_srv_log_invalid(struct rnbd_srv_job *job)
{
	const struct rnbd_msg_hdr *hdr = job->req.msg;

	rnbd_srv_log(&job->sess->log, pr_warn, "invalid message of type %u",
		     le16_to_cpu(hdr->type));
}

static void rnbd_srv_job_run(struct work_struct *work)
{
	struct rnbd_srv_job *job = container_of(work, struct rnbd_srv_job, work);
	int err = job->handle(job);

	if (err == -EINVAL)
		rnbd_srv_log_invalid(job);
	rtrs_srv_resp_rdma(job->req.op, err);
}

static int rnbd_srv_job_start(struct rnbd_srv_job *job, int (*handle)(struct rnbd_srv_job *job))
{
	job->handle = handle;
	INIT_WORK(&job->work, rnbd_srv_job_run);
	queue_work(rnbd_srv_service_wq, &job->work);
	return 0;
}

static int rnbd_srv_accept_open(struct rnbd_srv_job *job)
{
	const struct rnbd_msg_open *msg = job->req.msg;

	if (rnbd_check_open(msg, job->req.msglen, job->features) ||
	    !rnbd_srv_can_reply(&job->req, rnbd_open_rsp_len(job->features)))
		return -EINVAL;
	rnbd_srv_order_enter(&job->sess->order, &job->ticket, msg->dev_name,
			     job->features & RNBD_FEAT_CLAIMS ? msg->claim : NULL);
	return rnbd_srv_job_start(job, rnbd_srv_msg_open);
}

/* A request that has no reply travels as a write without data. */
static bool rnbd_srv_is_bare(const struct rnbd_srv_request *req, size_t msglen)
{
	return req->msglen >= msglen && req->op->dir == WRITE && !req->datalen;
}

static int rnbd_srv_accept_close(struct rnbd_srv_job *job)
{
	if (!rnbd_srv_is_bare(&job->req, sizeof(struct rnbd_msg_close)))
		return -EINVAL;
	rnbd_srv_order_enter(&job->sess->order, &job->ticket, NULL, NULL);
	return rnbd_srv_job_start(job, rnbd_srv_msg_close);
}

static int rnbd_srv_accept_release(struct rnbd_srv_job *job)
{
	const struct rnbd_msg_release *msg = job->req.msg;

	if (!rnbd_srv_is_bare(&job->req, sizeof(*msg)))
		return -EINVAL;
	rnbd_srv_order_enter(&job->sess->order, &job->ticket, NULL, msg->claim);
	return rnbd_srv_job_start(job, rnbd_srv_msg_release);
}

static int rnbd_srv_accept(struct rnbd_srv_job *job, u16 type)
{
	switch (type) {
	case RNBD_MSG_SESS_INFO:
		/* This is served at once, as it says how to read the requests that follow. */
		return rnbd_srv_msg_sess_info(job->sess, &job->req);
	case RNBD_MSG_OPEN:
		return rnbd_srv_accept_open(job);
	case RNBD_MSG_CLOSE:
		return rnbd_srv_accept_close(job);
	case RNBD_MSG_RELEASE:
		return rnbd_srv_accept_release(job);
	case RNBD_MSG_SIZES:
		return rnbd_srv_job_start(job, rnbd_srv_msg_sizes);
	case RNBD_MSG_STATUS:
		return rnbd_srv_job_start(job, rnbd_srv_msg_status);
	case RNBD_MSG_SERVER:
		return rnbd_srv_job_start(job, rnbd_srv_msg_server);
	case RNBD_MSG_EXPORTS:
		return rnbd_srv_job_start(job, rnbd_srv_msg_exports);
	default:
		return -EINVAL;
	}
}

/* Returns 0 if the request is or will be answered, or the errno to answer it with. */
int rnbd_srv_service(struct rnbd_srv_sess *sess, u16 type, const struct rnbd_srv_request *req)
{
	struct rnbd_srv_job *job = rtrs_srv_op_priv(req->op);
	int err;

	job->sess = sess;
	job->features = READ_ONCE(sess->features);
	job->req = *req;
	err = rnbd_srv_accept(job, type);
	if (err)
		rnbd_srv_log_invalid(job);
	return err;
}

int __init rnbd_srv_service_init(void)
{
	rnbd_srv_service_wq = alloc_workqueue("rnbd_server_service", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return rnbd_srv_service_wq ? 0 : -ENOMEM;
}

void rnbd_srv_service_exit(void)
{
	destroy_workqueue(rnbd_srv_service_wq);
}
