// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl top: rates per path and per disk, from the difference between two readings. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "address.h"
#include "command.h"
#include "state.h"

#define CLEAR_SCREEN	"\033[H\033[2J"
#define RATES		">READS/s,>WRITES/s,>READ/s,>WRITTEN/s,>LATENCY,>INFLIGHT"

/* Returns how much a counter has grown. One that went down has started again from 0. */
static int64_t growth(struct json_object *member, struct json_object *before, const char *key)
{
	int64_t now = json_number(member, key), then = json_number(before, key);

	return now >= then ? now - then : now;
}

static void set_rounded(struct json_object *row, const char *key, double value)
{
	json_object_object_add(row, key, json_object_new_int64(value + 0.5));
}

static void add_rates(struct json_object *row, struct json_object *member,
		      struct json_object *before, double seconds)
{
	static const char * const counters[] = { "reads", "writes", "read_bytes", "write_bytes" };
	int64_t completed = growth(member, before, "latency_count");

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		set_rounded(row, format("%s_per_second", counters[i]),
			    growth(member, before, counters[i]) / seconds);
	json_set_number(row, "inflight", json_text(member, "inflight"));
	if (completed)
		set_rounded(row, "latency_ns",
			    growth(member, before, "latency_sum_ns") / completed);
	else
		json_set_number(row, "latency_ns", NULL);
}

static const char *key_of(struct json_object *session, struct json_object *member)
{
	return format("%s/%s/%s", json_text(session, "side"), json_text(session, "name"),
		      json_text(member, "name"));
}

/* Returns an object that has the paths and disks of a reading by key_of(). */
static struct json_object *members_by_key(struct json_object *state)
{
	struct json_object *members = json_object_new_object(), *session, *member;

	json_for_each(session, state, "sessions") {
		json_for_each(member, session, "paths")
			json_object_object_add(members, key_of(session, member),
					       json_object_get(member));
		json_for_each(member, session, "disks")
			json_object_object_add(members, key_of(session, member),
					       json_object_get(member));
	}
	return members;
}

struct comparison {
	struct json_object *earlier;	/* from members_by_key() */
	double seconds;
};

/* Adds a row for a path or a disk, whose name goes by @kind. */
static struct json_object *add_row(struct json_object *rows, struct json_object *session,
				   const char *kind, struct json_object *member,
				   const struct comparison *comparison)
{
	struct json_object *row = json_append_object(rows), *before;

	before = json_object_object_get(comparison->earlier, key_of(session, member));
	json_set_text(row, "side", json_text(session, "side"));
	json_set_text(row, "session", json_text(session, "name"));
	json_set_text(row, kind, json_text(member, "name"));
	json_set_text(row, "state", json_text(member, "state"));
	add_rates(row, member, before ?: member, comparison->seconds);
	return row;
}

static struct json_object *compare(struct json_object *state, struct json_object *earlier,
				   double seconds)
{
	const struct comparison comparison = { members_by_key(earlier), seconds };
	struct json_object *sample = json_object_new_object(), *session, *member, *row;
	struct json_object *paths = json_set_array(sample, "paths");
	struct json_object *disks = json_set_array(sample, "disks");

	set_rounded(sample, "interval_ms", seconds * 1000);
	json_for_each(session, state, "sessions") {
		json_for_each(member, session, "paths")
			add_row(paths, session, "path", member, &comparison);
		json_for_each(member, session, "disks") {
			row = add_row(disks, session, "disk", member, &comparison);
			json_set_text(row, "export", json_text(member, "export"));
			json_set_text(row, "identity", json_text(session, "identity"));
			json_set_number(row, "errors", json_text(member, "errors"));
			json_set_number(row, "oldest_request_ms",
					json_text(member, "oldest_request_ms"));
		}
	}
	json_object_put(comparison.earlier);
	return sample;
}

static const char *time_or_dash(double ns)
{
	return ns ? human_time(ns) : "-";
}

static void add_cells(struct list *cells, struct json_object *row, const char *keys)
{
	struct list names = split(keys, " ");
	const char *name;

	list_for_each(name, &names)
		list_add(cells, json_text(row, name) ?: "-");
}

static void add_rate_cells(struct list *cells, struct json_object *row)
{
	add_cells(cells, row, "reads_per_second writes_per_second");
	list_add(cells, human_size(json_number(row, "read_bytes_per_second")));
	list_add(cells, human_size(json_number(row, "write_bytes_per_second")));
	list_add(cells, time_or_dash(json_number(row, "latency_ns")));
	add_cells(cells, row, "inflight");
}

static void print_paths(struct json_object *sample)
{
	struct libscols_table *table = table_new("SIDE,SESSION,PATH,STATE," RATES);
	struct json_object *row;

	json_for_each(row, sample, "paths") {
		struct list cells = {};

		add_cells(&cells, row, "side session");
		list_add(&cells, without_ip_prefixes(json_text(row, "path")));
		add_cells(&cells, row, "state");
		add_rate_cells(&cells, row);
		table_add(table, NULL, (const char **)cells.items);
	}
	if (scols_table_is_empty(table))
		puts("No paths.");
	table_print(table);
}

static void print_disks(struct json_object *sample)
{
	struct libscols_table *table;
	struct json_object *row;

	table = table_new("SIDE,SESSION,IDENTITY,DISK,EXPORT," RATES ",>OLDEST,>ERRORS");
	json_for_each(row, sample, "disks") {
		struct list cells = {};

		add_cells(&cells, row, "side session identity disk export");
		add_rate_cells(&cells, row);
		list_add(&cells, time_or_dash(1e6 * json_number(row, "oldest_request_ms")));
		add_cells(&cells, row, "errors");
		table_add(table, NULL, (const char **)cells.items);
	}
	if (!scols_table_is_empty(table))
		putchar('\n');
	table_print(table);
}

static void print_sample(struct json_object *sample)
{
	if (isatty(STDOUT_FILENO))
		fputs(CLEAR_SCREEN, stdout);
	print_paths(sample);
	print_disks(sample);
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
