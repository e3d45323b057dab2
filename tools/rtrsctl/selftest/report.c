// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The self-test's report as text, which has all that its JSON has. A part of it comes from
 * the peer, so nothing is assumed about its shape, and even its keys are made printable.
 */
#include <stdio.h>

#include "report.h"

#define INDENT	2

static void print_members(struct json_object *object, int indent, const struct list *omitted);

static bool is_empty(struct json_object *value)
{
	if (json_object_is_type(value, json_type_array))
		return !json_object_array_length(value);
	if (json_object_is_type(value, json_type_object))
		return !json_object_object_length(value);
	return !value;
}

static const char *shown(struct json_object *value)
{
	return printable(json_object_get_string(value) ?: "");
}

/* An element that is an object is headed by its name. */
static void print_elements(struct json_object *array, int indent)
{
	struct list heading = split("name", " ");

	for (size_t i = 0; i < json_object_array_length(array); i++) {
		struct json_object *element = json_at(array, i);

		if (!json_object_is_type(element, json_type_object)) {
			printf("%*s%s\n", indent, "", shown(element));
			continue;
		}
		printf("%*s%s:\n", indent, "", shown(json_object_object_get(element, "name")));
		print_members(element, indent + INDENT, &heading);
	}
}

static void print_member(const char *key, struct json_object *value, int indent)
{
	printf("%*s%s:", indent, "", printable(key));
	if (json_object_is_type(value, json_type_object)) {
		putchar('\n');
		print_members(value, indent + INDENT, &(struct list){});
	} else if (json_object_is_type(value, json_type_array)) {
		putchar('\n');
		print_elements(value, indent + INDENT);
	} else {
		printf(" %s\n", shown(value));
	}
}

static void print_members(struct json_object *object, int indent, const struct list *omitted)
{
	json_object_object_foreach(object, key, value)
		if (!is_empty(value) && !list_has(omitted, key))
			print_member(key, value, indent);
}

static const char *speed_of(struct json_object *step)
{
	if (!json_has(step, "iops"))
		return "";
	return format("%s IOPS, %s/s, latency %s, 99%% within %s", json_text(step, "iops"),
		      human_size(json_number(step, "bytes_per_s")),
		      human_time(json_number(step, "mean_ns")),
		      human_time(json_number(step, "p99_ns")));
}

static void print_step(struct json_object *step)
{
	struct list in_line = split("name result ms messages iops bytes_per_s mean_ns p99_ns", " ");
	struct json_object *message;

	puts(trim(format("%-11s %-26s %6.1f s  %s", json_text(step, "result"),
			 json_text(step, "name"), json_number(step, "ms") / 1e3, speed_of(step))));
	json_for_each(message, step, "messages")
		printf("%*s%s\n", 2 * INDENT, "", shown(message));
	print_members(step, 2 * INDENT, &in_line);
}

void report_print(struct json_object *report)
{
	struct list printed = split("side result steps", " ");
	struct json_object *step;

	printf("RTRS self-test on the %s: %s\n\n", json_text(report, "side"),
	       json_text(report, "result"));
	json_for_each(step, report, "steps")
		print_step(step);
	putchar('\n');
	print_members(report, 0, &printed);
}
