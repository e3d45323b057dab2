/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Edits of exports that name the mappings which they close, and mark those in @uses. */
#ifndef RTRSCTL_CLOSING_H
#define RTRSCTL_CLOSING_H

#include "export.h"

struct list closings_foresee(const struct index *uses, const struct export_spec *edit);
struct list closings_of_removal(const struct index *uses, const char *name);
struct list closings_of_eviction(const struct index *uses, const char *name);
void closings_report(const struct list *closings, bool dry_run);

#endif
