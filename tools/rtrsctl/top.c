// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl top: rates per path, from the difference between two readings. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "address.h"
#include "command.h"
#include "state.h"

#define CLEAR_SCREEN	"\033[H\033[2J"
#define HEADINGS \
	"SIDE,SESSION,PATH,STATE,>READS/s,>WRITES/s,>READ/s,>WRITTEN/s,>LATENCY,>INFLIGHT"

/* Returns how much a counter has grown. One that went down has started again from 0. */
static int64_t growth(struct json_object *path, struct json_object *before, const char *key)
{
	int64_t now = json_number(path, key), then = json_number(before, key);

	return now >= then ? now - then : now;
}

static void set_rounded(struct json_object *row, const char *key, double value)
{
	json_object_object_add(row, key, json_object_new_int64(value + 0.5));
}

static void add_rates(struct json_object *row, struct json_object *path,
		      struct json_object *before, double seconds)
{
	static const char * const counters[] = { "reads", "writes", "read_bytes", "write_bytes" };
	int64_t completed = growth(path, before, "latency_count");

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		set_rounded(row, format("%s_per_second", counters[i]),
			    growth(path, before, counters[i]) / seconds);
	json_set_number(row, "inflight", json_text(path, "inflight"));
	if (completed)
		set_rounded(row, "latency_ns", growth(path, before, "latency_sum_ns") / completed);
	else
		json_set_number(row, "latency_ns", NULL);
}

static struct json_object *compare(struct json_object *state, struct json_object *earlier,
				   double seconds)
{
	struct json_object *sample = json_object_new_object(), *session, *path;
	struct json_object *rows = json_set_array(sample, "paths");

	set_rounded(sample, "interval_ms", seconds * 1000);
	json_for_each(session, state, "sessions") {
		struct json_object *before = state_same_session(earlier, session);

		json_for_each(path, session, "paths") {
			struct json_object *row = json_append_object(rows);
			const char *name = json_text(path, "name");

			json_set_text(row, "side", json_text(session, "side"));
			json_set_text(row, "session", json_text(session, "name"));
			json_set_text(row, "path", name);
			json_set_text(row, "state", json_text(path, "state"));
			add_rates(row, path, json_find(before, "paths", name) ?: path, seconds);
		}
	}
	return sample;
}

static void print_sample(struct json_object *sample)
{
	struct libscols_table *table;
	struct json_object *row;

	table = table_new(HEADINGS);
	json_for_each(row, sample, "paths") {
		int64_t latency = json_number(row, "latency_ns");

		table_add(table, NULL, (const char *[]){
			json_text(row, "side"), json_text(row, "session"),
			without_ip_prefixes(json_text(row, "path")), json_text(row, "state"),
			json_text(row, "reads_per_second"), json_text(row, "writes_per_second"),
			human_size(json_number(row, "read_bytes_per_second")),
			human_size(json_number(row, "write_bytes_per_second")),
			latency ? human_time(latency) : "-", json_text(row, "inflight") ?: "-" });
	}
	if (isatty(STDOUT_FILENO))
		fputs(CLEAR_SCREEN, stdout);
	if (scols_table_is_empty(table))
		puts("No paths.");
	table_print(table);
	json_object_put(sample);
}

static double parse_interval(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.1 && seconds <= 3600))
		die(BAD_INPUT, "--interval must be from 0.1 to 3600 seconds, not '%s'", text);
	return seconds;
}

enum status cmd_top(const struct args *args)
{
	double interval = parse_interval(option(args, OPT_INTERVAL) ?: "1"), then = seconds_now();
	struct state_filter filter = state_filter_from(args);
	struct json_object *earlier;
	long long count = count_option(args);

	earlier = state_read_existing(&filter);
	while (count-- && !fflush(stdout)) {
		struct json_object *state, *sample;
		double now;

		scratch_release();
		sleep_seconds(interval);
		now = seconds_now();
		state = state_read(&filter);
		sample = compare(state, earlier, now - then);
		if (option(args, OPT_JSON))
			json_print(sample, true);
		else
			print_sample(sample);
		json_object_put(earlier);
		earlier = state;
		then = now;
	}
	json_object_put(earlier);
	return OK;
}
