// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the kernel has to say about the self-test. The report goes to strangers, so it takes
 * only the lines that bear on the test, and none that names another user of the host.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../export.h"
#include "../key.h"
#include "kernel-log.h"
#include "label.h"

#define RECORD_MAX	8192
#define EARLIER_LINES	30
#define LATER_LINES	300
#define STACKS_MAX	16

#define OURS		"^(rtrs|rnbd)"
#define PLATFORM	"iommu|DMAR|AMD-Vi|smmu|swiotlb|DMA-API|AER:|infiniband|rdma"
#define TRACE_START	"cut here|^(BUG|WARNING|Oops|UBSAN|INFO: task|Unable to handle)|" \
			"general protection|soft lockup|rcu.*stall"
#define TRACE_END	"end trace|</TASK>"
/* Not every architecture marks the end of a trace. */
#define TRACE_LINES	80

struct record {
	unsigned long long sequence, microseconds;
	const char *text;
};

static unsigned long long first_sequence;

/* Returns the struct record of each line that the kernel itself has logged. */
static struct list read_records(void)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct list records = {};
	char line[RECORD_MAX];
	ssize_t len;

	/* EPIPE says that old lines were overwritten meanwhile. */
	while ((len = read(fd, line, sizeof(line) - 1)) > 0 || (len < 0 && errno == EPIPE)) {
		struct record *record = scratch(sizeof(*record));
		unsigned int priority;

		line[len < 0 ? 0 : len] = '\0';
		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%u,%llu,%llu", &priority, &record->sequence,
			   &record->microseconds) != 3 || priority >> 3 || !strchr(line, ';'))
			continue;
		record->text = format("%s", strchr(line, ';') + 1);
		list_add(&records, record);
	}
	close(fd);
	return records;
}

void kernel_log_mark_start(void)
{
	struct list records = read_records();
	const struct record *last = list_at(&records, records.count - 1);

	first_sequence = last ? last->sequence + 1 : 0;
}

/* The names of the sessions, exports and identities that are not the test's. */
static struct list names_of_others(void)
{
	const struct export_spec *export;
	struct list names = {}, found;
	const char *name;

	for (enum side side = CLIENT; side <= SERVER; side++) {
		found = sysfs_list(side == CLIENT ? CLIENT_SESSIONS : SERVER_SESSIONS, "");
		list_for_each(name, &found)
			list_add(&names, name);
		found = key_names(side);
		list_for_each(name, &found)
			list_add(&names, strchrnul(name, ':') + !!strchr(name, ':'));
	}
	found = exports_all();
	list_for_each(export, &found)
		list_add(&names, export->name);
	return names;
}

/*
 * A session that has ended is not among @others. The server's lines have a telling word
 * before such a name. The client's have none, so any of them may be about another user.
 */
static bool is_about_others(const char *text, const struct list *others)
{
	struct list words = split(text, " :,;'\"<>()@");
	const char *word;

	if (strstr(text, SELFTEST_NAME))
		return false;
	if (strstr(words.items[0], "client"))
		return true;
	list_for_each(word, &words)
		if (list_has(others, word) || same(word, "session") || same(word, "export") ||
		    same(word, "identity"))
			return true;
	return false;
}

static bool has_any(const char *text, const struct list *words)
{
	const char *word;

	list_for_each(word, words)
		if (strstr(text, word))
			return true;
	return false;
}

static bool matches(const regex_t *pattern, const char *text)
{
	return !regexec(pattern, text, 0, NULL, 0);
}

struct filter {
	regex_t ours, platform, trace_start, trace_end;
	struct list others;
	const struct list *adapter_words;
	int trace_lines_left;
};

static bool is_relevant(struct filter *filter, const struct record *record)
{
	bool during_test = record->sequence >= first_sequence;
	const char *text = record->text;

	if (matches(&filter->ours, text))
		return during_test && !is_about_others(text, &filter->others);
	if (during_test && matches(&filter->trace_start, text))
		filter->trace_lines_left = TRACE_LINES;
	if (filter->trace_lines_left) {
		filter->trace_lines_left--;
		if (matches(&filter->trace_end, text))
			filter->trace_lines_left = 0;
		return true;
	}
	/* A command line can hold passwords, and a firewall's lines name interfaces. */
	if (strcasestr(text, "command line") || strstr(text, " SRC="))
		return false;
	return matches(&filter->platform, text) || has_any(text, filter->adapter_words);
}

/* Keeps the start and the end of @lines, which show a fault's cause and where it led. */
static void add_lines(struct json_object *object, const char *key, const struct list *lines,
		      size_t max)
{
	struct list kept = {};
	const char *line;

	list_for_each(line, lines) {
		if (lines->count <= max || line_i < max / 2 || line_i >= lines->count - max / 2)
			list_add(&kept, line);
		else if (line_i == max / 2)
			list_add(&kept, format("(%zu lines left out)", lines->count - max));
	}
	json_set_texts(object, key, &kept);
}

/* @adapter_words are the names by which the adapters and their drivers appear in the log. */
void kernel_log_add(struct json_object *object, const struct list *adapter_words)
{
	struct filter filter = { .others = names_of_others(), .adapter_words = adapter_words };
	struct list records = read_records(), earlier = {}, later = {};
	const struct record *record;

	regcomp(&filter.ours, OURS, REG_EXTENDED | REG_NOSUB);
	regcomp(&filter.platform, PLATFORM, REG_EXTENDED | REG_NOSUB | REG_ICASE);
	regcomp(&filter.trace_start, TRACE_START, REG_EXTENDED | REG_NOSUB);
	regcomp(&filter.trace_end, TRACE_END, REG_EXTENDED | REG_NOSUB);
	list_for_each(record, &records)
		if (is_relevant(&filter, record))
			list_add(record->sequence < first_sequence ? &earlier : &later,
				 format("[%.3f] %s", record->microseconds / 1e6, record->text));
	add_lines(object, "kernel_log_before", &earlier, EARLIER_LINES);
	add_lines(object, "kernel_log", &later, LATER_LINES);
	regfree(&filter.ours);
	regfree(&filter.platform);
	regfree(&filter.trace_start);
	regfree(&filter.trace_end);
}

static const char *read_task_file(const char *task, const char *file)
{
	int fd = open(format("%s/%s", task, file), O_RDONLY | O_CLOEXEC);
	char text[RECORD_MAX];
	ssize_t len = read(fd, text, sizeof(text));

	close(fd);
	return format("%.*s", len < 0 ? 0 : (int)len, text);
}

/* Returns the task's stack on one line, if it is in @group or is a blocked kernel thread. */
static const char *stack_of(const char *task, pid_t group)
{
	const char *fields = strrchr(read_task_file(task, "stat"), ')'), *frame;
	struct list frames, functions = {};
	int its_group;
	char state;

	if (!fields || sscanf(fields, ") %c %*d %d", &state, &its_group) != 2)
		return NULL;
	if (its_group != group && (its_group || state != 'D'))
		return NULL;
	frames = split(read_task_file(task, "stack"), "\n");
	list_for_each(frame, &frames)
		list_add(&functions, after_prefix(frame, "[<0>] ") ?: frame);
	return format("%s (%c): %s", trim(format("%s", read_task_file(task, "comm"))), state,
		      list_join(&functions, " < "));
}

/* Adds where the processes of a hung step wait, and the kernel threads that may hold them up. */
void kernel_stacks_add(struct json_object *object, pid_t group)
{
	struct list stacks = {};
	glob_t tasks = {};

	glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc; i++)
		list_add_once(&stacks, stack_of(tasks.gl_pathv[i], group));
	globfree(&tasks);
	add_lines(object, "stacks", &stacks, STACKS_MAX);
}
