/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What rtrsctl doctor has found, and its checks that have files of their own. */
#ifndef RTRSCTL_EXAM_H
#define RTRSCTL_EXAM_H

#include "export.h"
#include "output.h"
#include "spec.h"

/* RoCE's largest packets carry 4096 bytes, and headers come on top. */
#define FULL_ROCE_MTU	4200

enum verdict { FINE, WARNING, PROBLEM };

struct exam {
	struct json_object *findings;
	struct list targets;	/* the paths to try, which are doctor-paths.c's */
	bool has_problem;
};

static inline void report(struct exam *exam, enum verdict verdict, const char *check,
			  const char *text, const char *fix)
{
	static const char * const verdicts[] = { "ok", "warning", "problem" };
	struct json_object *finding = json_append_object(exam->findings);

	json_set_text(finding, "check", check);
	json_set_text(finding, "result", verdicts[verdict]);
	json_set_text(finding, "text", text);
	json_set_text(finding, "fix", fix);
	exam->has_problem |= verdict == PROBLEM;
}

void exam_add_path(struct exam *exam, const struct session_spec *session, const char *text);
void check_paths(struct exam *exam);

void check_export_holders(struct exam *exam, const struct export_spec *export);
void check_disk_in_raid(struct exam *exam, struct json_object *session, struct json_object *disk);
void check_lvm(struct exam *exam);

#endif
