// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The options of an export, and whom its allow list admits.
 */
#include "server/export-options.h"
#include "tests/kunit/rtrs-kunit.h"

#define GOOD	"name=vm1 device=/dev/sda allow=any "

/* Returns "" and fills @opts, or returns the option that is at fault. */
static const char *parse(struct kunit *test, const char *text, bool is_new,
			 struct rnbd_export_options *opts)
{
	struct rnbd_option_error error;

	if (rnbd_parse_export_options(rtrs_test_copy(test, text), is_new, opts, &error))
		return error.option;
	return "";
}

static void export_as_people_type_it(struct kunit *test)
{
	static const char * const texts[] = {
		"name=vm1 device=/dev/sda allow=any access_mode=rw id=none cgroup=/",
		"\n\tAllow=any\r\nDEVICE=/dev/sda  access_mode=RW\r\n\r\nName=vm1\r\n",
		"name=old id=serial access_mode=ro " GOOD "id=None access_mode=rw",
		GOOD,
	};
	static const char * const values[RNBD_EXPORT_OPTIONS] = {
		"vm1", "/dev/sda", "any", "rw", "", "1", "/",
	};
	struct rnbd_export_options opts;
	int i, option;

	for (i = 0; i < ARRAY_SIZE(texts); i++) {
		KUNIT_ASSERT_STREQ(test, parse(test, texts[i], true, &opts), "");
		for (option = 0; option < RNBD_EXPORT_OPTIONS; option++)
			KUNIT_EXPECT_STREQ(test, opts.value[option], values[option]);
	}

	/* In UTF-8, this letter ends with Latin-1's no-break space. */
	KUNIT_ASSERT_STREQ(test, parse(test, "name=voil\303\240", false, &opts), "");
	KUNIT_EXPECT_STREQ(test, opts.value[RNBD_EXPORT_NAME], "voil\303\240");
	KUNIT_EXPECT_NULL_MSG(test, opts.value[RNBD_EXPORT_ACCESS_MODE], "a change has no default");
}

static void export_errors_name_the_option(struct kunit *test)
{
	static const char * const rows[][2] = {
		{ "", "name" }, { "name=vm1 allow=any", "device" },
		{ "name=vm1 device=/dev/sda", "allow" }, { GOOD "colour=red", "colour" },
		{ GOOD "id", "id" }, { GOOD "id=", "id" }, { GOOD "name=a!b", "name" },
		{ GOOD "name=.", "name" }, { GOOD "name=a..b", "name" },
		{ GOOD "device=sda", "device" }, { GOOD "access_mode=wo", "access_mode" },
		{ GOOD "allow=10.0.0.1", "allow" }, { GOOD "\033[2J=1", "an option" },
		{ GOOD "cgroup=vm1", "cgroup" },
	};
	struct rnbd_export_options opts;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++)
		KUNIT_EXPECT_STREQ_MSG(test, parse(test, rows[i][0], true, &opts), rows[i][1],
				       "row %d", i);
}

static void export_allow_lists(struct kunit *test)
{
	static const struct rnbd_requester who = {
		"alice", { RNBD_ADDR_IPV4, 32, { 10, 0, 1, 130 } },
	};
	static const struct {
		const char *list;
		int result;
	} rows[] = {
		{ "ANY", 1 }, { "None", 0 }, { "id:alice", 1 }, { "id:Alice", 0 }, { "id:ali", 0 },
		{ "id:bob,IP:10.0.1.130", 1 }, { "ip:10.0.1.128/25", 1 }, { "ip:10.0.1.0/25", 0 },
		{ "ip:0.0.0.0/0", 1 }, { "ip:::/0", 0 }, { "gid:::/0", 0 },
		{ "ip:::ffff:10.0.0.0/112", 1 }, { "ip:10.0.1.130/33", -EINVAL },
		{ "ip:10.0.1.130/", -EINVAL }, { "ip:10.0.1", -EINVAL }, { "id:", -EINVAL },
		{ "any,", -EINVAL }, { "any,none", -EINVAL },
	};
	struct rnbd_requester stranger = { .addr = who.addr };
	char list[4 * 65 + 1] = "";
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++)
		KUNIT_EXPECT_EQ_MSG(test, rnbd_match_allow(rows[i].list, &who), rows[i].result,
				    "'%s'", rows[i].list);
	KUNIT_EXPECT_EQ(test, rnbd_match_allow("id:alice", &stranger), 0);

	for (i = 1; i <= 65; i++) {
		strlcat(list, i > 1 ? ",any" : "any", sizeof(list));
		KUNIT_EXPECT_EQ(test, rnbd_match_allow(list, &who), i <= 64 ? 1 : -EINVAL);
	}
}

/* An address with one wrong bit is admitted only if the prefix ends before it. */
static void export_random_prefixes(struct kunit *test)
{
	struct rnbd_requester who = { .addr = { RNBD_ADDR_IPV6, 128 } };
	char list[64];
	int round;

	for (round = 0; round < RTRS_TEST_ROUNDS / 10; round++) {
		u32 bits = rtrs_test_below(129), wrong = rtrs_test_near(bits) % 128;

		rtrs_test_fill(who.addr.bytes, sizeof(who.addr.bytes));
		snprintf(list, sizeof(list), "ip:%pI6c/%u", who.addr.bytes, bits);
		who.addr.bytes[wrong / 8] ^= 0x80 >> wrong % 8;
		KUNIT_ASSERT_EQ_MSG(test, rnbd_match_allow(list, &who), wrong >= bits,
				    "%s, bit %u", list, wrong);
	}
}

static struct kunit_case export_cases[] = {
	KUNIT_CASE(export_as_people_type_it),
	KUNIT_CASE(export_errors_name_the_option),
	KUNIT_CASE(export_allow_lists),
	KUNIT_CASE(export_random_prefixes),
	{}
};

RTRS_TEST_SUITE("rnbd-export", export_cases);
