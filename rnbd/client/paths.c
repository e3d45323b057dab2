// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The addresses among the options of a new session, which map-options.c leaves as text.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>

#include "paths.h"

/* Returns paths for kfree(), or an error pointer. A mistake is logged under the name of @file. */
struct rnbd_clt_paths *rnbd_clt_parse_paths(const char *file, const struct rnbd_map_options *opts)
{
	struct rnbd_clt_paths *paths = kzalloc_obj(*paths);
	int i, err;

	if (!paths)
		return ERR_PTR(-ENOMEM);
	for (i = 0; i < opts->nr_paths; i++) {
		const char *text = opts->paths[i].text;

		paths->addrs[i] = (struct rtrs_addr){ &paths->ends[i][0], &paths->ends[i][1] };
		err = rtrs_addr_to_sockaddr(text, strlen(text), opts->paths[i].port,
					    &paths->addrs[i]);
		if (err) {
			pr_err("%s: path %.160s is not [<source>@]<destination>, each an address after ip: or gid:\n",
			       file, text);
			kfree(paths);
			return ERR_PTR(err);
		}
	}
	return paths;
}
