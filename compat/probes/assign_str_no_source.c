// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.10 __assign_str() finds its source by itself. */
#include <linux/stringify.h>
#include <trace/stages/stage6_event_callback.h>

/* The preprocessor refuses this if the macro needs a second argument. */
const char probe[] = __stringify(__assign_str(text));
