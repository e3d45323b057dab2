// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Names the mappings that an edit of an export closes. The kernel decides that and
 * has no dry run, so its rules are repeated here. A closings_*() function is called before
 * the edit, and closings_report() with its list afterwards.
 */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "closing.h"
#include "path.h"
#include "result.h"

enum outlook { STAYS, MAY_CLOSE, SHOULD_CLOSE, CLOSES };

struct closing {
	struct export_use *use;
	enum outlook outlook;
	const char *reason;
};

/* Of several reasons to close a mapping, the surest is shown. */
static void expect(struct closing *closing, enum outlook outlook, const char *reason)
{
	if (outlook <= closing->outlook)
		return;
	closing->outlook = outlook;
	closing->reason = reason;
}

static bool leads_elsewhere(const struct export_use *use, const char *before, const char *device)
{
	const char *number = sysfs_read("class/block", format("%s/dev", use->device));
	struct stat info;

	if (!number || stat(device, &info))
		return !same(before, device);
	return !same(number, format("%u:%u", major(info.st_rdev), minor(info.st_rdev)));
}

static bool admits_by_name(const struct list *allow, const char *identity)
{
	return list_has(allow, "any") || list_has(allow, format("id:%s", identity));
}

static bool admits_address(const struct list *allow, const char *address)
{
	const char *client;

	list_for_each(client, allow)
		if (network_covers(client, address))
			return true;
	return false;
}

static bool has_addresses(const struct list *allow)
{
	const char *client;

	list_for_each(client, allow)
		if (after_prefix(client, "ip:") || after_prefix(client, "gid:"))
			return true;
	return false;
}

static bool only_widens(const struct list *before, const struct list *allow)
{
	const char *client;

	list_for_each(client, before)
		if (!list_has(allow, client))
			return false;
	return true;
}

/*
 * The kernel tests the address that the disk was opened from, which sysfs does not show.
 * That was one which @before admits, and most likely the session still has a path from it.
 */
static void judge_client(struct closing *closing, const struct list *before,
			 const struct list *allow)
{
	const char *session = closing->use->session, *path;
	const char *identity = session_identity(SERVER, session);
	struct list paths = paths_of(SERVER, session);
	size_t admitted = 0, refused = 0;

	if (admits_by_name(allow, identity) || only_widens(before, allow))
		return;
	list_for_each(path, &paths) {
		const char *source = path_source(path);

		if (!admits_by_name(before, identity) && !admits_address(before, source))
			continue;
		if (admits_address(allow, source))
			admitted++;
		else
			refused++;
	}
	if (!has_addresses(allow))
		expect(closing, CLOSES, "its client is no longer allowed");
	else if (refused && !admitted)
		expect(closing, SHOULD_CLOSE, "its client is no longer allowed");
	else if (refused || !admitted)
		expect(closing, MAY_CLOSE, "not all of its client's addresses are allowed");
}

static const char *access_of(const struct export_use *use)
{
	return sysfs_read(use->dir, "access_mode");
}

/* When a migration is forbidden, its target stays only if no other writer does. */
static void judge_migration(struct closing *closing, const struct list *closings)
{
	const struct closing *other;

	if (!same(access_of(closing->use), "migration"))
		return;
	list_for_each(other, closings) {
		const char *access = access_of(other->use);

		if (other == closing || same(access, "ro"))
			continue;
		expect(closing, same(access, "rw") && !other->outlook ? SHOULD_CLOSE : MAY_CLOSE,
		       "the export now has one writer");
	}
}

static struct list closings_new(const struct index *uses, const char *name, enum outlook outlook,
				const char *reason)
{
	struct list found = index_all(uses, name), closings = {};
	struct export_use *use;

	list_for_each(use, &found) {
		struct closing *closing = scratch(sizeof(*closing));

		*closing = (struct closing){ use, outlook, reason };
		if (!use->closed)
			list_add(&closings, closing);
	}
	return closings;
}

/* On a server without exports, anyone has opened a device by its path. */
static const struct export_spec *terms_before(const char *name)
{
	struct export_spec *open = scratch(sizeof(*open));

	*open = (struct export_spec){ .device = name, .allow = split("any", ",") };
	return export_find(name) ?: open;
}

/* @edit adds or changes an export. The options that it leaves out stay as they are. */
struct list closings_foresee(const struct index *uses, const struct export_spec *edit)
{
	struct list closings = closings_new(uses, edit->name, STAYS,
					    "the export no longer allows it");
	const struct export_spec *before = closings.count ? terms_before(edit->name) : NULL;
	struct closing *closing;

	list_for_each(closing, &closings) {
		if (leads_elsewhere(closing->use, before->device, edit->device ?: before->device))
			expect(closing, CLOSES, "the export now has another device");
		if (same(edit->access, "ro") && !same(access_of(closing->use), "ro"))
			expect(closing, CLOSES, "the export is now read-only");
		if (edit->allow.count)
			judge_client(closing, &before->allow, &edit->allow);
	}
	if (same(edit->access, "rw"))
		list_for_each(closing, &closings)
			judge_migration(closing, &closings);
	return closings;
}

struct list closings_of_removal(const struct index *uses, const char *name)
{
	return closings_new(uses, name, CLOSES, "the export is removed");
}

/* An eviction has no dry run, so what it closes need not be foreseen. */
struct list closings_of_eviction(const struct index *uses, const char *name)
{
	return closings_new(uses, name, STAYS, "it is evicted");
}

/* A closed mapping has left sysfs when the edit returns, unless its IO hangs in the disk. */
static enum outlook outcome_of(const struct closing *closing)
{
	const struct export_use *use = closing->use;
	bool gone = !same(sysfs_read(use->dir, "mapping_path"), use->export);

	return gone || closing->outlook == CLOSES ? CLOSES : STAYS;
}

void closings_report(const struct list *closings, bool dry_run)
{
	const struct closing *closing;

	list_for_each(closing, closings) {
		enum outlook outlook = dry_run ? closing->outlook : outcome_of(closing);
		struct export_use *use = closing->use;

		if (outlook == STAYS)
			continue;
		use->closed = outlook != MAY_CLOSE;
		result_say(CHANGE(use->closed ? "close" : "perhaps_close", use->export,
				  use->session),
			   "%s the mapping of %s by session %s, as %s",
			   use->closed ? "close" : "perhaps close", use->export, use->session,
			   closing->reason);
	}
}
