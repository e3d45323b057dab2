// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A block device may have any number of readers, and one writer. A mapping with the
 * access mode "migration" may join one other writer. A closing mapping still counts,
 * because its writes may not have left the disk.
 *
 * The functions here judge a new mapping, whose block device is open but which is
 * not yet published.
 */

#include "device.h"
#include "map.h"
#include "sharing.h"

/* A mapping's directory has its session's name, so two such mappings cannot share a device. */
static bool rnbd_srv_same_sess_name(const struct rnbd_srv_map *a, const struct rnbd_srv_map *b)
{
	return !strcmp(a->table->sess_name, b->table->sess_name);
}

/* A predecessor is a closing mapping with the directory, or the right to write, that @map needs. */
static struct rnbd_srv_map *rnbd_srv_find_predecessor(const struct rnbd_srv_map *map)
{
	struct rnbd_srv_dev *dev = rnbd_srv_dev_find(map->bdev);
	struct rnbd_srv_map *other;

	if (!dev)
		return NULL;
	list_for_each_entry(other, &dev->maps, dev_node) {
		if (!other->closing)
			continue;
		if (rnbd_srv_same_sess_name(map, other) ||
		    (other->mode != RNBD_ACCESS_RO && map->mode != RNBD_ACCESS_RO))
			return other;
	}
	return NULL;
}

/*
 * A client that reconnects at once must not be refused because its own earlier
 * mapping is still closing. This drops rnbd_srv_mutex while it waits.
 */
void rnbd_srv_await_predecessors(const struct rnbd_srv_map *map)
{
	long timeout = RNBD_SRV_CLOSE_WAIT;
	struct rnbd_srv_map *other;

	lockdep_assert_held(&rnbd_srv_mutex);
	while (timeout && (other = rnbd_srv_find_predecessor(map)))
		timeout = rnbd_srv_map_await_gone(other, timeout);
}

/* Returns 0 if @map may join its device's mappings, or the errno to refuse the OPEN with. */
int rnbd_srv_check_sharing(const struct rnbd_srv_map *map)
{
	struct rnbd_srv_dev *dev = rnbd_srv_dev_find(map->bdev);
	unsigned int writers = 0;
	struct rnbd_srv_map *other;
	int err = 0;

	lockdep_assert_held(&rnbd_srv_mutex);
	if (!dev)
		return 0;
	list_for_each_entry(other, &dev->maps, dev_node) {
		if (rnbd_srv_same_sess_name(map, other)) {
			if (other->closing)
				return -EBUSY;
			err = -EEXIST;
		}
		/* A disk that was removed may have left its name to a new one. */
		if (other->bdev == map->bdev && other->mode != RNBD_ACCESS_RO)
			writers++;
	}
	if ((map->mode == RNBD_ACCESS_RW && writers) ||
	    (map->mode == RNBD_ACCESS_MIGRATION && writers > 1))
		return -EPERM;
	return err;
}
