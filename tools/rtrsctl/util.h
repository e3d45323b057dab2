/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Errors, strings and child processes. */
#ifndef RTRSCTL_UTIL_H
#define RTRSCTL_UTIL_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define __printf(text, args)	__attribute__((__format__(printf, text, args)))
#define __noreturn		__attribute__((__noreturn__))
#define __unused		__attribute__((__unused__))

#define LIST_SEPARATORS		", \t"

/* The exit codes of rtrsctl(8). Functions that can fail return one. */
enum status {
	OK,
	FAILED,
	BAD_INPUT,
	NOT_FOUND,
	UNREACHABLE,
	REFUSED,
	IN_USE,
};

/* Error messages start with this, such as "file:line". It is NULL for the command line. */
extern const char *error_context;

/* If this is set, it is also given each message. A warning has the status OK. */
extern void (*message_hook)(enum status status, const char *text);

/* Both print an error message. fail() then returns @status, and die() exits with it. */
__printf(2, 3) enum status fail(enum status status, const char *fmt, ...);
__printf(2, 3) __noreturn void die(enum status status, const char *fmt, ...);
__printf(1, 2) void warning(const char *fmt, ...);
void die_on(enum status status);
void note_status(enum status *first, enum status status);

/*
 * Scratch memory is zeroed, and is never freed on its own: it lasts until the next
 * scratch_release(), which commands that loop call once a turn. The texts and lists
 * that rtrsctl's functions return are in it.
 */
void *scratch(size_t size);
__printf(1, 2) char *format(const char *fmt, ...);
__printf(1, 0) char *vformat(const char *fmt, va_list args);
void scratch_keep(void);
void scratch_release(void);

struct list {
	void **items;
	size_t count;
};

void list_add(struct list *list, const void *item);
void list_add_once(struct list *list, const char *text);
void list_sort(struct list *list);
bool same_texts(const struct list *a, const struct list *b);
bool list_has(const struct list *list, const char *text);
const char *list_join(const struct list *list, const char *separator);
struct list split(const char *text, const char *separators);

static inline void *list_at(const struct list *list, size_t i)
{
	return i < list->count ? list->items[i] : NULL;
}

#define list_for_each(item, list) \
	for (size_t item##_i = 0; ((item) = list_at(list, item##_i)); item##_i++)

bool same(const char *a, const char *b);
const char *after_prefix(const char *text, const char *prefix);
char *trim(char *text);
char *skip_bom(char *text);
bool is_word(const char *text, const char *word);
const char *printable(const char *text);
const char *shell_word(const char *text);
void check_word(const char *what, const char *text, size_t max, const char *forbidden);
long long parse_number(const char *what, const char *text, long long min, long long max);
bool is_yes(const char *text);
bool parse_yes_no(const char *what, const char *text);

const char *random_hex(size_t bytes);
double seconds_now(void);
void sleep_seconds(double seconds);
bool run_program(const char *const argv[], bool quiet);

#endif
