// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Addresses, from text and back.
 */
#include <net/net_namespace.h>
#include <rdma/ib.h>

#include "core/addr.h"
#include "core/path.h"
#include "rtrs.h"
#include "rtrs-kunit.h"

#define GID_1	"gid:fe80:0000:0000:0000:0000:0000:0000:0001"

struct parsed {
	struct sockaddr_storage src;
	struct sockaddr_storage dst;
	struct rtrs_addr addr;
	char text[RTRS_PATH_NAME_SIZE];
};

static int parse(struct parsed *out, const char *text, size_t len, u16 port)
{
	int err;

	memset(out, 0x55, sizeof(*out));
	out->addr = (struct rtrs_addr){ &out->src, &out->dst };
	err = rtrs_addr_to_sockaddr(text, len, port, &out->addr);
	if (!err)
		rtrs_addr_to_str(&out->addr, out->text, sizeof(out->text));
	return err;
}

static void addr_accepted_forms(struct kunit *test)
{
	static const char * const forms[][2] = {
		{ "ip:192.0.2.1", "ip:192.0.2.1" },
		{ "ip:192.0.2.1,ip:192.0.2.2", "ip:192.0.2.1@ip:192.0.2.2" },
		{ "ip:192.0.2.1@ip:192.0.2.2", "ip:192.0.2.1@ip:192.0.2.2" },
		{ " IP:192.0.2.1 ,\tIp:192.0.2.2\r\n", "ip:192.0.2.1@ip:192.0.2.2" },
		{ "ip:2001:DB8:0:0:0:0:0:1", "ip:2001:db8::1" },
		{ "ip:::1@ip:::ffff:192.0.2.1", "ip:::1@ip:::ffff:192.0.2.1" },
		{ "ip:fe80::1%lo", "ip:fe80::1" },
		{ "gid:fe80::1", GID_1 },
		{ "GID:FE80::1," GID_1, GID_1 "@" GID_1 },
	};
	struct parsed out;
	int i;

	for (i = 0; i < ARRAY_SIZE(forms); i++) {
		KUNIT_ASSERT_EQ_MSG(test, parse(&out, forms[i][0], SIZE_MAX, 1), 0,
				    "'%s'", forms[i][0]);
		KUNIT_EXPECT_STREQ(test, &out.text[0], forms[i][1]);
	}
}

static void expect_refused(struct kunit *test, const char * const *texts, int err)
{
	struct parsed out;

	for (; *texts; texts++)
		KUNIT_EXPECT_EQ_MSG(test, parse(&out, *texts, strlen(*texts), 1), err,
				    "'%s'", *texts);
}

static void addr_refused_forms(struct kunit *test)
{
	static const char * const malformed[] = {
		"ip:", "ip:192.0.2", "ip:192.0.2.256", "ip:192.0.2.1x", "ip:192.0.2.1:80",
		"ip:192.0.2.1 x", "ip:192.0.2.1\nx", "ip:::1x", "ip:1::2::3",
		"ip:fe80::1%absent0", "gid:", "gid:192.0.2.1", "gid:fe80::1x",
		"@ip:192.0.2.1", "192.0.2.1@ip:192.0.2.2",
		"ip:192.0.2.1@ip:192.0.2.2@ip:192.0.2.3", GID_1 GID_1, NULL
	};
	static const char * const without_prefix[] = {
		"", "192.0.2.1", "tcp:192.0.2.1", "ip", "ip:192.0.2.1@192.0.2.2",
		"ip:192.0.2.1@", NULL
	};

	expect_refused(test, malformed, -EINVAL);
	expect_refused(test, without_prefix, -EPROTONOSUPPORT);
}

static void addr_only_len_bytes_count(struct kunit *test)
{
	struct parsed out;

	KUNIT_ASSERT_EQ(test, parse(&out, "ip:192.0.2.123@ip:192.0.2.4", 13, 1), 0);
	KUNIT_EXPECT_NULL(test, out.addr.src);
	KUNIT_EXPECT_STREQ(test, &out.text[0], "ip:192.0.2.12");
}

static void addr_ports_and_scope(struct kunit *test)
{
	struct parsed out;
	struct sockaddr_in *src4 = (void *)&out.src, *dst4 = (void *)&out.dst;
	struct sockaddr_in6 *dst6 = (void *)&out.dst;
	struct sockaddr_ib *ib = (void *)&out.dst;

	KUNIT_ASSERT_EQ(test, parse(&out, "ip:192.0.2.1@ip:192.0.2.2", SIZE_MAX, 1234), 0);
	KUNIT_EXPECT_EQ(test, ntohs(src4->sin_port), 0);
	KUNIT_EXPECT_EQ(test, ntohs(dst4->sin_port), 1234);

	KUNIT_ASSERT_EQ(test, parse(&out, "ip:fe80::1%lo", SIZE_MAX, 65535), 0);
	KUNIT_EXPECT_EQ(test, ntohs(dst6->sin6_port), 65535);
	KUNIT_EXPECT_EQ(test, dst6->sin6_scope_id, LOOPBACK_IFINDEX);

	/* A port with its top bit set must not be sign-extended. */
	KUNIT_ASSERT_EQ(test, parse(&out, GID_1, SIZE_MAX, 0x8001), 0);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(ib->sib_sid), 0x013F8001);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(ib->sib_sid_mask), U64_MAX);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(ib->sib_pkey), 0xFFFF);
}

static void addr_printing_fits_the_buffer(struct kunit *test)
{
	static const char text[] = "ip:192.0.2.1@ip:192.0.2.2";
	struct parsed out;
	int size, len;

	KUNIT_ASSERT_EQ(test, parse(&out, text, SIZE_MAX, 1), 0);
	for (size = 1; size <= sizeof(text); size++) {
		memset(out.text, '#', sizeof(out.text));
		len = rtrs_addr_to_str(&out.addr, out.text, size);
		KUNIT_EXPECT_EQ(test, len, size - 1);
		KUNIT_EXPECT_EQ(test, strncmp(out.text, text, len), 0);
		KUNIT_EXPECT_TRUE(test, !out.text[len] && out.text[size] == '#');
	}

	out.dst.ss_family = AF_UNIX;
	sockaddr_to_str((struct sockaddr *)&out.dst, out.text, sizeof(out.text));
	KUNIT_EXPECT_STREQ(test, &out.text[0], "<invalid address family>");
}

static void addr_same_host_ignores_port(struct kunit *test)
{
	static const char * const hosts[] = {
		"ip:192.0.2.1", "ip:192.0.2.2", "ip:fe80::1", "ip:fe80::2", "gid:fe80::1",
		"gid:fe80::2",
	};
	struct sockaddr_storage first;
	struct parsed out;
	int i, j;

	for (i = 0; i < ARRAY_SIZE(hosts); i++) {
		KUNIT_ASSERT_EQ(test, parse(&out, hosts[i], SIZE_MAX, 1), 0);
		rtrs_addr_copy(&first, &out.dst);
		for (j = 0; j < ARRAY_SIZE(hosts); j++) {
			KUNIT_ASSERT_EQ(test, parse(&out, hosts[j], SIZE_MAX, 2), 0);
			KUNIT_EXPECT_EQ(test, rtrs_addr_same_host(&first, &out.dst), i == j);
		}
	}
}

/* Whatever is accepted prints as a text that means the same addresses. */
static void addr_random_typos(struct kunit *test)
{
	static const char keys[] = "019af:.,@%\n ipgd";
	static const char * const bases[] = {
		"ip:192.0.2.1@ip:192.0.2.2", "ip:2001:db8::1,ip:fe80::2%1", "gid:fe80::1:2",
	};
	struct sockaddr_storage dst;
	int round, accepted = 0;
	struct parsed out;
	char text[RTRS_PATH_NAME_SIZE];

	for (round = 0; round < RTRS_TEST_ROUNDS / 10; round++) {
		int len = strscpy(text, bases[round % ARRAY_SIZE(bases)], sizeof(text));

		text[rtrs_test_below(len)] = keys[rtrs_test_below(sizeof(keys))];
		if (parse(&out, text, len, 1))
			continue;
		accepted++;
		dst = out.dst;
		strscpy(text, out.text, sizeof(text));
		KUNIT_ASSERT_EQ_MSG(test, parse(&out, text, SIZE_MAX, 1), 0, "'%s'", text);
		KUNIT_ASSERT_STREQ(test, &out.text[0], &text[0]);
		KUNIT_ASSERT_TRUE(test, rtrs_addr_same_host(&dst, &out.dst));
	}
	KUNIT_EXPECT_TRUE(test, accepted > round / 20 && accepted < round / 2);
}

static struct kunit_case addr_cases[] = {
	KUNIT_CASE(addr_accepted_forms),
	KUNIT_CASE(addr_refused_forms),
	KUNIT_CASE(addr_only_len_bytes_count),
	KUNIT_CASE(addr_ports_and_scope),
	KUNIT_CASE(addr_printing_fits_the_buffer),
	KUNIT_CASE(addr_same_host_ignores_port),
	KUNIT_CASE(addr_random_typos),
	{}
};

RTRS_TEST_SUITE("rtrs-addr", addr_cases);
