// SPDX-License-Identifier: GPL-2.0-or-later
/* A peer that holds the kernel's server or client to the protocol pages. */
#include <fnmatch.h>
#include <getopt.h>

#include "check.h"

static const char usage[] =
	"Usage: peer [OPTION...] PATTERN...\n"
	"Runs the checks whose names match, in both protocols. In answer-*, reply-* and\n"
	"mute the peer is the server, of this machine's client. The disks are overwritten.\n"
	"  -a ADDRESS    the server's address; again for its second link\n"
	"  -s ADDRESS    the client's address; again for its second link\n"
	"  -p PORT       1234 by default\n"
	"  -2, -x        only protocol 2.0, or only the extended protocol\n"
	"  -d NAME       a disk that keeps its data\n"
	"  -w NAME       one that delays its writes\n"
	"  -z NAME       one whose reads leave their buffer as it is\n"
	"  -i ID:SECRET  an identity that the kernel knows; again for a second one\n"
	"  -n NAME       the name of every session\n"
	"  -c COUNT      for limit-* and flood\n"
	"  -t SECONDS    the longest wait for anything; 20 by default\n"
	"  -v            say what is being tried\n";

static const struct check *const lists[] = {
	good_client_checks, connect_checks, request_checks, isolation_checks, block_checks,
	auth_checks, limit_checks, answer_checks, reply_checks,
};

struct options opt = { .port = 1234, .patience = 20 };

static enum protocols protocols = BOTH;

static noreturn void refuse(const char *text, const char *detail)
{
	fprintf(stderr, "%s%s\n", text, detail);
	exit(2);
}

static void set_next(const char *pair[2], const char *value)
{
	pair[!!pair[0]] = value;
}

static void take_option(int letter, char *value)
{
	switch (letter) {
	case 'a':
		return set_next(opt.server, value);
	case 's':
		return set_next(opt.source, value);
	case 'i':
		set_next(opt.identity, strsep(&value, ":"));
		return set_next(opt.secret, value ?: "");
	case 'p':
		opt.port = atoi(value);
		break;
	case '2':
	case 'x':
		protocols = letter == 'x' ? EXT : V2;
		break;
	case 'd':
		opt.disk = value;
		break;
	case 'w':
		opt.slow_disk = value;
		break;
	case 'z':
		opt.null_disk = value;
		break;
	case 'n':
		opt.name = value;
		break;
	case 'c':
		opt.count = atoi(value);
		break;
	case 't':
		opt.patience = atoi(value);
		break;
	case 'v':
		opt.verbose = true;
		break;
	default:
		refuse(usage, "");
	}
}

/* Returns the number of failures. */
static int run_matching(const char *pattern)
{
	int runs = 0, failures = 0;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct check *check = lists[i]; check->name; check++) {
			for (enum protocols protocol = V2; protocol <= EXT; protocol++) {
				if (fnmatch(pattern, check->name, 0) ||
				    !(protocol & protocols & check->protocols))
					continue;
				opt.features = protocol == EXT ? FEATURE_EXT : 0;
				failures += !check_run(check);
				runs++;
			}
		}
	}
	if (!runs)
		refuse("no check matches ", pattern);
	return failures;
}

int main(int argc, char **argv)
{
	int letter, failures = 0;

	setlinebuf(stdout);
	while ((letter = getopt(argc, argv, "a:s:p:2xd:w:z:i:n:c:t:v")) != -1)
		take_option(letter, optarg);
	if (optind == argc || !opt.server[0])
		refuse(usage, "");
	while (optind < argc)
		failures += run_matching(argv[optind++]);
	return !!failures;
}
