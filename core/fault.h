/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The places where the fault injection framework can make the transport fail.
 */
#ifndef RTRS_CORE_FAULT_H
#define RTRS_CORE_FAULT_H

#include <linux/types.h>

enum rtrs_fault {
	RTRS_FAULT_POST,
	RTRS_FAULT_COMPLETION,
	RTRS_FAULT_CONNECT,
	RTRS_FAULT_MAP,
	RTRS_NR_FAULTS,
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
void rtrs_fault_init(void);
void rtrs_fault_exit(void);
bool rtrs_should_fail(enum rtrs_fault fault);
#else
static inline void rtrs_fault_init(void) {}
static inline void rtrs_fault_exit(void) {}
static inline bool rtrs_should_fail(enum rtrs_fault fault)
{
	return false;
}
#endif

#endif /* RTRS_CORE_FAULT_H */
