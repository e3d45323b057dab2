/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_RESUME_H
#define RNBD_CLT_RESUME_H

#include "wire.h"

/**
 * struct rnbd_resume_terms - what the client has relied on so far
 * @info: the server's last description of the disk
 * @sectors_in_use: how much of the disk the client can have addressed
 * @unflushed: writes were acknowledged that no flush has covered
 * @force: the operator accepts whatever the block layer can
 */
struct rnbd_resume_terms {
	const struct rnbd_disk_info *info;
	u64 sectors_in_use;
	bool unflushed;
	bool force;
};

int rnbd_check_resume(const struct rnbd_resume_terms *terms, const struct rnbd_disk_info *new,
		      const char **why);

#endif /* RNBD_CLT_RESUME_H */
