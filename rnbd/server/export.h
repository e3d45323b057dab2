/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The table of exports, which decides who may open what.
 */
#ifndef RNBD_SERVER_EXPORT_H
#define RNBD_SERVER_EXPORT_H

#include <linux/limits.h>

#include "export-options.h"
#include "sharing.h"

struct cgroup;
struct kobject;

/**
 * struct rnbd_srv_grant - what a name leads to, for a client that may open it
 * @exported: it comes from an export, and not from dev_search_path
 * @rights: what it allows beyond a single writer
 * @cgroup: what its IO is charged to, or NULL; valid until rnbd_srv_mutex is dropped
 * @id: the export's id option, or empty if it has none of its own
 * @path: the block device's file
 */
struct rnbd_srv_grant {
	bool exported;
	struct rnbd_srv_rights rights;
	struct cgroup *cgroup;
	char id[RNBD_EXPORT_ID_MAX + 1];
	char path[PATH_MAX];
};

/**
 * struct rnbd_srv_offer - an export as a client may see it, until rnbd_srv_mutex is dropped
 * @name: its name
 * @path: the block device's file
 * @id: its id option, or empty if it has none of its own
 * @mode: the most that it allows
 */
struct rnbd_srv_offer {
	const char *name;
	const char *path;
	const char *id;
	enum rnbd_access_mode mode;
};

enum rnbd_srv_export_edit {
	RNBD_SRV_EXPORT_ADD,
	RNBD_SRV_EXPORT_CHANGE,
	RNBD_SRV_EXPORT_REMOVE,
};

int rnbd_srv_export_authorize(const struct rnbd_srv_ask *ask, const char *sess_name,
			      struct rnbd_srv_grant *grant);
bool rnbd_srv_export_find_offer(const char *name, const struct rnbd_requester *who,
				struct rnbd_srv_offer *offer);
unsigned int rnbd_srv_exports_list(const struct rnbd_requester *who, u32 *from,
				   struct rnbd_srv_offer *offers, unsigned int max);
int rnbd_srv_exports_edit(const char *file, enum rnbd_srv_export_edit edit,
			  const struct rnbd_export_options *given);
bool rnbd_srv_exports_are_required(void);
void rnbd_srv_exports_require(void);
int rnbd_srv_exports_init(struct kobject *parent);
void rnbd_srv_exports_exit(void);

#endif /* RNBD_SERVER_EXPORT_H */
