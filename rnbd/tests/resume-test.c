// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whether IO may resume on the disk that a server has reopened.
 */
#include "client/resume.h"
#include "tests/kunit/rtrs-kunit.h"

enum circumstance {
	/* Of the disk and the client before the outage */
	HAS_SERIAL	= BIT(0),
	MAINLINE	= BIT(1),
	NO_CACHE	= BIT(2),
	UNFLUSHED	= BIT(3),
	FORCED		= BIT(4),
	/* What has changed since */
	REBOOTED	= BIT(5),
	REATTACHED	= BIT(6),
	OTHER_ID	= BIT(7),
	MOVED		= BIT(8),
	GROWN		= BIT(9),
	SHRUNK		= BIT(10),
	OTHER_BLOCKS	= BIT(11),
};

static int resume(u32 what, const char **why)
{
	struct rnbd_disk_info old = {
		.nsectors = 100,
		.block_size = 512,
		.write_cache = !(what & NO_CACHE),
		.has_ids = !(what & MAINLINE),
		.ids.evidence[RNBD_ID_HARDWARE] = { !!(what & HAS_SERIAL) },
	}, new = old;
	enum rnbd_id_kind best = what & HAS_SERIAL ? RNBD_ID_HARDWARE : RNBD_ID_KERNEL_NAME;
	struct rnbd_resume_terms terms = { &old, 100, what & UNFLUSHED, what & FORCED };

	new.ids.boot_id[15] = !!(what & REBOOTED);
	new.ids.disk_seq = !!(what & REATTACHED);
	new.ids.evidence[best][15] = !!(what & OTHER_ID);
	new.ids.start_sector = !!(what & MOVED);
	new.nsectors += !!(what & GROWN) - !!(what & SHRUNK);
	new.block_size <<= !!(what & OTHER_BLOCKS);
	return rnbd_check_resume(&terms, &new, why);
}

static void resume_decisions(struct kunit *test)
{
	static const int rows[][2] = {
		{ UNFLUSHED | GROWN, 0 },
		{ REBOOTED | REATTACHED, 0 },
		{ REBOOTED | UNFLUSHED | NO_CACHE, 0 },
		{ HAS_SERIAL | REBOOTED | GROWN, 0 },
		{ HAS_SERIAL | REATTACHED, 0 },
		{ MAINLINE | REBOOTED | UNFLUSHED | OTHER_ID, 0 },
		{ FORCED | REBOOTED | UNFLUSHED | OTHER_ID | SHRUNK, 0 },
		{ REBOOTED | UNFLUSHED, -ESTALE },
		{ HAS_SERIAL | REATTACHED | UNFLUSHED, -ESTALE },
		{ REATTACHED, -EMEDIUMTYPE },
		{ MOVED, -EMEDIUMTYPE },
		{ REBOOTED | OTHER_ID, -EMEDIUMTYPE },
		{ REBOOTED | MOVED, -EMEDIUMTYPE },
		{ REBOOTED | GROWN, -EMEDIUMTYPE },
		{ HAS_SERIAL | OTHER_ID, -EMEDIUMTYPE },
		{ MAINLINE | SHRUNK, -EMEDIUMTYPE },
		{ FORCED | OTHER_BLOCKS, -EMEDIUMTYPE },
	};
	const char *why;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		KUNIT_EXPECT_EQ_MSG(test, resume(rows[i][0], &why), rows[i][1], "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, !why, !rows[i][1], "a refusal says why; row %d", i);
	}
}

/* No combination of other circumstances excuses lost writes. */
static void resume_never_after_lost_writes(struct kunit *test)
{
	const char *why;
	u32 what;

	for (what = 0; what < 2 * OTHER_BLOCKS; what++)
		if (!(what & (MAINLINE | NO_CACHE | FORCED)))
			KUNIT_ASSERT_LT_MSG(test, resume(what | UNFLUSHED | REBOOTED, &why), 0,
					    "%#x", what);
}

/* @digits has one for each kind of evidence, in the order of their numbers; 0 is none. */
static struct rnbd_disk_ids ids_from(const char *digits, u8 boot)
{
	struct rnbd_disk_ids ids = { .boot_id = { boot }, .complete = true };
	int kind;

	for (kind = 0; kind < RNBD_ID_KINDS; kind++)
		ids.evidence[kind][0] = digits[kind] - '0';
	return ids;
}

static void resume_weighs_all_evidence(struct kunit *test)
{
	static const struct {
		const char *before, *after;
		bool same;
		const char *what;
	} rows[] = {
		{ "10110", "20110", true, "another kernel name" },
		{ "10110", "10210", false, "an id does not overrule the hardware" },
		{ "10110", "10120", false, "nor the hardware an id" },
		{ "10100", "20110", true, "an id was added" },
		{ "10001", "20001", true, "a volume with another minor" },
		{ "10011", "10012", false, "another volume with the same minor and id" },
		{ "11100", "11200", false, "a copy of the partition on another disk" },
		{ "10001", "10000", false, "a device without a UUID has the volume's name" },
		{ "10000", "10000", true, "nothing but the kernel's name" },
	};
	struct rnbd_disk_ids before, after;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		before = ids_from(rows[i].before, 1);
		after = ids_from(rows[i].after, 2);
		KUNIT_EXPECT_EQ_MSG(test, rnbd_same_disk(&before, &after), rows[i].same, "%s",
				    rows[i].what);
	}
	before = ids_from("10000", 1);
	before.complete = false;
	after = ids_from("10001", 2);
	KUNIT_EXPECT_TRUE_MSG(test, rnbd_same_disk(&before, &after), "an upgrade from 1.0.0");
}

static struct kunit_case resume_cases[] = {
	KUNIT_CASE(resume_decisions),
	KUNIT_CASE(resume_never_after_lost_writes),
	KUNIT_CASE(resume_weighs_all_evidence),
	{}
};

RTRS_TEST_SUITE("rnbd-resume", resume_cases);
