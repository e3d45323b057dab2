// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the items of a long list by a text. Items with one key keep their order. */
#include <stdlib.h>
#include <string.h>

#include "index.h"

struct index_entry {
	const char *key;
	struct list items;
};

struct keyed_item {
	const char *key;
	size_t place;
};

static int compare_items(const void *a, const void *b)
{
	const struct keyed_item *first = a, *second = b;

	return strcmp(first->key, second->key) ?: first->place < second->place ? -1 : 1;
}

static int compare_key(const void *key, const void *entry)
{
	return strcmp(key, ((const struct index_entry *)entry)->key);
}

struct index index_by(const struct list *items, const char *(*key_of)(const void *item))
{
	struct keyed_item *sorted = scratch((items->count + 1) * sizeof(*sorted));
	struct index index = { scratch((items->count + 1) * sizeof(*index.entries)) };
	const void *item;

	list_for_each(item, items)
		sorted[item_i] = (struct keyed_item){ key_of(item) ?: "", item_i };
	qsort(sorted, items->count, sizeof(*sorted), compare_items);
	for (size_t i = 0; i < items->count; i++) {
		if (!i || !same(sorted[i].key, sorted[i - 1].key))
			index.entries[index.count++].key = sorted[i].key;
		list_add(&index.entries[index.count - 1].items, items->items[sorted[i].place]);
	}
	return index;
}

static const char *text_itself(const void *text)
{
	return text;
}

struct index index_of_texts(const struct list *texts)
{
	return index_by(texts, text_itself);
}

/* Returns every item, in the order of the keys. */
struct list index_items(const struct index *index)
{
	struct list items = {};
	const void *item;

	for (size_t i = 0; i < index->count; i++)
		list_for_each(item, &index->entries[i].items)
			list_add(&items, item);
	return items;
}

struct list index_all(const struct index *index, const char *key)
{
	const struct index_entry *entry = NULL;

	if (key && index->count)
		entry = bsearch(key, index->entries, index->count, sizeof(*entry), compare_key);
	return entry ? entry->items : (struct list){};
}

/* Returns NULL if no item has @key. */
void *index_first(const struct index *index, const char *key)
{
	struct list items = index_all(index, key);

	return list_at(&items, 0);
}
