// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The client's tracepoints are defined here, where every structure that they read is known.
 */
#include "link.h"
#include "path.h"
#include "permits.h"
#include "settings.h"

#define CREATE_TRACE_POINTS
#include "trace.h"
