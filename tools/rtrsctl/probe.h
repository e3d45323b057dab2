/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A short session over one path, which asks what the server offers. */
#ifndef RTRSCTL_PROBE_H
#define RTRSCTL_PROBE_H

#include <stdio.h>

#include "address.h"
#include "explain.h"
#include "spec.h"

/* The names of these sessions start so. */
#define PROBE_PREFIX	"probe-"

/* @size is in bytes, and means nothing unless @state is "free" or "taken". */
struct offer {
	const char *state, *access, *size, *name;
};

struct probe {
	struct attempt attempt;
	struct list routes;
	FILE *stream;
	/* probe_read() sets the rest. */
	const char *server_id;
	bool server_is_open;
	struct list addresses, offers;
};

bool probes_possible(void);
int probe_connect(struct probe *probe, const struct session_spec *session,
		  const struct route *route, const char *export);
int probe_read(struct probe *probe);
void probe_close(struct probe *probe);

#endif
