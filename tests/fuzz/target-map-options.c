// SPDX-License-Identifier: GPL-2.0-or-later
/* The options of map_device come out within their limits, however they are spaced. */
#include "fuzz.h"
#include "rnbd/client/map-options.c"

static const struct rnbd_map_defaults defaults = { .hold_time = 60, .nr_cpus = 4 };

static bool within(int value, int least, int most)
{
	return value >= least && value <= most;
}

static void check_options(const struct rnbd_map_options *opts)
{
	assert(rnbd_name_is_valid(opts->sessname) && !strpbrk(opts->sessname, "/."));
	assert(rnbd_name_is_valid(opts->device_path));
	assert(strlen(opts->identity ?: "") <= RTRS_IDENTITY_MAX);
	assert(within(opts->nr_paths, 0, RNBD_MAP_PATHS_MAX));
	for (unsigned int i = 0; i < opts->nr_paths; i++)
		assert(*opts->paths[i].text && !rnbd_has_control_char(opts->paths[i].text));
	assert(within(opts->access_mode, RNBD_ACCESS_RO, RNBD_ACCESS_MIGRATION));
	assert(within(opts->hold_time, -1, RNBD_SECONDS_MAX));
	assert(within(opts->io_timeout, 0, RNBD_SECONDS_MAX));
	assert(within(opts->nr_poll_queues, 0, defaults.nr_cpus));
	assert(within(opts->dest_port, 0, 0xffff) && within(opts->tos, 0, 0xff));
}

static int parse(char *text)
{
	struct rnbd_option_error error;
	struct rnbd_map_options opts;
	int err = rnbd_parse_map_options(text, &defaults, &opts, &error);

	if (err)
		assert(*error.why && !rnbd_has_control_char(error.option));
	else
		check_options(&opts);
	free(text);
	return err;
}

void fuzz(struct input *in)
{
	char *respaced = take_text(in);

	for (char *space = respaced; (space = strchr(space, ' '));)
		*space = "\t\r\n"[(space - respaced) % 3];
	assert(parse(take_text(in)) == parse(respaced));
}
