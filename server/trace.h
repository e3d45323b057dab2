/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The server's tracepoints.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rtrs_srv

#if !defined(RTRS_SRV_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RTRS_SRV_TRACE_H

#include <linux/tracepoint.h>

#include "link.h"
#include "params.h"
#include "request.h"

#define RTRS_SRV_STATE_NAME_SIZE	12

/* A link changes its state. Users know a link by the name of its path. */
TRACE_EVENT(rtrs_srv_path_state,
	    TP_PROTO(const struct rtrs_srv_link *link, enum rtrs_srv_state next),
	    TP_ARGS(link, next),
	    TP_STRUCT__entry(__array(char, path, RTRS_PATH_NAME_SIZE)
			     __array(char, from, RTRS_SRV_STATE_NAME_SIZE)
			     __array(char, to, RTRS_SRV_STATE_NAME_SIZE)
			     __field(u32, id)
			     __field(int, err)),
	    TP_fast_assign(strscpy(__entry->path, link->path.base.name, RTRS_PATH_NAME_SIZE);
			   strscpy(__entry->from, rtrs_srv_state_name(link->worker.state),
				   RTRS_SRV_STATE_NAME_SIZE);
			   strscpy(__entry->to, rtrs_srv_state_name(next),
				   RTRS_SRV_STATE_NAME_SIZE);
			   __entry->id = link->id;
			   __entry->err = link->events.reason.err;),
	    TP_printk("path=%s id=%u %s -> %s err=%d", __entry->path, __entry->id,
		      __entry->from, __entry->to, __entry->err)
);

DECLARE_EVENT_CLASS(rtrs_srv_req_class,
		    TP_PROTO(const struct rtrs_srv_req *req),
		    TP_ARGS(req),
		    TP_STRUCT__entry(__field(u32, id)
				     __field(u32, len)
				     __field(u16, cid)
				     __field(u16, slot)
				     __field(int, errno)
				     __field(bool, write)),
		    TP_fast_assign(__entry->id = req->con->link->id;
				   __entry->len = req->msg.len;
				   __entry->cid = req->con->base.cid;
				   __entry->slot = req->msg.slot;
				   __entry->errno = req->errno;
				   __entry->write = req->msg.write;),
		    TP_printk("id=%u cid=%u slot=%u %s len=%u errno=%d", __entry->id,
			      __entry->cid, __entry->slot, __entry->write ? "write" : "read",
			      __entry->len, __entry->errno)
);

DEFINE_EVENT(rtrs_srv_req_class, rtrs_srv_request,
	     TP_PROTO(const struct rtrs_srv_req *req),
	     TP_ARGS(req)
);

DEFINE_EVENT(rtrs_srv_req_class, rtrs_srv_reply,
	     TP_PROTO(const struct rtrs_srv_req *req),
	     TP_ARGS(req)
);

/* A reply without data, with the name and the fields that mainline gives it. */
TRACE_EVENT(send_io_resp_imm,
	    TP_PROTO(const struct rtrs_srv_req *req),
	    TP_ARGS(req),
	    TP_STRUCT__entry(__field(u8, dir)
			     __field(bool, need_inval)
			     __field(bool, always_invalidate)
			     __field(u32, msg_id)
			     __field(u32, wr_cnt)
			     __field(u32, signal_interval)
			     __field(int, state)
			     __field(int, errno)
			     __array(char, sessname, RTRS_PATH_NAME_SIZE)),
	    TP_fast_assign(__entry->dir = req->op.dir;
			   __entry->need_inval = req->msg.invalidate;
			   __entry->always_invalidate = rtrs_srv_params.always_invalidate;
			   __entry->msg_id = req->msg.slot;
			   __entry->wr_cnt = req->con->base.sq_queued;
			   __entry->signal_interval = rtrs_signal_interval(&req->con->base.size);
			   __entry->state = req->con->link->worker.state;
			   __entry->errno = req->errno;
			   strscpy(__entry->sessname, req->con->link->path.base.name,
				   RTRS_PATH_NAME_SIZE);),
	    TP_printk("path=%s state=%d %s slot=%u errno=%d inval=%d,%d sends=%u interval=%u",
		      __entry->sessname, __entry->state, __entry->dir ? "write" : "read",
		      __entry->msg_id, __entry->errno, __entry->need_inval,
		      __entry->always_invalidate, __entry->wr_cnt, __entry->signal_interval)
);

#endif /* RTRS_SRV_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH server
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
