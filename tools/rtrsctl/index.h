/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the items of a long list by a text. */
#ifndef RTRSCTL_INDEX_H
#define RTRSCTL_INDEX_H

#include "util.h"

/* An index is in scratch memory, and all zeroes is an empty one. */
struct index {
	struct index_entry *entries;
	size_t count;
};

struct index index_by(const struct list *items, const char *(*key_of)(const void *item));
struct index index_of_texts(const struct list *texts);
void *index_first(const struct index *index, const char *key);
struct list index_items(const struct index *index);
struct list index_all(const struct index *index, const char *key);

#endif
