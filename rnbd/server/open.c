// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The steps of an OPEN, in their order: the exports say whether the client may have
 * the name and where it leads, the block device is opened, the rules of sharing are
 * checked, and the mapping is published.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/slab.h>

#include "device.h"
#include "export.h"
#include "map.h"
#include "open.h"
#include "session.h"
#include "sharing.h"
#include "sysfs.h"

/* What the exports granted before the block device was opened, and afterwards. */
struct rnbd_srv_open_grants {
	struct rnbd_srv_grant before;
	struct rnbd_srv_grant after;
};

static int rnbd_srv_open_granted(struct rnbd_srv_map *map, struct rnbd_srv_grant *grant)
{
	int err;

	mutex_lock(&rnbd_srv_mutex);
	err = rnbd_srv_export_authorize(map, grant);
	mutex_unlock(&rnbd_srv_mutex);
	if (err)
		return err;

	err = rnbd_srv_map_open_bdev(map, grant->path, grant->id);
	/* The client can tell an export whose device is missing from an unknown name. */
	if (grant->exported && (err == -ENOENT || err == -ENXIO))
		return -ENOMEDIUM;
	return err;
}

/*
 * Opening a block device can take long, so it was done without rnbd_srv_mutex, and
 * the exports are asked again. Returns -ERESTART if they lead elsewhere. From
 * that answer until the mapping is published the mutex is not dropped, so any later
 * change of the export finds the mapping.
 */
static int rnbd_srv_open_admit(struct rnbd_srv_map *map, struct rnbd_srv_open_grants *grants)
{
	int err;

	lockdep_assert_held(&rnbd_srv_mutex);
	rnbd_srv_await_predecessors(map);
	err = rnbd_srv_export_authorize(map, &grants->after);
	if (err)
		return err;
	if (strcmp(grants->before.path, grants->after.path) ||
	    strcmp(grants->before.id, grants->after.id))
		return -ERESTART;
	err = rnbd_srv_check_sharing(map);
	if (err)
		return err;
	return rnbd_srv_map_publish(map);
}

static int rnbd_srv_open_attempt(struct rnbd_srv_map *map, struct rnbd_srv_open_grants *grants)
{
	int err;

	err = rnbd_srv_open_granted(map, &grants->before);
	if (err)
		return err;

	mutex_lock(&rnbd_srv_mutex);
	err = rnbd_srv_open_admit(map, grants);
	mutex_unlock(&rnbd_srv_mutex);
	if (err)
		rnbd_srv_map_close_bdev(map);
	return err;
}

static struct rnbd_srv_map *rnbd_srv_open_new(struct rnbd_srv_sess *sess, const char *name,
					      enum rnbd_access_mode mode,
					      const struct rnbd_requester *who)
{
	struct rnbd_srv_open_grants *grants;
	struct rnbd_srv_map *map;
	int err = -ENOMEM;

	lockdep_assert_held(&sess->open_mutex);
	map = rnbd_srv_map_alloc(&sess->maps, name, mode, who, &rnbd_srv_map_ktype);
	if (!map)
		return ERR_PTR(err);
	grants = kvzalloc_obj(*grants);
	if (!grants)
		goto discard_map;
	do {
		err = rnbd_srv_open_attempt(map, grants);
	} while (err == -ERESTART);
	kvfree(grants);
	if (err)
		goto discard_map;

	rnbd_srv_log(&sess->log, pr_info, "opened %s (%pg, %s)", name, map->bdev,
		     rnbd_access_mode_name(mode));
	return map;

discard_map:
	rnbd_srv_map_discard(map);
	return ERR_PTR(err);
}

/*
 * Returns a mapping for rnbd_srv_map_put(), or the errno to refuse the OPEN with.
 * A failover can deliver an OPEN twice, so a name that the session has open gives
 * the mapping that it has.
 */
struct rnbd_srv_map *rnbd_srv_open(struct rnbd_srv_sess *sess, const char *name,
				   enum rnbd_access_mode mode, const struct rnbd_requester *who)
{
	struct rnbd_srv_map *map;

	mutex_lock(&sess->open_mutex);
	mutex_lock(&rnbd_srv_mutex);
	map = rnbd_srv_map_get_by_name(&sess->maps, name);
	if (!map && rnbd_srv_map_table_is_full(&sess->maps))
		map = ERR_PTR(-EMFILE);
	mutex_unlock(&rnbd_srv_mutex);
	if (!map)
		map = rnbd_srv_open_new(sess, name, mode, who);
	mutex_unlock(&sess->open_mutex);
	return map;
}
