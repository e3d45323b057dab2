// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The bodies of the server's tracepoints.
 */

#define CREATE_TRACE_POINTS
#include "rnbd_srv_trace.h"
