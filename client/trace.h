/* SPDX-License-Identifier: GPL-2.0-or-later */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rtrs_clt

#if !defined(RTRS_CLT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RTRS_CLT_TRACE_H

#include <linux/tracepoint.h>

#include "path-state.h"

struct rtrs_clt_link;
struct rtrs_clt_path;
struct rtrs_clt_settings;
struct rtrs_permit;

/* Longer session names are cut in the events of requests. */
#define RTRS_TRACE_NAME_SIZE	32

/* As in mainline, "sessname" holds the path's name. */
DECLARE_EVENT_CLASS(rtrs_clt_path,
		    TP_PROTO(const struct rtrs_clt_path *path),
		    TP_ARGS(path),
		    TP_STRUCT__entry(__field(int, state)
				     __field(int, reconnect_attempts)
				     __field(int, max_reconnect_attempts)
				     __field(int, fail_cnt)
				     __field(int, success_cnt)
				     __array(char, sessname, RTRS_PATH_NAME_SIZE)),
		    TP_fast_assign(__entry->state = path->state;
				   __entry->reconnect_attempts = path->retry.failures;
				   __entry->max_reconnect_attempts =
					path->parent->settings->max_reconnect_attempts;
				   __entry->fail_cnt = path->reconnects_failed;
				   __entry->success_cnt = path->reconnects_ok;
				   strscpy(__entry->sessname, path->base.name,
					   RTRS_PATH_NAME_SIZE);),
		    TP_printk("RTRS[%s] state=%d attempts=%d max_attempts=%d fail=%d success=%d",
			      __entry->sessname, __entry->state, __entry->reconnect_attempts,
			      __entry->max_reconnect_attempts, __entry->fail_cnt,
			      __entry->success_cnt));

DEFINE_EVENT(rtrs_clt_path, rtrs_clt_reconnect_work,
	     TP_PROTO(const struct rtrs_clt_path *path), TP_ARGS(path));

DEFINE_EVENT(rtrs_clt_path, rtrs_clt_close_conns,
	     TP_PROTO(const struct rtrs_clt_path *path), TP_ARGS(path));

DEFINE_EVENT(rtrs_clt_path, rtrs_rdma_error_recovery,
	     TP_PROTO(const struct rtrs_clt_path *path), TP_ARGS(path));

TRACE_EVENT(rtrs_clt_state,
	    TP_PROTO(const struct rtrs_clt_path *path, enum rtrs_clt_state next),
	    TP_ARGS(path, next),
	    TP_STRUCT__entry(__array(char, session, RTRS_NAME_MAX + 1)
			     __array(char, path, RTRS_PATH_NAME_SIZE)
			     __array(char, from, 16)
			     __array(char, to, 16)),
	    TP_fast_assign(strscpy(__entry->session, path->parent->settings->name,
				   RTRS_NAME_MAX + 1);
			   strscpy(__entry->path, path->base.name, RTRS_PATH_NAME_SIZE);
			   strscpy(__entry->from, rtrs_clt_state_name(path->state), 16);
			   strscpy(__entry->to, rtrs_clt_state_name(next), 16);),
	    TP_printk("session=%s path=%s %s -> %s", __entry->session, __entry->path,
		      __entry->from, __entry->to));

TRACE_EVENT(rtrs_clt_request,
	    TP_PROTO(const struct rtrs_clt_link *link, const struct rtrs_permit *permit),
	    TP_ARGS(link, permit),
	    TP_STRUCT__entry(__array(char, session, RTRS_TRACE_NAME_SIZE)
			     __array(char, path, RTRS_PATH_NAME_SIZE)
			     __field(u32, len)
			     __field(u16, slot)
			     __field(u16, cid)
			     __field(u8, dir)),
	    TP_fast_assign(strscpy(__entry->session, link->params.settings->name,
				   RTRS_TRACE_NAME_SIZE);
			   strscpy(__entry->path, link->params.path->name, RTRS_PATH_NAME_SIZE);
			   __entry->len = permit->len;
			   __entry->slot = permit->slot;
			   __entry->cid = permit->cid;
			   __entry->dir = permit->dir;),
	    TP_printk("session=%s path=%s cid=%u slot=%u %s len=%u", __entry->session,
		      __entry->path, __entry->cid, __entry->slot,
		      __entry->dir ? "write" : "read", __entry->len));

TRACE_EVENT(rtrs_clt_complete,
	    TP_PROTO(const struct rtrs_clt_settings *settings, const struct rtrs_permit *permit,
		     int err),
	    TP_ARGS(settings, permit, err),
	    TP_STRUCT__entry(__array(char, session, RTRS_TRACE_NAME_SIZE)
			     __field(int, err)
			     __field(u16, slot)
			     __field(bool, in_doubt)),
	    TP_fast_assign(strscpy(__entry->session, settings->name, RTRS_TRACE_NAME_SIZE);
			   __entry->err = err;
			   __entry->slot = permit->slot;
			   __entry->in_doubt = permit->in_doubt;),
	    TP_printk("session=%s slot=%u errno=%d in_doubt=%d", __entry->session,
		      __entry->slot, __entry->err, __entry->in_doubt));

#endif /* RTRS_CLT_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH client
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
