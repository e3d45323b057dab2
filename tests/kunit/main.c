// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The module that holds the suites, and the input that they and RNBD's draw on.
 */
#include <linux/module.h>
#include <linux/prandom.h>

#include "rtrs-kunit.h"

static unsigned int seed = 1;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed of the random cases");

/* KUnit runs one test at a time. */
static struct rnd_state rtrs_test_state;

int rtrs_test_seed(struct kunit *test)
{
	prandom_seed_state(&rtrs_test_state, seed);
	return 0;
}
EXPORT_SYMBOL_GPL(rtrs_test_seed);

u32 rtrs_test_below(u32 limit)
{
	return reciprocal_scale(prandom_u32_state(&rtrs_test_state), limit);
}
EXPORT_SYMBOL_GPL(rtrs_test_below);

/* Mostly a value that is at, beside or below @edge, where checks go wrong. */
u32 rtrs_test_near(u32 edge)
{
	switch (rtrs_test_below(8)) {
	case 0:
		return prandom_u32_state(&rtrs_test_state);
	case 1:
		return rtrs_test_below(5) - 2;
	case 2:
	case 3:
		return edge + rtrs_test_below(5) - 2;
	default:
		return rtrs_test_below(edge);
	}
}
EXPORT_SYMBOL_GPL(rtrs_test_near);

void rtrs_test_fill(void *buf, size_t len)
{
	prandom_bytes_state(&rtrs_test_state, buf, len);
}
EXPORT_SYMBOL_GPL(rtrs_test_fill);

/* For parsers that work in place. It lasts until the test ends. */
char *rtrs_test_copy(struct kunit *test, const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = kunit_kmalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, copy);
	return memcpy(copy, text, size);
}
EXPORT_SYMBOL_GPL(rtrs_test_copy);

MODULE_DESCRIPTION("KUnit tests for RTRS");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("GPL");
