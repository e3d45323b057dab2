/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding what a server offers, and all the paths to it. */
#ifndef RTRSCTL_DISCOVER_H
#define RTRSCTL_DISCOVER_H

#include "spec.h"

enum status discover_routes(const struct session_spec *session, const char *export,
			    struct list *routes);

#endif
