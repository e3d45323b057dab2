// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl key list: the loaded secrets, and the sessions that depend on each. */
#include <stdio.h>

#include "command.h"
#include "index.h"
#include "key.h"
#include "output.h"
#include "path.h"

/* The modules of release 1.0.0 do not tell which secret a path has used. */
#define UNKNOWN	"unknown"

/* A secret that is loaded, or that a session has used. */
struct secret {
	const char *name, *fingerprint, *session;
};

static const char *label(const char *identity, const char *fingerprint)
{
	return format("%s %s", identity, fingerprint);
}

static const char *label_of(const void *item)
{
	const struct secret *secret = item;

	return label(key_identity(secret->name), secret->fingerprint);
}

static const char *name_of(const void *secret)
{
	return ((const struct secret *)secret)->name;
}

static void add_secret(struct list *secrets, struct secret secret)
{
	struct secret *copy = scratch(sizeof(*copy));

	*copy = secret;
	list_add(secrets, copy);
}

/* The server knows which secret each path has proved. */
static struct index used_secrets(void)
{
	struct list sessions = sysfs_list(SERVER_SESSIONS, ""), used = {};
	const char *session, *path, *fingerprint;

	list_for_each(session, &sessions) {
		struct list paths = paths_of(SERVER, session), fingerprints = {};
		const char *identity = session_identity(SERVER, session);

		list_for_each(path, &paths)
			list_add_once(&fingerprints, sysfs_read(path_dir(SERVER, session, path),
								"key_fingerprint") ?: UNKNOWN);
		list_for_each(fingerprint, &fingerprints)
			if (*identity)
				add_secret(&used,
					   (struct secret){ identity, fingerprint, session });
	}
	return index_by(&used, label_of);
}

static struct list loaded_secrets(enum side side)
{
	struct list names, fingerprints = key_fingerprints(side, &names), loaded = {};
	struct index by_name;
	const char *name;

	list_for_each(name, &names)
		add_secret(&loaded, (struct secret){ name, fingerprints.items[name_i] });
	by_name = index_by(&loaded, name_of);
	return index_items(&by_name);
}

static void describe_key(struct json_object *keys, enum side side, const struct secret *secret,
			 const struct index *used)
{
	struct list uses = index_all(used, label_of(secret)), sessions = {};
	struct json_object *key = json_append_object(keys);
	const struct secret *use;

	list_for_each(use, &uses)
		list_add(&sessions, use->session);
	json_set_text(key, "identity", key_identity(secret->name));
	json_set_text(key, "side", side_names[side]);
	json_set_flag(key, "old", key_is_old(secret->name));
	json_set_text(key, "fingerprint", secret->fingerprint);
	json_set_texts(key, "sessions", &sessions);
}

/* Adds the secrets that paths have used, and that are not known to be loaded any more. */
static void add_unloaded(struct json_object *array, const struct list *loaded,
			 const struct index *used)
{
	struct index known = index_by(loaded, label_of);
	struct list uses = index_items(used);
	const struct secret *use;

	list_for_each(use, &uses)
		if (index_first(used, label_of(use)) == use && !index_first(&known, label_of(use)))
			describe_key(array, SERVER, use, used);
}

static void add_side(struct json_object *keys, struct json_object *unloaded, enum side side)
{
	struct index used = side == SERVER ? used_secrets() : (struct index){};
	struct list loaded = loaded_secrets(side);
	const struct secret *secret;

	list_for_each(secret, &loaded)
		describe_key(keys, side, secret, &used);
	add_unloaded(unloaded, &loaded, &used);
}

static void add_row(struct libscols_table *table, struct json_object *key, const char *kind)
{
	table_add(table, NULL, (const char *[]){
		json_text(key, "identity"), json_text(key, "side"), kind,
		json_text(key, "fingerprint") ?: "-", json_join(key, "sessions") });
}

static void print_keys(struct json_object *document)
{
	struct libscols_table *table = table_new("IDENTITY,SIDE,SECRET,FINGERPRINT,USED BY");
	struct json_object *key;

	json_for_each(key, document, "keys")
		add_row(table, key, json_number(key, "old") ? "old" : "current");
	json_for_each(key, document, "other_keys")
		add_row(table, key, "other");
	if (scols_table_is_empty(table))
		puts("No keys.");
	table_print(table);
}

enum status cmd_key_list(const struct args *args)
{
	struct json_object *document = json_object_new_object();
	struct json_object *keys = json_set_array(document, "keys");
	struct json_object *others = json_set_array(document, "other_keys");

	for (enum side side = CLIENT; side <= SERVER; side++)
		if (wants_side(args, side))
			add_side(keys, others, side);
	document_print(document, option(args, OPT_JSON), print_keys);
	return OK;
}
