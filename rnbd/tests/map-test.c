// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The options of map_device.
 */
#include "client/map-options.h"
#include "tests/kunit/rtrs-kunit.h"

#define GOOD	"sessname=s device_path=vm1 "

static int parse(struct kunit *test, const char *text, struct rnbd_map_options *opts,
		 struct rnbd_option_error *error)
{
	static const struct rnbd_map_defaults defaults = { 60, 5, 4 };

	return rnbd_parse_map_options(rtrs_test_copy(test, text), &defaults, opts, error);
}

/* All of the result as one line, which is simple to compare. */
static void expect_parsed(struct kunit *test, const char *text, const char *expected)
{
	struct rnbd_option_error error;
	struct rnbd_map_options o;
	char line[160];
	int len, i;

	KUNIT_ASSERT_EQ_MSG(test, parse(test, text, &o, &error), 0, "'%s'", text);
	len = scnprintf(line, sizeof(line), "%s %s %s mode %d, %d %d s, queues %d %d, %d %d :%d",
			o.sessname, o.device_path, o.identity ?: "-", o.access_mode, o.hold_time,
			o.io_timeout, o.nr_poll_queues, o.nr_io_cons, o.allow_partial, o.tos,
			o.dest_port);
	for (i = 0; i < o.nr_paths; i++)
		len += scnprintf(line + len, sizeof(line) - len, " %s:%u", o.paths[i].text,
				 o.paths[i].port);
	KUNIT_ASSERT_STREQ_MSG(test, &line[0], expected, "'%s'", text);
}

static void map_defaults_and_repeats(struct kunit *test)
{
	expect_parsed(test, GOOD, "s vm1 - mode 1, 60 5 s, queues 0 0, 0 0 :1234");
	expect_parsed(test, "sessname=old access_mode=ro " GOOD "access_mode=migration hold_time=0",
		      "s vm1 - mode 2, 0 5 s, queues 0 0, 0 0 :1234");
}

static void map_ports_go_with_their_paths(struct kunit *test)
{
	expect_parsed(test, GOOD "path=a dest_port=1 path=b dest_port=2 path=c dest_port=3",
		      "s vm1 - mode 1, 60 5 s, queues 0 0, 0 0 :3 a:1 b:1 c:2");
}

static void map_any_order_case_and_spacing(struct kunit *test)
{
	static const char * const spaces[] = { " ", "\t", "\n", "\r\n", "\r\n\r\n\t" };
	static const char * const given[] = {
		"sessname=Lab", "Device_Path=/dev/a=b", "PATH=p", "dest_port=0x10",
		"access_mode=RO", "hold_time=-1", "io_timeout=010", "nr_poll_queues=-1",
		"identity=me", "allow_partial=1", "nr_io_cons=2", "tos=0xb8",
	};
	const char *words[ARRAY_SIZE(given)];
	char text[256];
	int round, i, other;

	memcpy(words, given, sizeof(words));
	for (round = 0; round < 200; round++) {
		text[0] = '\0';
		for (i = ARRAY_SIZE(words); i--;) {
			other = rtrs_test_below(i + 1);
			swap(words[i], words[other]);
			strlcat(text, spaces[rtrs_test_below(ARRAY_SIZE(spaces))], sizeof(text));
			strlcat(text, words[i], sizeof(text));
		}
		expect_parsed(test, text,
			      "Lab /dev/a=b me mode 0, -1 10 s, queues 4 2, 1 184 :16 p:16");
	}
}

static void map_errors_name_the_option(struct kunit *test)
{
	static const char * const bad[] = {
		"colour=red", "sessname=a.b", "sessname=a/b", "sessname=", "path",
		"device_path=../a", "dest_port=65536", "dest_port=-1", "access_mode=r",
		"hold_time=-2", "hold_time=604801", "hold_time=1s", "io_timeout=-1",
		"nr_poll_queues=5", "nr_poll_queues=4294967297", "allow_partial=2",
		"nr_io_cons=-1", "tos=256",
	};
	struct rnbd_option_error error;
	struct rnbd_map_options opts;
	char text[128];
	int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		snprintf(text, sizeof(text), GOOD "%s", bad[i]);
		KUNIT_ASSERT_EQ_MSG(test, parse(test, text, &opts, &error), -EINVAL, "%s", bad[i]);
		KUNIT_EXPECT_TRUE_MSG(test, error.why && strstarts(bad[i], error.option) &&
				      strlen(error.option) == strcspn(bad[i], "="), "%s", bad[i]);
	}
	KUNIT_ASSERT_EQ(test, parse(test, "sessname=s", &opts, &error), -EINVAL);
	KUNIT_EXPECT_STREQ(test, error.option, "device_path");

	strscpy(text, GOOD, sizeof(text));
	for (i = 1; i <= 7; i++) {
		strlcat(text, " path=p", sizeof(text));
		KUNIT_EXPECT_EQ(test, parse(test, text, &opts, &error), i <= 6 ? 0 : -ENOMEM);
	}
}

static struct kunit_case map_cases[] = {
	KUNIT_CASE(map_defaults_and_repeats),
	KUNIT_CASE(map_ports_go_with_their_paths),
	KUNIT_CASE(map_any_order_case_and_spacing),
	KUNIT_CASE(map_errors_name_the_option),
	{}
};

RTRS_TEST_SUITE("rnbd-map", map_cases);
