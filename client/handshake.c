// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The steps of a channel's set-up, one per state of its path. None waits: each
 * is called again whenever something has happened, and returns -EINPROGRESS
 * until it is done.
 */
#include <linux/random.h>

#include "rtrs-clt.h"

const char *rtrs_clt_refusal_text(int err)
{
	switch (err) {
	case -ECONNRESET:
		return "it still has this path's last connection";
	case -ENXIO:
		return "it does not know the session";
	case -EEXIST:
		return "it has another path with these addresses";
	case -ENOKEY:
		return "it requires authentication";
	case -EKEYREJECTED:
		return "wrong identity or secret";
	case -EADDRINUSE:
		return "another client has this session name";
	case -EADDRNOTAVAIL:
		return "it does not serve this address";
	case -EUSERS:
		return "too many sessions, paths or connections";
	case -ENOMEM:
		return "out of memory";
	default:
		return NULL;
	}
}

static int rtrs_clt_bad_server(struct rtrs_clt_chan *chan, const char *detail)
{
	return rtrs_clt_chan_fail(chan, -EPROTO, "protocol violation", detail);
}

static int rtrs_clt_impostor(struct rtrs_clt_chan *chan)
{
	return rtrs_clt_chan_fail(chan, -EKEYREJECTED, "the server does not know the secret", NULL);
}

static enum rtrs_clt_con_stage rtrs_clt_con_stage(const struct rtrs_clt_con *con)
{
	/* Pairs with rtrs_clt_con_advance(). */
	return smp_load_acquire(&con->stage);
}

static bool rtrs_clt_authenticates(const struct rtrs_clt_chan *chan)
{
	return chan->sess->identity[0];
}

static u32 rtrs_clt_features_offered(const struct rtrs_clt_chan *chan)
{
	return RTRS_FEAT_EXT | (rtrs_clt_authenticates(chan) ? RTRS_FEAT_AUTH : 0);
}

static int rtrs_clt_resolve(struct rtrs_clt_chan *chan)
{
	struct rdma_cm_id *id;
	int err;

	if (!chan->cons[0]) {
		err = rtrs_clt_con_resolve(chan, 0);
		if (err == -ENODEV || err == -EADDRNOTAVAIL)
			return rtrs_clt_chan_fail(chan, err, "no RDMA device has the local address",
						  NULL);
		return err ?: -EINPROGRESS;
	}
	if (rtrs_clt_con_stage(chan->cons[0]) != RTRS_CON_ROUTED)
		return -EINPROGRESS;

	id = chan->cons[0]->base.cm_id;
	chan->dev = id->device;
	chan->hb.con = &chan->cons[0]->base;
	err = rtrs_clt_path_claim_src(chan->path, &id->route.addr.src_addr);
	if (err)
		return rtrs_clt_chan_fail(chan, err, "the session has this path already", NULL);
	if (!(chan->dev->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return rtrs_clt_chan_fail(chan, -EOPNOTSUPP,
					  "the device has no fast memory registration", NULL);
	return 0;
}

void rtrs_clt_fill_conn_req(struct rtrs_conn_req *req, const struct rtrs_clt_sess *sess,
			    const uuid_t *path_uuid, u16 cid, u16 cid_num)
{
	*req = (struct rtrs_conn_req){
		.magic = cpu_to_le16(RTRS_MAGIC),
		.version = cpu_to_le16(RTRS_VERSION),
		.cid = cpu_to_le16(cid),
		.cid_num = cpu_to_le16(cid_num),
		.path_uuid = *path_uuid,
		.sess_uuid = sess->uuid,
	};
}

static int rtrs_clt_ask(struct rtrs_clt_con *con)
{
	struct rtrs_clt_chan *chan = con->chan;
	u16 cid = con->base.cid;
	struct rtrs_conn_req req;
	int err = 0;

	rtrs_clt_fill_conn_req(&req, chan->sess, &chan->path->uuid, cid, chan->sess->nr_cons);
	req.recon_cnt = cpu_to_le16(chan->recon_cnt);
	req.marker = cpu_to_le16(RTRS_EXT_MARKER);
	req.features = cpu_to_le32(rtrs_clt_features_offered(chan));
	/* A mainline server reads the bit that suits its own byte order. */
	if (!cid && chan->first_conn)
		req.first_conn = RTRS_FIRST_CONN | RTRS_FIRST_CONN_BE;
	if (cid && rtrs_clt_authenticates(chan))
		err = rtrs_auth_tag(&chan->key, RTRS_TAG_JOIN, cid, req.join_tag,
				    sizeof(req.join_tag));
	return err ?: rtrs_clt_con_connect(con, &req) ?: -EINPROGRESS;
}

/*
 * A protocol 2.0 server does not say which session a path has joined. So a
 * channel may create one only if no other channel is accepted, from before it
 * asks until its own accept. Otherwise the two might be in different sessions,
 * from before and after a restart.
 */
static void rtrs_clt_note_asking(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;
	struct rtrs_clt_path *path;

	mutex_lock(&sess->lock);
	chan->asked_at = sess->nr_accepts;
	chan->first_conn = true;
	list_for_each_entry(path, &sess->paths, entry)
		if (path->chan && path->chan->accepted)
			chan->first_conn = false;
	mutex_unlock(&sess->lock);
}

static int rtrs_clt_note_accept(struct rtrs_clt_chan *chan)
{
	struct rtrs_clt_sess *sess = chan->sess;
	bool overtaken;

	mutex_lock(&sess->lock);
	overtaken = chan->first_conn && !rtrs_clt_extended(chan) &&
		    sess->nr_accepts != chan->asked_at;
	chan->accepted = !overtaken;
	sess->nr_accepts += chan->accepted;
	if (!rtrs_clt_extended(chan))
		rtrs_clt_path_drained(chan->path);
	chan->depth = min3(chan->terms.queue_depth, (u32)RTRS_CLT_MAX_DEPTH,
			   sess->permits ? sess->slots.taken.depth : U32_MAX);
	mutex_unlock(&sess->lock);

	if (!overtaken)
		return 0;
	WRITE_ONCE(chan->transient, true);
	return rtrs_clt_chan_fail(chan, -EAGAIN, "another path was accepted first", NULL);
}

static int rtrs_clt_read_terms(struct rtrs_clt_chan *chan)
{
	if (!rtrs_terms_decode(&chan->cons[0]->accept, &chan->terms) ||
	    (chan->terms.features & ~rtrs_clt_features_offered(chan)))
		return rtrs_clt_bad_server(chan, "invalid accept");
	if (rtrs_clt_authenticates(chan) && !(chan->terms.features & RTRS_FEAT_AUTH))
		return rtrs_clt_chan_fail(chan, -ENOPROTOOPT, "the server cannot authenticate",
					  NULL);
	return rtrs_clt_note_accept(chan);
}

static int rtrs_clt_connect(struct rtrs_clt_chan *chan)
{
	struct ib_pd *pd;

	switch (rtrs_clt_con_stage(chan->cons[0])) {
	case RTRS_CON_ROUTED:
		pd = ib_alloc_pd(chan->dev, 0);
		if (IS_ERR(pd))
			return PTR_ERR(pd);
		chan->pd = pd;
		rtrs_clt_note_asking(chan);
		return rtrs_clt_ask(chan->cons[0]);
	case RTRS_CON_ACCEPTED:
		return rtrs_clt_read_terms(chan);
	default:
		return -EINPROGRESS;
	}
}

static void rtrs_clt_message_arrived(struct rtrs_con *con)
{
	rtrs_clt_post_event(to_clt_con(con)->chan->path, RTRS_CLT_EV_PROGRESS);
}

static int rtrs_clt_alloc_ius(struct rtrs_clt_chan *chan, u32 in_size)
{
	struct rtrs_con *con = &chan->cons[0]->base;

	return rtrs_iu_alloc(&chan->out, con, sizeof(struct rtrs_msg_hello), DMA_TO_DEVICE) ?:
	       rtrs_iu_alloc(&chan->in, con, in_size, DMA_FROM_DEVICE);
}

static void rtrs_clt_expect(struct rtrs_clt_chan *chan, enum rtrs_msg_type type)
{
	chan->expected = type;
	rtrs_iu_expect(&chan->in, rtrs_clt_message_arrived);
}

static int rtrs_clt_say(struct rtrs_clt_chan *chan, const void *msg, u32 len)
{
	memcpy(rtrs_iu_compose(&chan->out), msg, len);
	rtrs_iu_send(&chan->out, len);
	return -EINPROGRESS;
}

/* Returns 0 once the expected message is in @step. */
static int rtrs_clt_hear(struct rtrs_clt_chan *chan, struct rtrs_msg_step *step)
{
	u32 len = rtrs_iu_received(&chan->in);
	int err;

	if (!len)
		return -EINPROGRESS;
	memcpy(step, chan->in.buf, sizeof(*step));
	if (len < sizeof(*step))
		return rtrs_clt_bad_server(chan, "short handshake message");
	if (step->errno) {
		err = rtrs_refusal_errno(step->errno);
		return rtrs_clt_chan_fail(chan, err, "server refused", rtrs_clt_refusal_text(err));
	}
	if (le16_to_cpu(step->type) != chan->expected)
		return rtrs_clt_bad_server(chan, "unexpected handshake message");
	return 0;
}

static int rtrs_clt_say_hello(struct rtrs_clt_chan *chan)
{
	struct rtrs_msg_hello *hello = &chan->hello;
	int err = rtrs_clt_alloc_ius(chan, sizeof(struct rtrs_msg_step));

	if (err)
		return err;
	hello->type = cpu_to_le16(RTRS_MSG_HELLO);
	hello->recon_cnt = cpu_to_le16(chan->recon_cnt);
	hello->features = cpu_to_le32(chan->terms.features);
	hello->path_uuid = chan->path->uuid;
	hello->sess_uuid = chan->sess->uuid;
	get_random_bytes(hello->nonce, sizeof(hello->nonce));
	strscpy_pad(hello->identity, chan->sess->identity, sizeof(hello->identity));
	strscpy_pad(hello->name, dev_name(&chan->sess->dev), sizeof(hello->name));
	rtrs_clt_expect(chan, rtrs_clt_authenticates(chan) ? RTRS_MSG_CHALLENGE : RTRS_MSG_ADMIT);
	return rtrs_clt_say(chan, hello, sizeof(*hello));
}

static int rtrs_clt_prove(struct rtrs_clt_chan *chan, const u8 *nonce)
{
	struct rtrs_msg_step proof = { .type = cpu_to_le16(RTRS_MSG_PROOF) };
	int err;

	err = rtrs_auth_derive(rtrs_clt_keyring, "rtrs", &chan->hello, nonce, &chan->key) ?:
	      rtrs_auth_tag(&chan->key, RTRS_TAG_PROOF, 0, proof.token, sizeof(proof.token));
	if (err == -ENOKEY)
		return rtrs_clt_chan_fail(chan, err, "no secret for this identity in the keyring",
					  NULL);
	if (err)
		return err;
	rtrs_clt_expect(chan, RTRS_MSG_ADMIT);
	return rtrs_clt_say(chan, &proof, sizeof(proof));
}

static int rtrs_clt_get_admitted(struct rtrs_clt_chan *chan)
{
	struct rtrs_msg_step step;
	int err;

	if (!rtrs_clt_extended(chan))
		return 0;
	if (!chan->expected)
		return rtrs_clt_say_hello(chan);
	err = rtrs_clt_hear(chan, &step);
	if (err)
		return err;
	if (chan->expected == RTRS_MSG_CHALLENGE)
		return rtrs_clt_prove(chan, step.token);

	if (rtrs_clt_authenticates(chan) &&
	    !rtrs_auth_verify(&chan->key, RTRS_TAG_ADMIT, 0, step.token, sizeof(step.token)))
		return rtrs_clt_impostor(chan);
	chan->path_id = le32_to_cpu(step.path_id);
	chan->server_id = le64_to_cpu(step.server_id);
	if (!chan->path_id || chan->path_id > RTRS_IMM_PAYLOAD_MASK || !chan->server_id)
		return rtrs_clt_bad_server(chan, "invalid admission");
	chan->expected = 0;
	return 0;
}

static int rtrs_clt_join_one(struct rtrs_clt_chan *chan, u16 cid)
{
	if (!chan->cons[cid])
		return rtrs_clt_con_resolve(chan, cid) ?: -EINPROGRESS;

	switch (rtrs_clt_con_stage(chan->cons[cid])) {
	case RTRS_CON_ROUTED:
		return rtrs_clt_ask(chan->cons[cid]);
	case RTRS_CON_ACCEPTED:
		return 0;
	default:
		return -EINPROGRESS;
	}
}

static int rtrs_clt_check_join(struct rtrs_clt_con *con)
{
	struct rtrs_clt_chan *chan = con->chan;

	if (!rtrs_version_ok(con->accept.magic, con->accept.version) || con->accept.errno)
		return rtrs_clt_bad_server(chan, "invalid accept");
	if (rtrs_clt_authenticates(chan) &&
	    !rtrs_auth_verify(&chan->key, RTRS_TAG_ACCEPT, con->base.cid, con->accept.join_tag,
			      sizeof(con->accept.join_tag)))
		return rtrs_clt_impostor(chan);
	return 0;
}

static int rtrs_clt_join(struct rtrs_clt_chan *chan)
{
	u32 nr_cons = chan->sess->nr_cons, cid;
	int err, result = 0;

	for (cid = 1; cid < nr_cons; cid++) {
		err = rtrs_clt_join_one(chan, cid);
		if (err && err != -EINPROGRESS)
			return err;
		result = result ?: err;
	}
	for (cid = 1; !result && cid < nr_cons; cid++)
		result = rtrs_clt_check_join(chan->cons[cid]);
	return result ?: rtrs_clt_alloc_slots(chan);
}

/* The server may speak on any connection once it has the message sent here. */
static int rtrs_clt_say_start(struct rtrs_clt_chan *chan)
{
	struct rtrs_msg_step start = { .type = cpu_to_le16(RTRS_MSG_START) };
	struct rtrs_msg_info_req info = { .type = cpu_to_le16(RTRS_MSG_INFO_REQ) };
	bool ext = rtrs_clt_extended(chan);
	int err = 0;
	u32 cid;

	if (!ext)
		err = rtrs_clt_alloc_ius(chan, sizeof(struct rtrs_msg_info_rsp) +
					 chan->terms.queue_depth * sizeof(struct rtrs_desc));
	if (err)
		return err;
	rtrs_clt_expect(chan, ext ? RTRS_MSG_READY : RTRS_MSG_INFO_RSP);
	for (cid = 0; !err && cid < chan->sess->nr_cons; cid++)
		err = rtrs_clt_start_receiving(chan->cons[cid]);
	if (err)
		return err;
	if (ext)
		return rtrs_clt_say(chan, &start, sizeof(start));
	strscpy(info.name, dev_name(&chan->sess->dev), sizeof(info.name));
	return rtrs_clt_say(chan, &info, sizeof(info));
}

/* The receive is complete and has no key, so the server cannot change it. */
static int rtrs_clt_hear_chunks(struct rtrs_clt_chan *chan)
{
	u32 chunk_size = chan->terms.max_io_size + chan->terms.max_hdr_size;
	const struct rtrs_msg_info_rsp *rsp = chan->in.buf;
	u32 len = rtrs_iu_received(&chan->in), offset = 0, i;
	const struct rtrs_desc *desc = rsp->descs;

	if (!len)
		return -EINPROGRESS;
	if (!rtrs_info_rsp_valid(rsp, len, chan->terms.queue_depth, chunk_size))
		return rtrs_clt_bad_server(chan, "invalid list of chunks");
	for (i = 0; i < chan->depth; i++, offset += chunk_size) {
		if (offset == le32_to_cpu(desc->len)) {
			desc++;
			offset = 0;
		}
		chan->slots[i].chunk_addr = le64_to_cpu(desc->addr) + offset;
		chan->slots[i].chunk_key = le32_to_cpu(desc->key);
	}
	return 0;
}

static int rtrs_clt_start(struct rtrs_clt_chan *chan)
{
	struct rtrs_msg_step ready;
	int err;

	if (!chan->expected)
		return rtrs_clt_register_slots(chan) ?: rtrs_clt_say_start(chan);
	err = rtrs_clt_extended(chan) ? rtrs_clt_hear(chan, &ready) : rtrs_clt_hear_chunks(chan);
	return err ?: rtrs_clt_path_publish(chan->path, true) ?: rtrs_clt_adopt(chan);
}

/* Returns 0 when the step is done, -EINPROGRESS, or another error if it failed. */
int rtrs_clt_step(struct rtrs_clt_chan *chan, enum rtrs_clt_state state)
{
	static int (*const steps[RTRS_CLT_NR_STATES])(struct rtrs_clt_chan *chan) = {
		[RTRS_CLT_RESOLVING] = rtrs_clt_resolve,
		[RTRS_CLT_CONNECTING] = rtrs_clt_connect,
		[RTRS_CLT_ADMITTING] = rtrs_clt_get_admitted,
		[RTRS_CLT_JOINING] = rtrs_clt_join,
		[RTRS_CLT_STARTING] = rtrs_clt_start,
	};

	return rtrs_should_fail(RTRS_FAULT_CONNECT) ? -EIO : steps[state](chan);
}
