// SPDX-License-Identifier: GPL-2.0-or-later
/* JSON documents and tables. */
#include <json_visit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output.h"

/* A member that is null counts as absent. */
bool json_has(struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *json_text(struct json_object *object, const char *key)
{
	return json_object_get_string(json_object_object_get(object, key));
}

int64_t json_number(struct json_object *object, const char *key)
{
	return json_object_get_int64(json_object_object_get(object, key));
}

const char *json_join(struct json_object *object, const char *key)
{
	struct json_object *item;
	struct list texts = {};

	json_for_each(item, object, key)
		list_add(&texts, json_object_get_string(item));
	return list_join(&texts, ",");
}

/* Returns the element of the array @key whose member "name" is @name, or NULL. */
struct json_object *json_find(struct json_object *object, const char *key, const char *name)
{
	struct json_object *item;

	json_for_each(item, object, key)
		if (same(json_text(item, "name"), name))
			return item;
	return NULL;
}

/* Empty text becomes null. */
void json_set_text(struct json_object *object, const char *key, const char *text)
{
	json_object_object_add(object, key, text && *text ? json_object_new_string(text) : NULL);
}

void json_set_number(struct json_object *object, const char *key, const char *digits)
{
	json_object_object_add(object, key,
			       digits ? json_object_new_int64(strtoll(digits, NULL, 10)) : NULL);
}

void json_set_flag(struct json_object *object, const char *key, bool value)
{
	json_object_object_add(object, key, json_object_new_boolean(value));
}

void json_set_texts(struct json_object *object, const char *key, const struct list *texts)
{
	struct json_object *array = json_set_array(object, key);
	const char *text;

	list_for_each(text, texts)
		json_object_array_add(array, json_object_new_string(text));
}

struct json_object *json_set_array(struct json_object *object, const char *key)
{
	struct json_object *array = json_object_new_array();

	json_object_object_add(object, key, array);
	return array;
}

struct json_object *json_append_object(struct json_object *array)
{
	struct json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

static int make_printable(struct json_object *node, int flags __unused,
			  struct json_object *parent __unused, const char *key __unused,
			  size_t *index __unused, void *context __unused)
{
	if (json_object_is_type(node, json_type_string))
		json_object_set_string(node, printable(json_object_get_string(node)));
	return JSON_C_VISIT_RETURN_CONTINUE;
}

/* Prints and frees @object. */
void json_print(struct json_object *object, bool one_line)
{
	int layout = one_line ? 0 : JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED;

	json_c_visit(object, 0, make_printable, NULL);
	puts(json_object_to_json_string_ext(object, layout | JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(object);
}

/* Prints and frees @document. */
void document_print(struct json_object *document, bool as_json,
		    void (*print_text)(struct json_object *document))
{
	if (as_json) {
		json_print(document, false);
		return;
	}
	print_text(document);
	json_object_put(document);
}

/*
 * Makes a table from @headings, which are separated by commas. A '>' before a heading
 * aligns its column to the right, and a '+' draws the tree in it.
 */
struct libscols_table *table_new(const char *headings)
{
	struct libscols_table *table = scols_new_table();
	struct list columns = split(headings, ",");
	const char *name;

	list_for_each(name, &columns) {
		int flags = *name == '>' ? SCOLS_FL_RIGHT : *name == '+' ? SCOLS_FL_TREE : 0;

		scols_table_new_column(table, flags ? name + 1 : name, 0, flags);
	}
	/* The library must not cut the last column to fit, as that tells what is wrong. */
	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	return table;
}

/* Adds a row. The library escapes whatever the terminal cannot show. */
struct libscols_line *table_add(struct libscols_table *table, struct libscols_line *parent,
				const char *const cells[])
{
	struct libscols_line *line = scols_table_new_line(table, parent);

	for (size_t i = 0; i < scols_table_get_ncols(table); i++)
		scols_line_set_data(line, i, cells[i]);
	return line;
}

/* Prints and frees @table. */
void table_print(struct libscols_table *table)
{
	if (!scols_table_is_empty(table))
		scols_print_table(table);
	scols_unref_table(table);
}

const char *human_size(double bytes)
{
	static const char * const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
	size_t i;

	for (i = 0; bytes >= 1024 && i < ARRAY_SIZE(units) - 1; i++)
		bytes /= 1024;
	return format("%.4g %s", bytes, units[i]);
}

const char *human_time(double ns)
{
	static const char * const units[] = { "ns", "us", "ms", "s" };
	size_t i;

	for (i = 0; ns >= 999.5 && i < ARRAY_SIZE(units) - 1; i++)
		ns /= 1000;
	return format("%.3g %s", ns, units[i]);
}

const char *human_date(time_t time)
{
	char text[sizeof("YYYY-MM-DD hh:mm:ss")];
	struct tm local;

	if (!localtime_r(&time, &local) || !strftime(text, sizeof(text), "%F %T", &local))
		return "?";
	return format("%s", text);
}
