/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the suites share: their declaration, and repeatable random input.
 */
#ifndef RTRS_KUNIT_H
#define RTRS_KUNIT_H

#include <kunit/test.h>
#include <linux/sizes.h>

/* Enough to reach every branch of a decoder, and quick even under KASAN. */
#define RTRS_TEST_ROUNDS	10000

#define RTRS_TEST_SUITE_INIT(title, cases, set_up)		\
	static struct kunit_suite cases##_suite = {		\
		.name = title,					\
		.init = set_up,					\
		.test_cases = cases,				\
	};							\
	kunit_test_suite(cases##_suite)

/* Each test of the suite draws the same numbers, whatever ran before it. */
#define RTRS_TEST_SUITE(title, cases)	RTRS_TEST_SUITE_INIT(title, cases, rtrs_test_seed)

int rtrs_test_seed(struct kunit *test);
u32 rtrs_test_below(u32 limit);
u32 rtrs_test_near(u32 edge);
void rtrs_test_fill(void *buf, size_t len);
char *rtrs_test_copy(struct kunit *test, const char *text);

#endif /* RTRS_KUNIT_H */
