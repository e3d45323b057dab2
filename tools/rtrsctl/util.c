// SPDX-License-Identifier: GPL-2.0-or-later
/* Errors, strings and child processes. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "util.h"

#define WARNING_LABEL	"warning: "

const char *error_context;
void (*message_hook)(enum status status, const char *text);

struct block {
	struct block *next;
	max_align_t data[];
};

static struct block *blocks, *kept;

void *scratch(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		errx(FAILED, "out of memory");
	block->next = blocks;
	blocks = block;
	return block->data;
}

/* Keeps all that has been allocated so far from being freed by scratch_release(). */
void scratch_keep(void)
{
	kept = blocks;
}

void scratch_release(void)
{
	while (blocks != kept) {
		struct block *next = blocks->next;

		free(blocks);
		blocks = next;
	}
}

char *vformat(const char *fmt, va_list args)
{
	char *text, *copy;
	int len;

	len = vasprintf(&text, fmt, args);
	if (len < 0)
		errx(FAILED, "out of memory");
	copy = memcpy(scratch(len + 1), text, len);
	free(text);
	return copy;
}

char *format(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	return text;
}

static __printf(3, 0) void complain(enum status status, const char *label, const char *fmt,
				    va_list args)
{
	const char *text = vformat(fmt, args);

	if (error_context)
		text = format("%s: %s", error_context, text);
	if (message_hook)
		message_hook(status, text);
	fflush(stdout);
	fprintf(stderr, "rtrsctl: %s%s\n", label, printable(text));
}

enum status fail(enum status status, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	complain(status, "", fmt, args);
	va_end(args);
	return status;
}

void die(enum status status, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	complain(status, "", fmt, args);
	va_end(args);
	exit(status);
}

void warning(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	complain(OK, WARNING_LABEL, fmt, args);
	va_end(args);
}

/* Ends the program if @status is a failure, which must have been reported already. */
void die_on(enum status status)
{
	if (status)
		exit(status);
}

/* A command that goes on after a failure exits with the code of the first. */
void note_status(enum status *first, enum status status)
{
	if (!*first)
		*first = status;
}

void list_add(struct list *list, const void *item)
{
	size_t count = list->count;

	/* The array is full whenever the count is a power of two. */
	if (!(count & (count - 1))) {
		void **items = scratch((2 * count + 1) * sizeof(*items));

		if (count)
			memcpy(items, list->items, count * sizeof(*items));
		list->items = items;
	}
	list->items[list->count++] = (void *)item;
}

bool list_has(const struct list *list, const char *text)
{
	const char *item;

	list_for_each(item, list)
		if (same(item, text))
			return true;
	return false;
}

void list_add_once(struct list *list, const char *text)
{
	if (text && !list_has(list, text))
		list_add(list, text);
}

static int compare_texts(const void *a, const void *b)
{
	return strverscmp(*(const char * const *)a, *(const char * const *)b);
}

void list_sort(struct list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), compare_texts);
}

/* Tells whether two lists have the same texts, in any order. @b must have no text twice. */
bool same_texts(const struct list *a, const struct list *b)
{
	const char *text;

	list_for_each(text, b)
		if (!list_has(a, text))
			return false;
	return a->count == b->count;
}

const char *list_join(const struct list *list, const char *separator)
{
	size_t size = 1;
	const char *item;
	char *text, *end;

	list_for_each(item, list)
		size += strlen(item) + strlen(separator);
	text = scratch(size);
	end = text;
	list_for_each(item, list)
		end = stpcpy(stpcpy(end, item_i ? separator : ""), item);
	return text;
}

struct list split(const char *text, const char *separators)
{
	char *rest = format("%s", text ?: ""), *word;
	struct list words = {};

	while ((word = strsep(&rest, separators)))
		if (*word)
			list_add(&words, word);
	return words;
}

bool same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

const char *after_prefix(const char *text, const char *prefix)
{
	return text && !strncasecmp(text, prefix, strlen(prefix)) ? text + strlen(prefix) : NULL;
}

char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Some editors start a file with a byte order mark. */
char *skip_bom(char *text)
{
	return (char *)after_prefix(text, "\xef\xbb\xbf") ?: text;
}

static int fold(unsigned char c)
{
	return c == '-' ? '_' : tolower(c);
}

/* Compares keywords, in which letter case and '-' or '_' make no difference. */
bool is_word(const char *text, const char *word)
{
	for (; fold(*text) == fold(*word); text++, word++)
		if (!*text)
			return true;
	return false;
}

/*
 * Makes text safe to print, as names come from peers. Control characters and whatever
 * is not UTF-8 become \xNN. So does the backslash, to keep different names different.
 */
const char *printable(const char *text)
{
	static locale_t utf8;
	char *result = scratch(4 * strlen(text) + 1), *end = result;
	locale_t before;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	while (*text) {
		wchar_t c;
		int len = mbtowc(&c, text, strnlen(text, MB_CUR_MAX));

		if (len > 0 && iswprint(c) && c != '\\') {
			end = mempcpy(end, text, len);
			text += len;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		}
	}
	uselocale(before);
	return result;
}

/* Quotes @text if a shell would change it, for a command that the user is advised to run. */
const char *shell_word(const char *text)
{
	const char *quoted = "";
	bool plain = *text;

	for (const char *c = text; *c; c++) {
		plain &= isascii(*c) && (isalnum(*c) || strchr("%+,-./:=@_", *c));
		quoted = *c == '\'' ? format("%s'\"'\"'", quoted) : format("%s%c", quoted, *c);
	}
	return plain ? text : format("'%s'", quoted);
}

/*
 * Ends the program unless @text is one word that the kernel will take whole. The
 * kernel splits its options at white space, so a name with any would become several
 * options. To the kernel, white space includes the byte 0xa0 within UTF-8.
 */
void check_word(const char *what, const char *text, size_t max, const char *forbidden)
{
	if (!*text || strlen(text) > max)
		die(BAD_INPUT, "%s must have 1 to %zu characters", what, max);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c <= ' ' || *c == 0x7f || *c == 0xa0)
			die(BAD_INPUT,
			    "'%s': %s cannot contain spaces, control characters or the byte 0xa0",
			    text, what);
		if (strchr(forbidden, *c))
			die(BAD_INPUT, "'%s': %s cannot contain '%c'", text, what, *c);
	}
}

long long parse_number(const char *what, const char *text, long long min, long long max)
{
	long long value;
	char *end;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (end == text || *end || errno || value < min || value > max)
		die(BAD_INPUT, "%s must be a whole number from %lld to %lld, not '%s'",
		    what, min, max, text);
	return value;
}

/* Returns 1 for a way of writing yes, 0 for one of writing no, and -1 for other text. */
static int truth_of(const char *text)
{
	static const char * const words[][2] = {
		{ "no", "yes" }, { "n", "y" }, { "false", "true" }, { "off", "on" }, { "0", "1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		for (int truth = 0; truth <= 1; truth++)
			if (is_word(text, words[i][truth]))
				return truth;
	return -1;
}

/* Tests a flag that has been checked, or that the kernel wrote. NULL counts as no. */
bool is_yes(const char *text)
{
	return text && truth_of(text) == 1;
}

bool parse_yes_no(const char *what, const char *text)
{
	int truth = truth_of(text);

	if (truth < 0)
		die(BAD_INPUT, "%s must be yes or no, not '%s'", what, text);
	return truth;
}

const char *random_hex(size_t bytes)
{
	unsigned char *random = scratch(bytes);
	char *text = scratch(2 * bytes + 1);

	if (getentropy(random, bytes))
		die(FAILED, "no random numbers: %s", strerror(errno));
	for (size_t i = 0; i < bytes; i++)
		sprintf(text + 2 * i, "%02x", random[i]);
	return text;
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void sleep_seconds(double seconds)
{
	struct timespec span = { .tv_sec = seconds };

	span.tv_nsec = (seconds - span.tv_sec) * 1e9;
	nanosleep(&span, NULL);
}

/*
 * Runs a program, and returns whether it succeeded. No shell is involved, so the
 * arguments stay text. Its output goes to standard error, or with @quiet nowhere.
 */
bool run_program(const char *const argv[], bool quiet)
{
	posix_spawn_file_actions_t actions;
	int error, status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	if (quiet)
		posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	fflush(stdout);
	error = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error) {
		fail(FAILED, "cannot run %s: %s", argv[0], strerror(error));
		return false;
	}
	return waitpid(pid, &status, 0) == pid && !status;
}
