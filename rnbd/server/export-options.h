/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The options of an export, and which clients they allow. Their parser keeps no
 * state, so that it can be fuzzed in user space.
 */
#ifndef RNBD_SERVER_EXPORT_OPTIONS_H
#define RNBD_SERVER_EXPORT_OPTIONS_H

#include "options.h"
#include "rtrs.h"

#define RNBD_EXPORT_PATH_MAX	1023
#define RNBD_EXPORT_ID_MAX	128
#define RNBD_EXPORT_ALLOW_MAX	64
#define RNBD_NO_CGROUP		"/"

#define RNBD_BAD_EXPORT_NAME \
	"must have 1 to 254 characters, without '!' or \"..\", and not be \".\""
#define RNBD_BAD_ALLOW \
	"must be none, or a list of up to 64 of: any,id:<name>,ip:<addr>[/<bits>],gid:<gid>[/<bits>]"

enum rnbd_export_option {
	RNBD_EXPORT_NAME,
	RNBD_EXPORT_DEVICE,
	RNBD_EXPORT_ALLOW,
	RNBD_EXPORT_ACCESS_MODE,
	RNBD_EXPORT_ID,
	RNBD_EXPORT_ALLOW_TAKE_OVER,
	RNBD_EXPORT_CGROUP,
	RNBD_EXPORT_OPTIONS
};

/* Each option's text, or NULL if it was not given. "id=none" leaves "". */
struct rnbd_export_options {
	const char *value[RNBD_EXPORT_OPTIONS];
};

/* The leading @bits of an address. */
struct rnbd_prefix {
	enum rnbd_addr_kind kind;
	unsigned int bits;
	u8 bytes[16];
};

/* The client that asks for an export. @identity is NULL unless it authenticated. */
struct rnbd_requester {
	const char *identity;
	struct rnbd_prefix addr;
};

void rnbd_prefix_unmap_ipv4(struct rnbd_prefix *prefix);
int rnbd_match_allow(const char *list,
		     const struct rnbd_requester *who);
int rnbd_parse_export_options(char *text, bool is_new,
			      struct rnbd_export_options *opts,
			      struct rnbd_option_error *error);
int rnbd_parse_evict_options(char *text, const char **name, const char **sess_name,
			     struct rnbd_option_error *error);

#endif /* RNBD_SERVER_EXPORT_OPTIONS_H */
