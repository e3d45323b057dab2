/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Words and lists of name=value options, as both modules take them in sysfs.
 * The helpers are inline because one object cannot be linked into two modules.
 *
 * match_token() is of no use here: it minds letter case, and these names do
 * not.
 */
#ifndef RNBD_OPTIONS_H
#define RNBD_OPTIONS_H

#include <linux/kernel.h>

#include "wire.h"

/* The kernel's isspace() also accepts 0xa0, which occurs within UTF-8 names. */
#define RNBD_SPACE		" \t\n\v\f\r"

/*
 * What is wrong with an option, to be logged as "<option> <why>". Neither
 * string has a control character.
 */
struct rnbd_option_error {
	const char *option;
	const char *why;
};

static inline int rnbd_option_fail(struct rnbd_option_error *error,
				   const char *option, const char *why)
{
	error->option = option;
	error->why = why;
	return -EINVAL;
}

/* Cuts the next word out of *@text. Returns NULL at the end. */
static inline char *rnbd_next_word(char **text)
{
	char *word;

	do {
		word = strsep(text, RNBD_SPACE);
	} while (word && !*word);
	return word;
}

/* Returns the index of @word among @keywords, ignoring letter case, or -EINVAL. */
static inline int rnbd_match_keyword(const char *word,
				     const char *const *keywords, int count)
{
	int i;

	for (i = 0; i < count; i++)
		if (!strcasecmp(word, keywords[i]))
			return i;
	return -EINVAL;
}

/* Splits "name=value" in place. Returns the name's index, or -EINVAL. */
static inline int rnbd_split_option(char *word, const char *const *names,
				    int count, char **value,
				    struct rnbd_option_error *error)
{
	int index;

	if (rnbd_has_control_char(word))
		return rnbd_option_fail(error, "an option", "has a control character");
	*value = word;
	strsep(value, "=");
	index = rnbd_match_keyword(word, names, count);
	if (index < 0)
		return rnbd_option_fail(error, word, "is not a known option");
	if (!*value || !**value)
		return rnbd_option_fail(error, names[index], "needs a value");
	return index;
}

static inline const char *rnbd_access_mode_name(enum rnbd_access_mode mode)
{
	if (mode == RNBD_ACCESS_RO)
		return "ro";
	return mode == RNBD_ACCESS_RW ? "rw" : "migration";
}

#define RNBD_BAD_FLAG		"must be 0 or 1"
#define RNBD_BAD_ACCESS_MODE	"must be ro, rw or migration"

/* Returns the mode, or -EINVAL. */
static inline int rnbd_parse_access_mode(const char *word)
{
	int mode;

	for (mode = RNBD_ACCESS_RO; mode <= RNBD_ACCESS_MIGRATION; mode++)
		if (!strcasecmp(word, rnbd_access_mode_name(mode)))
			return mode;
	return -EINVAL;
}

/*
 * Copies the only word of @buf to @word. Returns false if @buf has no word,
 * several words, or one that does not fit in @size bytes.
 */
static inline bool rnbd_only_word(const char *buf, char *word, size_t size)
{
	size_t len;

	buf += strspn(buf, RNBD_SPACE);
	len = strcspn(buf, RNBD_SPACE);
	if (!len || len >= size || buf[len + strspn(buf + len, RNBD_SPACE)])
		return false;
	strscpy(word, buf, len + 1);
	return true;
}

/* Whether @buf is @keyword, ignoring letter case and the space around it. */
static inline bool rnbd_is_word(const char *buf, const char *keyword)
{
	char word[16];

	return rnbd_only_word(buf, word, sizeof(word)) && !strcasecmp(word, keyword);
}

#endif /* RNBD_OPTIONS_H */
