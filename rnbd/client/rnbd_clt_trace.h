/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The client's tracepoints. The block layer and the transport trace each request.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rnbd_clt

#if !defined(RNBD_CLT_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RNBD_CLT_TRACE_H

#include <linux/tracepoint.h>

#include "disk.h"

TRACE_EVENT(rnbd_clt_disk_state,
	    TP_PROTO(const struct rnbd_clt_disk *disk),
	    TP_ARGS(disk),
	    TP_STRUCT__entry(__field(int, index)
			     __field(u32, device_id)
			     __string(mapping, disk->link_name)
			     __string(state, rnbd_clt_disk_state_name(disk->state))),
	    TP_fast_assign(__entry->index = disk->index;
			   __entry->device_id = rnbd_clt_queue_device_id(&disk->queue);
			   __assign_str(mapping);
			   __assign_str(state);),
	    TP_printk("disk=rnbd%d mapping=%s device_id=%u state=%s", __entry->index,
		      __get_str(mapping), __entry->device_id, __get_str(state))
);

#endif /* RNBD_CLT_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH client
#define TRACE_INCLUDE_FILE rnbd_clt_trace
#include <trace/define_trace.h>
