// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The server's keys, and its limits for each identity, in rtrsctl apply. A client needs
 * its key at every reconnect, so the key stays for as long as one of its mappings does.
 */
#include "apply.h"
#include "identity.h"
#include "key.h"

/* A mapping that needs an identity's key. */
struct need {
	const char *identity, *export, *session;
	bool away;
};

static enum status limit_identity(struct round *round, const char *name, const char *const *wanted)
{
	const char *actual[NR_IDENTITY_LIMITS];

	identity_read_limits(name, actual);
	if (limits_same(identity_limits, actual, wanted) ||
	    !announce(round, CHANGE("limit_identity", name), "give identity %s %s", name,
		      limits_describe(identity_limits, wanted)))
		return OK;
	return identity_write_limits(name, wanted);
}

/* The old secret is loaded first, so that a client which still has it is never refused. */
enum status apply_identity(struct round *round, const struct section *section)
{
	enum status status = limit_identity(round, section->name, section->identity.limits);

	if (!status && section->identity.old_secret)
		status = apply_key(round, SERVER, key_name(section->name, true),
				   section->identity.old_secret);
	if (status)
		return status;
	return apply_key(round, SERVER, key_name(section->name, false), section->identity.secret);
}

static void add_need(struct list *needs, const char *identity, const char *export,
		     const char *session, bool away)
{
	struct need *need = scratch(sizeof(*need));

	*need = (struct need){ identity, export, session, away };
	list_add(needs, need);
}

/*
 * The server forgets the identity of a writer whose session has ended. That writer may
 * resume under any identity that the export goes on allowing.
 */
static void add_absent_writers(const struct round *round, struct list *needs,
			       const struct export_spec *export)
{
	const struct section *section = config_find(round->config, SECTION_EXPORT, export->name);
	const struct list *allow = section ? &section->export.allow : &export->allow;
	struct list writers = export_writers(export->name);
	const struct export_writer *writer;
	const char *client;

	if (!section && !config_keeps(round->config, KEPT_EXPORTS, export->name))
		return;
	list_for_each(writer, &writers) {
		if (!same(writer->state, "away") || *session_identity(SERVER, writer->session))
			continue;
		list_for_each(client, allow)
			if (after_prefix(client, "id:") && list_has(&export->allow, client))
				add_need(needs, after_prefix(client, "id:"), export->name,
					 writer->session, true);
	}
}

static const char *identity_of(const void *need)
{
	return ((const struct need *)need)->identity;
}

static struct index needs_by_identity(struct round *round)
{
	struct list uses = index_items(round_uses(round)), exports = exports_all(), needs = {};
	const struct export_spec *export;
	const struct export_use *use;

	list_for_each(use, &uses)
		if (!use->closed)
			add_need(&needs, session_identity(SERVER, use->session), use->export,
				 use->session, false);
	list_for_each(export, &exports)
		add_absent_writers(round, &needs, export);
	return index_by(&needs, identity_of);
}

/* Removes those of @keys that no mapping needs, and returns the others. */
static struct list remove_unneeded(struct round *round, const struct list *keys, bool complain)
{
	struct index needs = keys->count ? needs_by_identity(round) : (struct index){};
	struct list left = {};
	const char *key;

	list_for_each(key, keys) {
		const struct need *need = index_first(&needs, key_identity(key));

		if (!need) {
			remove_key(round, SERVER, key);
			continue;
		}
		list_add(&left, key);
		if (complain)
			note_status(&round->status,
				    fail(IN_USE, "the key %s stays, as session %s %s %s", key,
					 need->session, need->away ? "may return to" : "maps",
					 need->export));
	}
	return left;
}

/*
 * Removes the keys that the file does not name, before any export admits new clients.
 * Returns those that mappings need for now. An identity that stays in the file has its
 * current key, so leaving out its old one ends a change of keys.
 */
struct list prune_idle_keys(struct round *round)
{
	struct list loaded = key_names(SERVER), dropped = {};
	const char *key;

	list_for_each(key, &loaded) {
		const char *identity = key_identity(key);
		const struct section *section = config_find(round->config, SECTION_IDENTITY,
							    identity);

		if (!section && !config_keeps(round->config, KEPT_IDENTITIES, identity))
			list_add(&dropped, key);
		else if (section && key_is_old(key) && !section->identity.old_secret)
			remove_key(round, SERVER, key);
	}
	return remove_unneeded(round, &dropped, false);
}

/*
 * Removes those of @keys whose mappings the edits of exports have closed. A client whose key
 * stays can still connect, so it keeps its limits too.
 */
void prune_identities(struct round *round, const struct list *keys)
{
	struct list left = remove_unneeded(round, keys, true), names = identities_limited();
	struct list identities = key_identities(&left);
	struct index held = index_of_texts(&identities);
	const char *none[NR_IDENTITY_LIMITS], *name;

	limits_lift(identity_limits, none);
	list_for_each(name, &names)
		if (!config_find(round->config, SECTION_IDENTITY, name) &&
		    !config_keeps(round->config, KEPT_IDENTITIES, name) &&
		    !index_first(&held, name))
			note_status(&round->status, limit_identity(round, name, none));
}
