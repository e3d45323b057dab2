// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The syntax of the configuration file. config.c gives it its meaning.
 *
 * The inih library cannot read these files: it cuts a section's name at 49 characters,
 * takes an indented line for a continued value, and keeps a '#' comment in its value.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "ini.h"
#include "util.h"

#define LINE_LEN_MAX	8192
#define NO_BREAK_SPACE	"\xc2\xa0"

/* Reads a line that ends with LF, CRLF or CR. Returns false at the end of the file. */
static bool read_line(FILE *stream, char line[LINE_LEN_MAX + 1])
{
	int len = 0, c;

	while ((c = getc(stream)) != EOF && c != '\n' && c != '\r') {
		if (!c)
			die(BAD_INPUT, "this is not UTF-8 text; was the file saved as UTF-16?");
		if (len == LINE_LEN_MAX)
			die(BAD_INPUT, "the line is longer than %d bytes", LINE_LEN_MAX);
		line[len++] = c;
	}
	line[len] = '\0';
	if (ferror(stream))
		die(BAD_INPUT, "cannot read the file: %s", strerror(errno));
	if (c == '\r') {
		int next = getc(stream);

		if (next != '\n')
			ungetc(next, stream);
	}
	return len || c != EOF;
}

/*
 * Ends @line at the first of @signs that starts it or follows one of @spaces. A sign
 * within a word is part of that word, as in "id = shelf#3".
 */
static void cut_comment(char *line, const char *signs, const char *spaces)
{
	for (char *c = line; *c; c++) {
		if (strchr(signs, *c) && (c == line || strchr(spaces, c[-1]))) {
			*c = '\0';
			return;
		}
	}
}

/* Returns the line without its comment, and without the white space around it. */
static char *strip_line(char *line)
{
	char *c;

	/* Text that was pasted from a web page has no-break spaces for plain ones. */
	while ((c = strstr(line, NO_BREAK_SPACE)))
		memset(c, ' ', strlen(NO_BREAK_SPACE));
	cut_comment(line, "#;", " \t");
	return trim(line);
}

/* Returns a copy of @text without a pair of quotes around it. */
static const char *unquoted(const char *text)
{
	int len = strlen(text);

	if (len >= 2 && strchr("\"'", text[0]) && text[len - 1] == text[0])
		return format("%.*s", len - 2, text + 1);
	return format("%s", text);
}

static void parse_section(char *line, const struct ini_ops *ops, void *context)
{
	char *last = line + strlen(line) - 1, *name;
	const char *type;

	if (*last != ']')
		die(BAD_INPUT, "a section's line ends with ']'");
	*last = '\0';
	name = trim(line + 1);
	type = format("%s", strsep(&name, " \t"));
	ops->section(context, type, unquoted(name ? trim(name) : ""));
}

static void parse_entry(char *line, const struct ini_ops *ops, void *context)
{
	char *value = line, *key;

	/* On such a line, a ';' starts a comment after the rarer kinds of white space too. */
	cut_comment(line, ";", "\f\v");
	key = strsep(&value, "=:");
	if (!value)
		die(BAD_INPUT, "expected KEY = VALUE or [SECTION]");
	ops->entry(context, format("%s", trim(key)), unquoted(trim(value)));
}

/* Calls @ops for each line of @file. A fault ends the program, and its message names the line. */
void ini_read(const char *file, const struct ini_ops *ops, void *context)
{
	FILE *stream = fopen(file, "re");
	char buffer[LINE_LEN_MAX + 1], *line;
	int number;

	if (!stream)
		die(BAD_INPUT, "cannot read %s: %s", file, strerror(errno));
	for (number = 1; ; number++) {
		error_context = format("%s:%d", file, number);
		if (!read_line(stream, buffer))
			break;
		line = strip_line(skip_bom(buffer));
		if (*line == '[')
			parse_section(line, ops, context);
		else if (*line)
			parse_entry(line, ops, context);
	}
	/* A failed copy leaves an empty file, and applying that would remove every disk. */
	if (number == 1)
		die(BAD_INPUT, "the file is empty; to configure nothing, put a comment in it");
	error_context = NULL;
	fclose(stream);
}
