/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Exports that are valid, but most likely not what was meant. */
#ifndef RTRSCTL_MISTAKE_H
#define RTRSCTL_MISTAKE_H

#include "export.h"

/* @index is the export's place in the list that was checked. Of two, it is the later one's. */
struct mistake {
	size_t index;
	const char *text, *fix;
};

void mistakes_find_clashes(struct list *mistakes, const struct list *exports);
void mistakes_find_keyless(struct list *mistakes, const struct list *exports,
			   const struct list *identities);
void mistakes_find_unloaded_keys(struct list *mistakes, const struct list *exports);

#endif
