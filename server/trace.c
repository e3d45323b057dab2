// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Instantiates the server's tracepoints.
 */
#define CREATE_TRACE_POINTS
#include "trace.h"
