/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The server's tracepoints, under the names that tools know from mainline.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rnbd_srv

#if !defined(RNBD_SRV_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RNBD_SRV_TRACE_H

#include <linux/tracepoint.h>

#include "request.h"
#include "session.h"
#include "wire.h"

DECLARE_EVENT_CLASS(rnbd_srv_session,
		    TP_PROTO(struct rnbd_srv_sess *sess),
		    TP_ARGS(sess),
		    TP_STRUCT__entry(__field(int, qdepth)
				     __string(sessname, sess->name)),
		    TP_fast_assign(__entry->qdepth = rtrs_srv_get_queue_depth(sess->rtrs);
				   __assign_str(sessname);),
		    TP_printk("sessname=%s qdepth=%d", __get_str(sessname), __entry->qdepth)
);

DEFINE_EVENT(rnbd_srv_session, create_sess,
	     TP_PROTO(struct rnbd_srv_sess *sess), TP_ARGS(sess));

DEFINE_EVENT(rnbd_srv_session, destroy_sess,
	     TP_PROTO(struct rnbd_srv_sess *sess), TP_ARGS(sess));

TRACE_EVENT(process_rdma,
	    TP_PROTO(struct rnbd_srv_sess *sess, const struct rnbd_srv_request *req,
		     const struct rnbd_io_desc *io),
	    TP_ARGS(sess, req, io),
	    TP_STRUCT__entry(__string(sessname, sess->name)
			     __field(u8, dir)
			     __field(u8, ver)
			     __field(u16, ioprio)
			     __field(u32, device_id)
			     __field(u64, sector)
			     __field(u32, flags)
			     __field(u32, bi_size)
			     __field(u32, datalen)
			     __field(u32, usrlen)),
	    TP_fast_assign(__assign_str(sessname);
			   __entry->dir = req->op->dir;
			   __entry->ver = sess->version;
			   __entry->ioprio = io->prio;
			   __entry->device_id = io->device_id;
			   __entry->sector = io->sector;
			   __entry->flags = io->op | io->flags;
			   __entry->bi_size = io->bytes;
			   __entry->datalen = req->datalen;
			   __entry->usrlen = req->msglen;),
	    TP_printk("sessname=%s dir=%u ver=%u device_id=%u sector=%llu flags=%#x bi_size=%u ioprio=%u datalen=%u usrlen=%u",
		      __get_str(sessname), __entry->dir, __entry->ver, __entry->device_id,
		      __entry->sector, __entry->flags, __entry->bi_size, __entry->ioprio,
		      __entry->datalen, __entry->usrlen)
);

TRACE_EVENT(process_msg_sess_info,
	    TP_PROTO(struct rnbd_srv_sess *sess, const struct rnbd_msg_sess_info *msg),
	    TP_ARGS(sess, msg),
	    TP_STRUCT__entry(__field(u8, proto_ver)
			     __field(u8, clt_ver)
			     __field(u8, srv_ver)
			     __string(sessname, sess->name)),
	    TP_fast_assign(__entry->proto_ver = sess->version;
			   __entry->clt_ver = msg->ver;
			   __entry->srv_ver = RNBD_PROTO_VER;
			   __assign_str(sessname);),
	    TP_printk("sessname=%s proto_ver=%u clt_ver=%u srv_ver=%u", __get_str(sessname),
		      __entry->proto_ver, __entry->clt_ver, __entry->srv_ver)
);

TRACE_EVENT(process_msg_open,
	    TP_PROTO(struct rnbd_srv_sess *sess, const struct rnbd_msg_open *msg),
	    TP_ARGS(sess, msg),
	    TP_STRUCT__entry(__field(u8, access_mode)
			     __string(sessname, sess->name)
			     __string(dev_name, msg->dev_name)),
	    TP_fast_assign(__entry->access_mode = msg->access_mode;
			   __assign_str(sessname);
			   __assign_str(dev_name);),
	    TP_printk("sessname=%s dev_name=%s access_mode=%u", __get_str(sessname),
		      __get_str(dev_name), __entry->access_mode)
);

TRACE_EVENT(process_msg_close,
	    TP_PROTO(struct rnbd_srv_sess *sess, u32 device_id),
	    TP_ARGS(sess, device_id),
	    TP_STRUCT__entry(__field(u32, device_id)
			     __string(sessname, sess->name)),
	    TP_fast_assign(__entry->device_id = device_id;
			   __assign_str(sessname);),
	    TP_printk("sessname=%s device_id=%u", __get_str(sessname), __entry->device_id)
);

#endif /* RNBD_SRV_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH server
#define TRACE_INCLUDE_FILE rnbd_srv_trace
#include <trace/define_trace.h>
