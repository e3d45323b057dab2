// SPDX-License-Identifier: GPL-2.0-or-later
/* What a command has changed, as lines of text or as the object that --json prints. */
#include <stdio.h>
#include <stdlib.h>

#include "output.h"
#include "result.h"

static struct {
	struct json_object *document;	/* NULL without --json */
	bool dry_run;
} result;

static void keep_message(enum status status, const char *text)
{
	json_object_array_add(json_object_object_get(result.document,
						     status ? "errors" : "warnings"),
			      json_object_new_string(text));
}

static void end_at_exit(int status, void *context __unused)
{
	result_end(status);
}

/* Starts to collect changes and messages. The object is printed even if die() ends the program. */
void result_begin(bool as_json, bool dry_run)
{
	static bool registered;

	result.dry_run = dry_run;
	if (!as_json)
		return;
	result.document = json_object_new_object();
	json_set_number(result.document, "exit_status", NULL);
	json_set_flag(result.document, "dry_run", dry_run);
	json_set_array(result.document, "changes");
	json_set_array(result.document, "warnings");
	json_set_array(result.document, "errors");
	message_hook = keep_message;
	if (!registered)
		registered = !on_exit(end_at_exit, NULL);
}

bool result_is_json(void)
{
	return result.document;
}

static void add_change(const struct change *change, const char *text)
{
	struct json_object *entry;

	entry = json_append_object(json_object_object_get(result.document, "changes"));
	json_set_text(entry, "action", change->action);
	json_set_text(entry, "name", change->name);
	json_set_text(entry, "session", change->session);
	json_set_text(entry, "text", text);
}

/* Records a change that the command line has spelled out, so that only --json shows it. */
void result_note(const struct change *change, const char *fmt, ...)
{
	va_list args;

	if (!result.document)
		return;
	va_start(args, fmt);
	add_change(change, vformat(fmt, args));
	va_end(args);
}

/* Records a change, or prints it without --json. The text starts with a verb, as an order does. */
void result_say(const struct change *change, const char *fmt, ...)
{
	const char *text;
	va_list args;

	va_start(args, fmt);
	text = vformat(fmt, args);
	va_end(args);
	if (result.document) {
		add_change(change, text);
		return;
	}
	printf("%s%s\n", result.dry_run ? "would " : "", printable(text));
	fflush(stdout);
}

/* Adds a member that only this command's object has. */
void result_set(const char *key, const char *text)
{
	if (result.document)
		json_set_text(result.document, key, text);
}

void result_end(enum status status)
{
	if (!result.document)
		return;
	message_hook = NULL;
	json_set_number(result.document, "exit_status", format("%d", status));
	json_print(result.document, true);
	result.document = NULL;
	fflush(stdout);
}
