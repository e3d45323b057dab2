// SPDX-License-Identifier: GPL-2.0-or-later
/* Secrets, in files and in the modules' keyrings. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <keyutils.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "fingerprint.h"
#include "key.h"
#include "result.h"

#define IDENTITY_MAX	63
#define SECRET_MIN	16
#define SECRET_MAX	256
#define KEY_FILE_MAX	1024
#define RANDOM_BYTES	32

const char *parse_identity(const char *identity)
{
	bool valid = *identity && strlen(identity) <= IDENTITY_MAX;

	for (const char *c = identity; *c; c++)
		valid &= isascii(*c) && (isalnum(*c) || strchr("._@-", *c));
	if (!valid)
		die(BAD_INPUT, "'%s': an identity is 1 to %d letters, digits and ._@-",
		    identity, IDENTITY_MAX);
	return identity;
}

const char *key_name(const char *identity, bool old)
{
	return format("%s:%s", old ? "rtrs-old" : "rtrs", parse_identity(identity));
}

const char *key_identity(const char *name)
{
	return after_prefix(name, "rtrs-old:") ?: after_prefix(name, "rtrs:") ?: name;
}

bool key_is_old(const char *name)
{
	return after_prefix(name, "rtrs-old:");
}

struct list key_identities(const struct list *names)
{
	struct list identities = {};
	const char *name;

	list_for_each(name, names)
		list_add(&identities, key_identity(name));
	return identities;
}

static FILE *open_key_file(const char *file, const char *typed)
{
	FILE *stream = same(file, "-") ? stdin : fopen(file, "re");
	struct stat info;

	/* The message leaves the name out, as it may be a secret that was typed in its place. */
	if (!stream && !strpbrk(typed, "/.") && strlen(typed) >= SECRET_MIN)
		die(BAD_INPUT, "no such key file; give the name of a file, not the secret");
	if (!stream || fstat(fileno(stream), &info))
		die(BAD_INPUT, "cannot read %s: %s", file, strerror(errno));
	if (stream != stdin && S_ISREG(info.st_mode) && (info.st_mode & 0007))
		die(BAD_INPUT, "%s is open to every user; run chmod 600 on it", file);
	return stream;
}

/*
 * Returns the secret in a key file. A secret is one word of text, so that it survives
 * editors and the clipboard. @typed is the file's name as the user gave it.
 */
const char *key_read_file(const char *file, const char *typed)
{
	FILE *stream = open_key_file(file, typed);
	char *secret = scratch(KEY_FILE_MAX + 1);
	size_t len;
	bool valid;

	prctl(PR_SET_DUMPABLE, 0);
	len = fread(secret, 1, KEY_FILE_MAX, stream);
	if (ferror(stream))
		die(BAD_INPUT, "cannot read %s: %s", file, strerror(errno));
	fclose(stream);

	valid = len < KEY_FILE_MAX && strlen(secret) == len;
	secret = trim(skip_bom(secret));
	for (len = 0; secret[len]; len++)
		valid &= secret[len] > ' ' && secret[len] <= '~';
	if (!valid || len < SECRET_MIN || len > SECRET_MAX)
		die(BAD_INPUT, "%s must hold one word of %d to %d ASCII characters", file,
		    SECRET_MIN, SECRET_MAX);
	return secret;
}

static key_serial_t keyring_of(enum side side)
{
	return atoi(sysfs_read(transport_parameters(side), "keyring") ?: "0");
}

/* Returns the names of one side's keys. @serials gets their serial numbers in the same order. */
static struct list read_keyring(enum side side, key_serial_t **serials)
{
	key_serial_t keyring = keyring_of(side), *all = NULL;
	struct list names = {};
	long size;

	size = keyring ? keyctl_read_alloc(keyring, (void **)&all) : 0;
	if (size < 0)
		die(FAILED, "cannot read the %s's keys: %s", side_names[side], strerror(errno));
	*serials = scratch(size);
	for (size_t i = 0; i < size / sizeof(*all); i++) {
		char *description;

		if (keyctl_describe_alloc(all[i], &description) < 0)
			continue;
		(*serials)[names.count] = all[i];
		list_add(&names, format("%s", strrchr(description, ';') + 1));
		free(description);
	}
	free(all);
	return names;
}

struct list key_names(enum side side)
{
	key_serial_t *serials;

	return read_keyring(side, &serials);
}

/* Returns the names of the keys that the client's open sessions need to reconnect. */
struct list keys_in_use(void)
{
	struct list sessions = sysfs_list(CLIENT_SESSIONS, ""), names = {};
	const char *session;

	list_for_each(session, &sessions) {
		const char *identity = session_identity(CLIENT, session);

		if (*identity)
			list_add(&names, key_name(identity, false));
	}
	return names;
}

bool key_is_loaded(enum side side, const char *name)
{
	struct list names = key_names(side);

	return list_has(&names, name);
}

/* Returns the fingerprint of each of the @names, or "" where it is not known. */
struct list key_fingerprints(enum side side, struct list *names)
{
	struct list fingerprints = {};
	key_serial_t *serials;
	const char *name;

	*names = read_keyring(side, &serials);
	list_for_each(name, names)
		list_add(&fingerprints, fingerprint_stored(side, name, serials[name_i]) ?: "");
	return fingerprints;
}

/* Returns NULL if the key is not loaded, or its fingerprint is not known. */
const char *key_fingerprint(enum side side, const char *name)
{
	key_serial_t *serials;
	struct list names = read_keyring(side, &serials);

	for (size_t i = 0; i < names.count; i++)
		if (same(names.items[i], name))
			return fingerprint_stored(side, name, serials[i]);
	return NULL;
}

/* @secret, from @file, does not take the place of the client's key. */
void key_warn_not_replaced(const char *identity, const char *secret, const char *file)
{
	if (same(key_fingerprint(CLIENT, key_name(identity, false)), fingerprint_of(secret)))
		return;
	warning("%s is not used, as the key for %s that is loaded may be in use; %s", file,
		identity, format("'rtrsctl key add --client %s %s' replaces it", identity, file));
}

/*
 * Loads or replaces a key. Only a process that possesses a key may update it, and none
 * possesses the modules' keyrings. So a new key is made in this thread's keyring and
 * linked into the module's, which replaces the old one in a single step.
 */
enum status key_load(enum side side, const char *name, const char *secret)
{
	enum status status = modules_load_ours(side, NULL, "authentication");
	key_serial_t key;

	if (status)
		return status;
	need_root();
	key = add_key("logon", name, secret, strlen(secret), KEY_SPEC_THREAD_KEYRING);
	if (key < 0 || keyctl_link(key, keyring_of(side)))
		return fail(FAILED, "cannot load the key %s: %s", name, strerror(errno));
	keyctl_unlink(key, KEY_SPEC_THREAD_KEYRING);
	fingerprint_store(side, name, key, secret);
	return OK;
}

enum status key_unload(enum side side, const char *name)
{
	key_serial_t *serials;
	struct list names = read_keyring(side, &serials);

	for (size_t i = 0; i < names.count; i++) {
		if (!same(names.items[i], name))
			continue;
		if (keyctl_unlink(serials[i], keyring_of(side)))
			return fail(FAILED, "cannot remove the key %s: %s", name, strerror(errno));
		return OK;
	}
	return fail(NOT_FOUND, "the %s has no key %s", side_names[side], name);
}

enum status cmd_key_generate(const struct args *args)
{
	const char *file = operand(args, 0), *secret = random_hex(RANDOM_BYTES);
	int fd;

	if (same(file, "-") && result_is_json()) {
		result_set("secret", secret);
		return OK;
	}
	fd = same(file, "-") ? dup(STDOUT_FILENO) : open(file, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (fd < 0 || dprintf(fd, "%s\n", secret) < 0 || close(fd))
		die(errno == EEXIST ? IN_USE : FAILED, "cannot create %s: %m", file);
	result_note(CHANGE("generate_key", file), "write a new secret to %s", file);
	return OK;
}

static enum side chosen_side(const struct args *args)
{
	if (option(args, OPT_CLIENT) && option(args, OPT_SERVER))
		die(BAD_INPUT, "give --client or --server, not both");
	if (option(args, OPT_CLIENT) && option(args, OPT_OLD))
		die(BAD_INPUT, "only the server has --old keys");
	return option(args, OPT_CLIENT) ? CLIENT : SERVER;
}

enum status cmd_key_add(const struct args *args)
{
	const char *name = key_name(operand(args, 0), option(args, OPT_OLD));
	enum side side = chosen_side(args);
	const char *secret = key_read_file(operand(args, 1), operand(args, 1));

	if (side == SERVER && !option(args, OPT_SERVER))
		server_warn_of_start("; for a client's key, give --client");
	die_on(key_load(side, name, secret));
	result_note(CHANGE("add_key", name), "load the %s's key %s", side_names[side], name);
	return OK;
}

static void warn_of_sessions(enum side side, const char *identity)
{
	struct list users = sessions_of(side, identity);

	if (users.count)
		warning("these sessions may no longer be able to reconnect: %s",
			list_join(&users, ", "));
}

enum status cmd_key_remove(const struct args *args)
{
	const char *name = key_name(operand(args, 0), option(args, OPT_OLD));
	enum side side = chosen_side(args);

	die_on(key_unload(side, name));
	if (!key_is_old(name))
		warn_of_sessions(side, key_identity(name));
	result_note(CHANGE("remove_key", name), "remove the %s's key %s", side_names[side], name);
	return OK;
}
