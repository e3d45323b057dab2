/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_PATHS_H
#define RNBD_CLT_PATHS_H

#include <linux/socket.h>

#include "map-options.h"

/* The paths of a new session, and the storage for the two ends of each. */
struct rnbd_clt_paths {
	struct rtrs_addr addrs[RNBD_MAP_PATHS_MAX];
	struct sockaddr_storage ends[RNBD_MAP_PATHS_MAX][2];
};

struct rnbd_clt_paths *rnbd_clt_parse_paths(const char *file, const struct rnbd_map_options *opts);

#endif /* RNBD_CLT_PATHS_H */
