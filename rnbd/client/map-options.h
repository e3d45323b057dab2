/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The options of map_device. Their parser keeps no state, so that it can be
 * fuzzed in user space.
 */
#ifndef RNBD_CLIENT_MAP_OPTIONS_H
#define RNBD_CLIENT_MAP_OPTIONS_H

#include "options.h"
#include "rtrs.h"

#define RNBD_MAP_PATHS_MAX	6
#define RNBD_SECONDS_MAX	604800
#define RNBD_HOLD_FOREVER	(-1)
#define RNBD_BAD_HOLD_TIME	"must be from -1 to 604800 seconds"
#define RNBD_BAD_IO_TIMEOUT	"must be from 0 to 604800 seconds"

/* The parsed options. The strings point into the text that was parsed. */
struct rnbd_map_options {
	const char *sessname;
	const char *device_path;
	const char *identity;
	struct {
		const char *text;
		u16 port;
	} paths[RNBD_MAP_PATHS_MAX];
	unsigned int nr_paths;
	bool has_dest_port;
	int dest_port;
	int access_mode;
	int hold_time;
	int io_timeout;
	int nr_poll_queues;
	int allow_partial;
	int nr_io_cons;
	int tos;
	int take_over;
};

/*
 * The values for options that are left out. nr_poll_queues=-1 means @nr_cpus. Without a
 * @device_path here, that option is required.
 */
struct rnbd_map_defaults {
	int hold_time;
	int io_timeout;
	int nr_cpus;
	const char *device_path;
};

bool rnbd_parse_hold_time(const char *text, int *seconds);
bool rnbd_parse_seconds(const char *text, int *seconds);
int rnbd_parse_map_options(char *text, const struct rnbd_map_defaults *defaults,
			   struct rnbd_map_options *opts,
			   struct rnbd_option_error *error);

#endif /* RNBD_CLIENT_MAP_OPTIONS_H */
