/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JSON documents and tables. */
#ifndef RTRSCTL_OUTPUT_H
#define RTRSCTL_OUTPUT_H

#include <json.h>
#include <libsmartcols.h>
#include <time.h>

#include "util.h"

static inline struct json_object *json_at(struct json_object *array, size_t i)
{
	return array ? json_object_array_get_idx(array, i) : NULL;
}

#define json_for_each(item, object, key) \
	for (size_t item##_i = 0; \
	     ((item) = json_at(json_object_object_get(object, key), item##_i)); item##_i++)

bool json_has(struct json_object *object, const char *key);
const char *json_text(struct json_object *object, const char *key);
int64_t json_number(struct json_object *object, const char *key);
const char *json_join(struct json_object *object, const char *key);
struct json_object *json_find(struct json_object *object, const char *key, const char *name);

void json_set_text(struct json_object *object, const char *key, const char *text);
void json_set_number(struct json_object *object, const char *key, const char *digits);
void json_set_flag(struct json_object *object, const char *key, bool value);
void json_set_texts(struct json_object *object, const char *key, const struct list *texts);
struct json_object *json_set_array(struct json_object *object, const char *key);
struct json_object *json_append_object(struct json_object *array);
void json_print(struct json_object *object, bool one_line);
void document_print(struct json_object *document, bool as_json,
		    void (*print_text)(struct json_object *document));

struct libscols_table *table_new(const char *headings);
struct libscols_line *table_add(struct libscols_table *table, struct libscols_line *parent,
				const char *const cells[]);
void table_print(struct libscols_table *table);

const char *human_size(double bytes);
const char *human_time(double ns);
const char *human_date(time_t time);

#endif
