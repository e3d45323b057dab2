// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The parser of what is written to map_device.
 */
#include <kunit/visibility.h>
#include <linux/export.h>

#include "map-options.h"

enum rnbd_map_option {
	RNBD_MAP_SESSNAME,
	RNBD_MAP_DEVICE_PATH,
	RNBD_MAP_PATH,
	RNBD_MAP_DEST_PORT,
	RNBD_MAP_ACCESS_MODE,
	RNBD_MAP_HOLD_TIME,
	RNBD_MAP_IO_TIMEOUT,
	RNBD_MAP_NR_POLL_QUEUES,
	RNBD_MAP_IDENTITY,
	RNBD_MAP_ALLOW_PARTIAL,
	RNBD_MAP_NR_IO_CONS,
	RNBD_MAP_TOS,
	RNBD_MAP_TAKE_OVER,
	RNBD_MAP_OPTIONS
};

/* Sets *@value and returns true only if @text is a number from @least to @most. */
static bool rnbd_parse_int(const char *text, unsigned int base, int least,
			   int most, int *value)
{
	int number;

	if (kstrtoint(text, base, &number) || number < least || number > most)
		return false;
	*value = number;
	return true;
}

bool rnbd_parse_hold_time(const char *text, int *seconds)
{
	return rnbd_parse_int(text, 10, RNBD_HOLD_FOREVER, RNBD_SECONDS_MAX, seconds);
}

bool rnbd_parse_seconds(const char *text, int *seconds)
{
	return rnbd_parse_int(text, 10, 0, RNBD_SECONDS_MAX, seconds);
}

/*
 * A dest_port applies to the paths that follow it. The first one also applies
 * to the paths before it.
 */
static bool rnbd_parse_dest_port(const char *text, struct rnbd_map_options *opts)
{
	unsigned int i;

	if (!rnbd_parse_int(text, 0, 0, 0xffff, &opts->dest_port))
		return false;
	for (i = 0; !opts->has_dest_port && i < opts->nr_paths; i++)
		opts->paths[i].port = opts->dest_port;
	opts->has_dest_port = true;
	return true;
}

/* Stores one option. Returns false if @value breaks that option's rule. */
static bool rnbd_set_map_option(struct rnbd_map_options *opts, enum rnbd_map_option option,
				const char *value, int nr_cpus)
{
	switch (option) {
	case RNBD_MAP_SESSNAME:
		opts->sessname = value;
		return rnbd_name_is_valid(value) && !strpbrk(value, "/.");
	case RNBD_MAP_DEVICE_PATH:
		opts->device_path = value;
		return rnbd_name_is_valid(value);
	case RNBD_MAP_PATH:
		if (opts->nr_paths == RNBD_MAP_PATHS_MAX)
			return false;
		opts->paths[opts->nr_paths].text = value;
		opts->paths[opts->nr_paths++].port = opts->dest_port;
		return true;
	case RNBD_MAP_DEST_PORT:
		return rnbd_parse_dest_port(value, opts);
	case RNBD_MAP_ACCESS_MODE:
		opts->access_mode = rnbd_parse_access_mode(value);
		return opts->access_mode >= 0;
	case RNBD_MAP_HOLD_TIME:
		return rnbd_parse_hold_time(value, &opts->hold_time);
	case RNBD_MAP_IO_TIMEOUT:
		return rnbd_parse_seconds(value, &opts->io_timeout);
	case RNBD_MAP_NR_POLL_QUEUES:
		return rnbd_parse_int(value, 10, -1, nr_cpus, &opts->nr_poll_queues);
	case RNBD_MAP_IDENTITY:
		opts->identity = value;
		return strlen(value) <= RTRS_IDENTITY_MAX;
	case RNBD_MAP_ALLOW_PARTIAL:
		return rnbd_parse_int(value, 10, 0, 1, &opts->allow_partial);
	case RNBD_MAP_NR_IO_CONS:
		return rnbd_parse_int(value, 10, 0, 0xffff, &opts->nr_io_cons);
	case RNBD_MAP_TAKE_OVER:
		return rnbd_parse_int(value, 10, 0, 1, &opts->take_over);
	default:
		return rnbd_parse_int(value, 0, 0, 0xff, &opts->tos);
	}
}

/*
 * Parses @text in place, and leaves the addresses as text for
 * rtrs_addr_to_sockaddr(). Returns 0, or fills in @error and returns -ENOMEM
 * for too many paths and -EINVAL for any other mistake.
 */
int rnbd_parse_map_options(char *text, const struct rnbd_map_defaults *defaults,
			   struct rnbd_map_options *opts,
			   struct rnbd_option_error *error)
{
	static const char *const names[RNBD_MAP_OPTIONS] = {
		"sessname", "device_path", "path", "dest_port", "access_mode", "hold_time",
		"io_timeout", "nr_poll_queues", "identity", "allow_partial", "nr_io_cons", "tos",
		"take_over",
	};
	static const char *const rules[RNBD_MAP_OPTIONS] = {
		[RNBD_MAP_SESSNAME] = "must have 1 to 254 characters, without '/' or '.'",
		[RNBD_MAP_DEVICE_PATH] = "must have 1 to 254 characters, without \"..\"",
		[RNBD_MAP_PATH] = "is given more than 6 times; add_path adds more",
		[RNBD_MAP_DEST_PORT] = "must be from 0 to 65535",
		[RNBD_MAP_ACCESS_MODE] = RNBD_BAD_ACCESS_MODE,
		[RNBD_MAP_HOLD_TIME] = RNBD_BAD_HOLD_TIME,
		[RNBD_MAP_IO_TIMEOUT] = RNBD_BAD_IO_TIMEOUT,
		[RNBD_MAP_NR_POLL_QUEUES] = "must be from -1 to the number of possible CPUs",
		[RNBD_MAP_IDENTITY] = "has more than 63 characters",
		[RNBD_MAP_ALLOW_PARTIAL] = RNBD_BAD_FLAG,
		[RNBD_MAP_NR_IO_CONS] = "must be from 0 to 65535",
		[RNBD_MAP_TOS] = "must be from 0 to 255",
		[RNBD_MAP_TAKE_OVER] = RNBD_BAD_FLAG,
	};
	char *word, *value;
	int option;

	*opts = (struct rnbd_map_options){
		.device_path = defaults->device_path,
		.dest_port = RNBD_DEFAULT_PORT,
		.access_mode = RNBD_ACCESS_RW,
		.hold_time = defaults->hold_time,
		.io_timeout = defaults->io_timeout,
	};
	while ((word = rnbd_next_word(&text))) {
		option = rnbd_split_option(word, names, RNBD_MAP_OPTIONS, &value, error);
		if (option < 0)
			return option;
		if (!rnbd_set_map_option(opts, option, value, defaults->nr_cpus)) {
			rnbd_option_fail(error, names[option], rules[option]);
			return option == RNBD_MAP_PATH ? -ENOMEM : -EINVAL;
		}
	}
	if (!opts->sessname)
		return rnbd_option_fail(error, names[RNBD_MAP_SESSNAME], "is required");
	if (!opts->device_path)
		return rnbd_option_fail(error, names[RNBD_MAP_DEVICE_PATH], "is required");
	if (opts->take_over && opts->access_mode == RNBD_ACCESS_RO)
		return rnbd_option_fail(error, names[RNBD_MAP_TAKE_OVER], "is only for a writer");
	if (opts->nr_poll_queues < 0)
		opts->nr_poll_queues = defaults->nr_cpus;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_parse_map_options);
