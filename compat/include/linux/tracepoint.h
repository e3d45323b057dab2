/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A tracepoint header includes this again after each stage of the tracing macros
 * has been defined, so it has no include guard.
 */
#include_next <linux/tracepoint.h>

/*
 * An older __assign_str() has to be told its source. Only __string() knows that,
 * and it expands just before the assignments, so it does the copying.
 */
#if defined(__assign_str) && !defined(HAVE_ASSIGN_STR_NO_SOURCE)
#undef __string
#define __string(item, src) \
	{ compat_trace_string(__entry, &__entry->__data_loc_##item, __data_offsets.item, src); }
#undef __assign_str
#define __assign_str(item)
#endif
