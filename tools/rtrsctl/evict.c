// SPDX-License-Identifier: GPL-2.0-or-later
/* rtrsctl identity evict: take a client's keys away, and end its sessions. */
#include "command.h"
#include "export.h"
#include "key.h"
#include "path.h"
#include "result.h"

#define WAIT_SECONDS	30
#define PAUSE_SECONDS	0.05

static bool remove_keys(const char *identity)
{
	bool found = false;

	for (int old = false; old <= true; old++) {
		const char *name = key_name(identity, old);

		if (!key_is_loaded(SERVER, name))
			continue;
		die_on(key_unload(SERVER, name));
		result_say(CHANGE("remove_key", name), "remove the server's key %s", name);
		found = true;
	}
	return found;
}

static void name_losses(const struct list *sessions)
{
	struct list uses = export_uses();
	const struct export_use *use;
	const char *session;

	list_for_each(use, &uses)
		if (list_has(sessions, use->session))
			result_say(CHANGE("close", use->export, use->session),
				   "close the mapping of %s by session %s", use->export,
				   use->session);
	list_for_each(session, sessions)
		result_say(CHANGE("end_session", NULL, session), "end session %s", session);
}

/* A path that had proved its secret just before can still join, so this goes on to the end. */
static enum status end_sessions(const char *identity)
{
	double deadline = seconds_now() + WAIT_SECONDS;
	const char *session, *path;
	struct list left;

	while ((left = sessions_of(SERVER, identity)).count) {
		if (seconds_now() > deadline)
			return fail(IN_USE, "%s is cut off, but a disk still has IO of session %s",
				    identity, list_join(&left, ", "));
		list_for_each(session, &left) {
			struct list paths = paths_of(SERVER, session);

			list_for_each(path, &paths)
				sysfs_try_write(path_dir(SERVER, session, path), "disconnect", "1");
		}
		sleep_seconds(PAUSE_SECONDS);
	}
	return OK;
}

enum status cmd_identity_evict(const struct args *args)
{
	const char *identity = parse_identity(operand(args, 0));
	struct list sessions;
	bool had_keys;

	need_root();
	had_keys = remove_keys(identity);
	sessions = sessions_of(SERVER, identity);
	if (!had_keys && !sessions.count)
		return fail(NOT_FOUND, "the server has no key and no session of %s", identity);
	name_losses(&sessions);
	return end_sessions(identity);
}
