// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl's command line. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "result.h"
#include "setting.h"

/* The options' codes start here, above those that getopt_long() returns for itself. */
#define FIRST_OPTION	256
#define MANY		SIZE_MAX

#define WITH(name)	(1ULL << OPT_##name)
#define WITH_SIDES	(WITH(CLIENT) | WITH(SERVER))
#define WITH_READING	(WITH_SIDES | WITH(SESSION) | WITH(JSON))
#define WITH_LOGIN	(WITH(PORT) | WITH(IDENTITY) | WITH(KEY_FILE))
#define WITH_IO_LIMITS	(WITH(MAX_READ_IOPS) | WITH(MAX_WRITE_IOPS) | \
			 WITH(MAX_READ_BANDWIDTH) | WITH(MAX_WRITE_BANDWIDTH))
#define WITH_TERMS	(WITH(ALLOW) | WITH(ACCESS) | WITH(ID) | WITH(ALLOW_TAKE_OVER) | \
			 WITH_IO_LIMITS)

static const struct {
	const char *name;
	const char *value;	/* NULL for a flag */
	const char *help;
	bool repeats;
} options[NR_OPTIONS] = {
	[OPT_ACCESS] = { "access", "MODE", "ro, rw (the default) or migration" },
	[OPT_ALL] = { "all", NULL, "every disk" },
	[OPT_ALLOW] = { "allow", "CLIENTS", "addresses, networks, id:IDENTITY or any", true },
	[OPT_ALLOW_PARTIAL] = { "allow-partial", NULL, "succeed once one path is up" },
	[OPT_ALLOW_TAKE_OVER] = { "allow-take-over", "yes|no", "let clients take it over" },
	[OPT_CLIENT] = { "client", NULL, "the client's side only" },
	[OPT_CONFIG] = { "config", "FILE", "a file or a folder, instead of /etc/rtrs" },
	[OPT_CONNECTIONS] = { "connections", "N", "IO connections per path; one per CPU if 0" },
	[OPT_COUNT] = { "count", "N", "stop after N" },
	[OPT_DISCOVER] = { "discover", NULL, "add a path to each other address of the server" },
	[OPT_DRY_RUN] = { "dry-run", NULL, "only say what would change" },
	[OPT_FORCE] = { "force", NULL, "even if IO fails or data is lost" },
	[OPT_HELP] = { "help", NULL, "show this help" },
	[OPT_ID] = { "id", "TEXT", "lets clients recognise the disk after a reboot" },
	[OPT_IDENTITY] = { "identity", "NAME", "authenticate under this name" },
	[OPT_INTERVAL] = { "interval", "SECONDS", "between readings; 1 by default" },
	[OPT_JSON] = { "json", NULL, "print JSON" },
	[OPT_KEY_FILE] = { "key-file", "FILE", "load the identity's secret from FILE" },
	[OPT_MAX_MEMORY] = { "max-memory", "SIZE", "of all its sessions, as in 256M; or none" },
	[OPT_MAX_READ_BANDWIDTH] = { "max-read-bandwidth", "RATE", "as in 200MiB/s; or none" },
	[OPT_MAX_READ_IOPS] = { "max-read-iops", "N", "reads a second, as in 20k; or none" },
	[OPT_MAX_SESSIONS] = { "max-sessions", "N", "sessions at a time; or none" },
	[OPT_MAX_WRITE_BANDWIDTH] = { "max-write-bandwidth", "RATE", "as in 200MiB/s; or none" },
	[OPT_MAX_WRITE_IOPS] = { "max-write-iops", "N", "writes a second, as in 20k; or none" },
	[OPT_OLD] = { "old", NULL, "the second secret that the server accepts" },
	[OPT_POLL_QUEUES] = { "poll-queues", "N", "queues for polled IO; one per CPU if -1" },
	[OPT_PORT] = { "port", "N", "the server's port; 1234 by default" },
	[OPT_QUICK] = { "quick", NULL, "fewer sizes, less data and two short jobs" },
	[OPT_RETRY] = { "retry", NULL, "keep trying what fails" },
	[OPT_SECONDS] = { "seconds", "N", "for each of the benchmark's jobs; 5 by default" },
	[OPT_SERVER] = { "server", NULL, "the server's side only" },
	[OPT_SESSION] = { "session", "NAME", "the session" },
	[OPT_SET] = { "set", "SETTING=VALUE", "a setting of the session or the disk", true },
	[OPT_SOFT_ROCE] = { "soft-roce", "INTERFACE", "first set up Soft-RoCE there", true },
	[OPT_TAKE_OVER] = { "take-over", NULL, "take the disk from the host that writes to it" },
	[OPT_TIMEOUT] = { "timeout", "SECONDS", "for a step without progress; 60 by default" },
	[OPT_VERSION] = { "version", NULL, "show the version" },
};

/*
 * Every command takes --json. One that has WITH(JSON) here prints a document of its own,
 * and for the others result.c prints what they have changed.
 */
static const struct command {
	const char *name;
	enum status (*run)(const struct args *args);
	const char *operands;
	size_t min, max;
	uint64_t options;
	const char *help;
	void (*more_help)(void);
} commands[] = {
	{ "discover", cmd_discover, "[[SOURCE@]SERVER]", 0, 1,
	  WITH(SESSION) | WITH_LOGIN | WITH(JSON), "List the exports that this client may map" },
	{ "map", cmd_map, "EXPORT [SOURCE@]SERVER...", 1, MANY,
	  WITH(SESSION) | WITH(ACCESS) | WITH_LOGIN | WITH(DISCOVER) |
	  WITH(ALLOW_PARTIAL) | WITH(CONNECTIONS) | WITH(POLL_QUEUES) | WITH(SET) | WITH(JSON) |
	  WITH(TAKE_OVER),
	  "Map a server's disk" },
	{ "unmap", cmd_unmap, "DISK...", 0, MANY, WITH(ALL) | WITH(FORCE), "Remove mapped disks" },
	{ "resize", cmd_resize, "DISK SIZE", 2, 2, WITH(FORCE), "Set a mapped disk's size" },
	{ "remap", cmd_remap, "DISK", 1, 1, WITH(FORCE) | WITH(TAKE_OVER),
	  "Reopen a disk that was not resumed" },
	{ "path add", cmd_path_add, "SESSION [SOURCE@]SERVER...", 2, MANY, 0, "Add paths" },
	{ "path remove", cmd_path_remove, "SESSION PATH", 2, 2, WITH(FORCE), "Delete a path" },
	{ "path reconnect", cmd_path_reconnect, "SESSION PATH", 2, 2, 0, "Connect a path anew" },
	{ "path disconnect", cmd_path_disconnect, "SESSION PATH", 2, 2, WITH(FORCE) | WITH(SERVER),
	  "Take a path down" },
	{ "link drain", cmd_link_drain, "INTERFACE|DEVICE[/PORT]|ADDRESS[/BITS]...", 1, MANY,
	  WITH(FORCE) | WITH(DRY_RUN), "Take down every session's paths over a network link" },
	{ "link restore", cmd_link_restore, "INTERFACE|DEVICE[/PORT]|ADDRESS[/BITS]...", 1, MANY,
	  WITH(DRY_RUN), "Connect every session's paths over a network link again" },
	{ "set", cmd_set, "[SESSION [PATH] | DISK] SETTING=VALUE...", 1, MANY, WITH(SERVER),
	  "Change policies, timeouts and limits", settings_print_help },
	{ "get", cmd_get, "[SESSION [PATH] | DISK]", 0, 2, WITH(SERVER) | WITH(JSON),
	  "Show the settings of a session, a path, a disk or the server", settings_print_help },
	{ "export add", cmd_export_add, "NAME DEVICE", 2, 2, WITH_TERMS,
	  "Offer a block device to clients" },
	{ "export change", cmd_export_change, "NAME", 1, 1, WITH_TERMS | WITH(DRY_RUN),
	  "Change who may map it, how, and its limits" },
	{ "export evict", cmd_export_evict, "NAME", 1, 1, WITH(SESSION),
	  "Take a disk away from its writers" },
	{ "export remove", cmd_export_remove, "NAME", 1, 1, WITH(FORCE), "Withdraw an export" },
	{ "export list", cmd_export_list, "", 0, 0, WITH(JSON), "Show the exports" },
	{ "export refresh", cmd_export_refresh, "", 0, 0, 0,
	  "Set the limits again for devices that have come back" },
	{ "identity limit", cmd_identity_limit, "IDENTITY", 1, 1,
	  WITH(MAX_SESSIONS) | WITH(MAX_MEMORY), "Limit a client's sessions and memory" },
	{ "identity evict", cmd_identity_evict, "IDENTITY", 1, 1, 0,
	  "Unload a client's secrets, and end its sessions" },
	{ "identity list", cmd_identity_list, "", 0, 0, WITH(JSON),
	  "Show those limits, and what is used" },
	{ "key generate", cmd_key_generate, "FILE", 1, 1, 0, "Write a new secret to a file" },
	{ "key add", cmd_key_add, "IDENTITY FILE", 2, 2, WITH_SIDES | WITH(OLD),
	  "Load or replace a secret; the server's, unless --client" },
	{ "key remove", cmd_key_remove, "IDENTITY", 1, 1, WITH_SIDES | WITH(OLD),
	  "Unload a secret" },
	{ "key list", cmd_key_list, "", 0, 0, WITH_SIDES | WITH(JSON),
	  "Show the secrets' fingerprints, and who uses them" },
	{ "status", cmd_status, "[SESSION]", 0, 1, WITH_READING, "Show sessions, paths and disks" },
	{ "top", cmd_top, "[SESSION]", 0, 1, WITH_READING | WITH(INTERVAL) | WITH(COUNT),
	  "Show the load on each path and disk" },
	{ "events", cmd_events, "[SESSION]", 0, 1, WITH_READING | WITH(COUNT), "Follow changes" },
	{ "metrics", cmd_metrics, "[SESSION]", 0, 1, WITH_READING,
	  "Print counters for Prometheus" },
	{ "doctor", cmd_doctor, "[[SOURCE@]SERVER...]", 0, MANY,
	  WITH(CONFIG) | WITH(SOFT_ROCE) | WITH_LOGIN | WITH(JSON),
	  "Check this machine and its links" },
	{ "selftest serve", cmd_selftest_serve, "", 0, 0, WITH(ALLOW) | WITH(TIMEOUT) | WITH(JSON),
	  "Offer a scratch disk in memory to one self-test" },
	{ "selftest run", cmd_selftest_run, "[SOURCE@]SERVER...", 1, MANY,
	  WITH_LOGIN | WITH(QUICK) | WITH(SECONDS) |
	  WITH(TIMEOUT) | WITH(JSON), "Test IO, failover and speed on it, and print a report" },
	{ "apply", cmd_apply, "", 0, 0,
	  WITH_SIDES | WITH(CONFIG) | WITH(DRY_RUN) | WITH(FORCE) | WITH(RETRY),
	  "Bring the machine to the state in /etc/rtrs/rtrs.conf and conf.d" },
	{ "save", cmd_save, "", 0, 0, WITH_SIDES | WITH(JSON),
	  "Print the running state as a configuration file, without secrets" },
};

static void add_option(struct args *args, enum option_id id, const char *value)
{
	const char *earlier = option(args, id);

	if (earlier && !options[id].repeats && !same(earlier, value))
		die(BAD_INPUT, "--%s is given as both '%s' and '%s'", options[id].name, earlier,
		    value);
	list_add(&args->options[id], value);
}

/* Options may stand anywhere, even before the command. */
static void parse_arguments(int argc, char **argv, struct args *args)
{
	struct option table[NR_OPTIONS + 1] = {};
	int code;

	for (int id = 0; id < NR_OPTIONS; id++)
		table[id] = (struct option){ options[id].name, !!options[id].value, NULL,
					     FIRST_OPTION + id };
	while ((code = getopt_long(argc, argv, "-:h", table, NULL)) != -1) {
		if (code == 1)
			list_add(&args->operands, trim(optarg));
		else if (code == 'h')
			add_option(args, OPT_HELP, "");
		else if (code == ':')
			die(BAD_INPUT, "%s needs a value", argv[optind - 1]);
		else if (code >= FIRST_OPTION)
			add_option(args, code - FIRST_OPTION, optarg ? trim(optarg) : "");
		else
			die(BAD_INPUT, "bad option '%s'; see 'rtrsctl --help'",
			    optopt && optopt < FIRST_OPTION ? format("-%c", optopt) :
							      argv[optind - 1]);
	}
	while (optind < argc)
		list_add(&args->operands, trim(argv[optind++]));
}

static void drop_operands(struct args *args, size_t count)
{
	args->operands.items += count;
	args->operands.count -= count;
}

/*
 * Finds the command, and takes its words off the operands. Returns NULL if help is
 * asked for a group of commands, such as "path".
 */
static const struct command *find_command(struct args *args)
{
	const char *first = operand(args, 0), *second = operand(args, 1);
	struct list siblings = {};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		struct list words = split(commands[i].name, " ");

		if (!is_word(first, words.items[0]))
			continue;
		if (words.count == 1 || (second && is_word(second, words.items[1]))) {
			drop_operands(args, words.count);
			return &commands[i];
		}
		list_add(&siblings, words.items[1]);
	}
	if (!siblings.count)
		die(BAD_INPUT, "no command '%s'; see 'rtrsctl --help'", first);
	if (!option(args, OPT_HELP))
		die(BAD_INPUT, "'%s' takes one of: %s", first, list_join(&siblings, ", "));
	return NULL;
}

/* Lists the commands of one group, such as "path", or all of them if @group is NULL. */
static void print_overview(FILE *stream, const char *group)
{
	const char *prefix = group ? format("%s ", group) : "";

	for (char *c = (char *)prefix; *c; c++)
		*c = tolower((unsigned char)*c);
	fprintf(stream, "Usage: rtrsctl %sCOMMAND [OPTION...] [ARGUMENT...]\n\n", prefix);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (after_prefix(commands[i].name, prefix))
			fprintf(stream, "  %-17s %s\n", commands[i].name, commands[i].help);
	fprintf(stream, "\nSee 'rtrsctl %sCOMMAND --help' and rtrsctl(8).\n", prefix);
}

static const char *usage(const struct command *command)
{
	return trim(format("rtrsctl %s [OPTION...] %s", command->name, command->operands));
}

static bool takes(const struct command *command, enum option_id id)
{
	return (command->options | WITH(JSON)) & (1ULL << id);
}

static void print_help(const struct command *command)
{
	printf("Usage: %s\n%s.\n\n", usage(command), command->help);
	for (int id = 0; id < NR_OPTIONS; id++)
		if (takes(command, id))
			printf("  --%-24s %s\n",
			       format("%s %s", options[id].name, options[id].value ?: ""),
			       options[id].help);
	if (command->more_help)
		command->more_help();
}

static enum status run(const struct command *command, const struct args *args)
{
	result_begin(option(args, OPT_JSON) && !(command->options & WITH(JSON)),
		     option(args, OPT_DRY_RUN));
	for (int id = 0; id < NR_OPTIONS; id++)
		if (option(args, id) && !takes(command, id))
			return fail(BAD_INPUT, "'%s' has no option --%s", command->name,
				    options[id].name);
	if (args->operands.count < command->min || args->operands.count > command->max)
		return fail(BAD_INPUT, "usage: %s", usage(command));
	return command->run(args);
}

static enum status dispatch(struct args *args)
{
	const struct command *command;

	if (option(args, OPT_VERSION)) {
		puts("rtrsctl " VERSION);
		return OK;
	}
	if (operand(args, 0) && is_word(operand(args, 0), "help")) {
		drop_operands(args, 1);
		add_option(args, OPT_HELP, "");
	}
	command = operand(args, 0) ? find_command(args) : NULL;
	if (!command) {
		print_overview(option(args, OPT_HELP) ? stdout : stderr, operand(args, 0));
		return option(args, OPT_HELP) ? OK : BAD_INPUT;
	}
	if (!option(args, OPT_HELP))
		return run(command, args);
	print_help(command);
	return OK;
}

int main(int argc, char **argv)
{
	struct args args = {};
	enum status status;

	/* The locale only decides how tables are drawn. Numbers and messages never vary. */
	setlocale(LC_CTYPE, "");
	/* modprobe and rdma are in sbin, which the PATH of cron and of plain users lacks. */
	setenv("PATH", format("%s:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin:/bin"), true);
	parse_arguments(argc, argv, &args);
	scratch_keep();
	status = dispatch(&args);
	result_end(status);
	if (fflush(stdout) || ferror(stdout))
		return fail(FAILED, "cannot write the output: %s", strerror(errno));
	return status;
}
