// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opening and closing mappings on the server.
 *
 * A close only stops new requests. The rest is done by a work item once the last
 * request has ended, so nobody has to wait for a stuck disk without a bound.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/fs_struct.h>
#include <linux/module.h>

#include "rnbd-srv.h"

static unsigned int max_devices = 1024;
module_param(max_devices, uint, 0444);
MODULE_PARM_DESC(max_devices, "Most devices that a session may have open (default: 1024)");

/* Guards the exports and all lists of devices and mappings. Never held over IO. */
DEFINE_MUTEX(rnbd_srv_mutex);
static LIST_HEAD(rnbd_srv_devs);
static struct workqueue_struct *rnbd_srv_wq;

static struct rnbd_srv_dev *rnbd_srv_dev_find(struct block_device *bdev)
{
	struct rnbd_srv_dev *dev;

	list_for_each_entry(dev, &rnbd_srv_devs, node)
		if (!strcmp(kobject_name(dev->dir), kobject_name(bdev_kobj(bdev))))
			return dev;
	return NULL;
}

static struct rnbd_srv_dev *rnbd_srv_dev_create(struct block_device *bdev)
{
	struct rnbd_srv_dev *dev = kzalloc_obj(*dev);
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	err = rnbd_srv_sysfs_add_dev(dev, bdev);
	if (err) {
		kfree(dev);
		return ERR_PTR(err);
	}
	INIT_LIST_HEAD(&dev->maps);
	list_add(&dev->node, &rnbd_srv_devs);
	return dev;
}

static void rnbd_srv_dev_drop_if_unused(struct rnbd_srv_dev *dev)
{
	if (!list_empty(&dev->maps))
		return;
	list_del(&dev->node);
	rnbd_srv_sysfs_del_dev(dev);
	kfree(dev);
}

static void rnbd_srv_map_release(struct work_struct *work)
{
	struct rnbd_srv_map *map = container_of(work, struct rnbd_srv_map, release_work);

	bdev_fput(map->handle);
	/* First, because removing the directory waits for a writer of force_close. */
	complete_all(&map->drained);
	kobject_del(&map->kobj);

	mutex_lock(&rnbd_srv_mutex);
	list_del(&map->sess_node);
	map->sess->nr_maps--;
	list_del(&map->dev_node);
	rnbd_srv_dev_drop_if_unused(map->dev);
	mutex_unlock(&rnbd_srv_mutex);

	complete_all(&map->gone);
	kobject_put(&map->kobj);
}

static void rnbd_srv_map_unused(struct percpu_ref *users)
{
	struct rnbd_srv_map *map = container_of(users, struct rnbd_srv_map, users);

	queue_work(rnbd_srv_wq, &map->release_work);
}

/* No lookup can still see @map: killing its users took an RCU grace period. */
void rnbd_srv_map_free(struct kobject *kobj)
{
	struct rnbd_srv_map *map = container_of(kobj, struct rnbd_srv_map, kobj);

	percpu_ref_exit(&map->users);
	kfree(map);
}

static struct rnbd_srv_map *rnbd_srv_map_alloc(struct rnbd_srv_sess *sess, const char *name,
					       enum rnbd_access_mode mode,
					       const struct rnbd_requester *who)
{
	struct rnbd_srv_map *map = kzalloc_obj(*map);

	if (!map)
		return NULL;
	if (percpu_ref_init(&map->users, rnbd_srv_map_unused, 0, GFP_KERNEL)) {
		kfree(map);
		return NULL;
	}
	map->sess = sess;
	map->mode = mode;
	map->requester = *who;
	strscpy(map->name, name, sizeof(map->name));
	INIT_WORK(&map->release_work, rnbd_srv_map_release);
	init_completion(&map->drained);
	init_completion(&map->gone);
	kobject_init(&map->kobj, &rnbd_srv_map_ktype);
	return map;
}

/* Refuses new requests. The mapping goes when the running ones have ended. */
void rnbd_srv_map_close(struct rnbd_srv_map *map)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	if (map->closing)
		return;
	map->closing = true;
	xa_erase(&map->sess->maps, map->id - map->sess->first_id);
	percpu_ref_kill(&map->users);
}

/* Drops rnbd_srv_mutex meanwhile. Returns the time left, or 0 if @map is still there. */
static long rnbd_srv_await_gone(struct rnbd_srv_map *map, long timeout)
{
	kobject_get(&map->kobj);
	mutex_unlock(&rnbd_srv_mutex);
	timeout = wait_for_completion_killable_timeout(&map->gone, timeout);
	kobject_put(&map->kobj);
	mutex_lock(&rnbd_srv_mutex);
	return max(timeout, 0L);
}

/* A closing mapping that has the directory, or the right to write, that @map needs. */
static struct rnbd_srv_map *rnbd_srv_find_predecessor(const struct rnbd_srv_map *map)
{
	struct rnbd_srv_dev *dev = rnbd_srv_dev_find(map->bdev);
	struct rnbd_srv_map *other;

	if (!dev)
		return NULL;
	list_for_each_entry(other, &dev->maps, dev_node) {
		if (!other->closing)
			continue;
		if (!strcmp(other->sess->name, map->sess->name) ||
		    (other->mode != RNBD_ACCESS_RO && map->mode != RNBD_ACCESS_RO))
			return other;
	}
	return NULL;
}

/* A client that reconnects at once must not be refused for its own remains. */
static void rnbd_srv_await_predecessors(const struct rnbd_srv_map *map)
{
	long timeout = RNBD_SRV_CLOSE_WAIT;
	struct rnbd_srv_map *other;

	while (timeout && (other = rnbd_srv_find_predecessor(map)))
		timeout = rnbd_srv_await_gone(other, timeout);
}

static int rnbd_srv_check_sharing(const struct rnbd_srv_map *map, struct rnbd_srv_dev *dev)
{
	unsigned int writers = 0;
	struct rnbd_srv_map *other;
	int err = 0;

	list_for_each_entry(other, &dev->maps, dev_node) {
		if (!strcmp(other->sess->name, map->sess->name)) {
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

/* Makes @map usable and visible, and gives the caller a count of its users. */
static int rnbd_srv_map_publish(struct rnbd_srv_map *map)
{
	struct rnbd_srv_sess *sess = map->sess;
	struct rnbd_srv_dev *dev;
	int err;

	dev = rnbd_srv_dev_find(map->bdev) ?: rnbd_srv_dev_create(map->bdev);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	err = rnbd_srv_check_sharing(map, dev);
	if (!err)
		err = xa_reserve(&sess->maps, sess->ids_used, GFP_KERNEL);
	if (!err)
		err = kobject_add(&map->kobj, dev->sessions, "%s", sess->name);
	if (err) {
		xa_release(&sess->maps, sess->ids_used);
		rnbd_srv_dev_drop_if_unused(dev);
		return err;
	}

	map->dev = dev;
	map->id = sess->first_id + sess->ids_used;
	list_add_tail(&map->dev_node, &dev->maps);
	list_add_tail(&map->sess_node, &sess->all_maps);
	sess->nr_maps++;
	percpu_ref_get(&map->users);
	xa_store(&sess->maps, sess->ids_used++, map, GFP_KERNEL);
	return 0;
}

static int rnbd_srv_open_bdev(struct rnbd_srv_map *map, const struct rnbd_srv_grant *grant)
{
	blk_mode_t mode = BLK_OPEN_READ;
	void *holder = NULL;
	int err;

	/* All writers claim the device as one holder, which keeps local users out. */
	if (map->mode != RNBD_ACCESS_RO) {
		mode |= BLK_OPEN_WRITE;
		holder = &rnbd_srv_devs;
	}
	/* This is a kernel thread, which has no root filesystem of its own. */
	scoped_with_init_fs()
		map->handle = bdev_file_open_by_path(grant->path, mode, holder, NULL);
	err = PTR_ERR_OR_ZERO(map->handle);
	if (grant->exported && (err == -ENOENT || err == -ENXIO))
		return -ENOMEDIUM;
	if (err)
		return err;
	map->bdev = file_bdev(map->handle);
	rnbd_srv_identify_disk(map, grant->id);
	return 0;
}

/*
 * Opening a device can take long, so rnbd_srv_mutex is dropped for it and the
 * export is asked twice. Returns -ERESTART if it has changed in between.
 */
static int rnbd_srv_map_attach(struct rnbd_srv_map *map, struct rnbd_srv_grant grants[2])
{
	int err;

	mutex_lock(&rnbd_srv_mutex);
	err = rnbd_srv_authorize(map, &grants[0]);
	mutex_unlock(&rnbd_srv_mutex);
	if (!err)
		err = rnbd_srv_open_bdev(map, &grants[0]);
	if (err)
		return err;

	mutex_lock(&rnbd_srv_mutex);
	rnbd_srv_await_predecessors(map);
	err = rnbd_srv_authorize(map, &grants[1]);
	if (!err && (strcmp(grants[0].path, grants[1].path) || strcmp(grants[0].id, grants[1].id)))
		err = -ERESTART;
	if (!err)
		err = rnbd_srv_map_publish(map);
	mutex_unlock(&rnbd_srv_mutex);
	if (err)
		bdev_fput(map->handle);
	return err;
}

static struct rnbd_srv_map *rnbd_srv_map_create(struct rnbd_srv_sess *sess, const char *name,
						enum rnbd_access_mode mode,
						const struct rnbd_requester *who)
{
	struct rnbd_srv_map *map = rnbd_srv_map_alloc(sess, name, mode, who);
	struct rnbd_srv_grant *grants;
	int err = -ENOMEM;

	if (!map)
		return ERR_PTR(-ENOMEM);
	grants = kvmalloc_objs(*grants, 2);
	if (grants) {
		do {
			err = rnbd_srv_map_attach(map, grants);
		} while (err == -ERESTART);
		kvfree(grants);
	}
	if (err) {
		kobject_put(&map->kobj);
		return ERR_PTR(err);
	}
	rnbd_srv_log(sess, pr_info, "opened %s (%pg, %s)", name, map->bdev,
		     rnbd_access_mode_name(mode));
	return map;
}

/* The session's open mapping of that name; NULL if it has room for one; or -EMFILE. */
static struct rnbd_srv_map *rnbd_srv_map_reuse(struct rnbd_srv_sess *sess, const char *name)
{
	struct rnbd_srv_map *map;

	list_for_each_entry(map, &sess->all_maps, sess_node) {
		if (!map->closing && !strcmp(map->name, name)) {
			percpu_ref_get(&map->users);
			return map;
		}
	}
	if (sess->nr_maps >= max_devices || sess->ids_used == U32_MAX)
		return ERR_PTR(-EMFILE);
	return NULL;
}

/* Returns a mapping for rnbd_srv_map_put(), or the errno to refuse the OPEN with. */
struct rnbd_srv_map *rnbd_srv_map_open(struct rnbd_srv_sess *sess, const char *name,
				       enum rnbd_access_mode mode,
				       const struct rnbd_requester *who)
{
	struct rnbd_srv_map *map;

	mutex_lock(&sess->open_mutex);
	mutex_lock(&rnbd_srv_mutex);
	map = rnbd_srv_map_reuse(sess, name);
	mutex_unlock(&rnbd_srv_mutex);
	if (!map)
		map = rnbd_srv_map_create(sess, name, mode, who);
	mutex_unlock(&sess->open_mutex);
	return map;
}

void rnbd_srv_close_id(struct rnbd_srv_sess *sess, u32 id)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	map = xa_load(&sess->maps, id - sess->first_id);
	if (map) {
		rnbd_srv_log(sess, pr_info, "closed %s", map->name);
		rnbd_srv_map_close(map);
		rnbd_srv_await_gone(map, RNBD_SRV_CLOSE_WAIT);
	}
	mutex_unlock(&rnbd_srv_mutex);
}

/* The session has ended and all its requests are answered, so no IO is waited for. */
void rnbd_srv_close_all(struct rnbd_srv_sess *sess)
{
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	list_for_each_entry(map, &sess->all_maps, sess_node)
		rnbd_srv_map_close(map);
	while ((map = list_first_entry_or_null(&sess->all_maps, struct rnbd_srv_map, sess_node))) {
		kobject_get(&map->kobj);
		mutex_unlock(&rnbd_srv_mutex);
		wait_for_completion(&map->gone);
		kobject_put(&map->kobj);
		mutex_lock(&rnbd_srv_mutex);
	}
	mutex_unlock(&rnbd_srv_mutex);
}

/* Closes every session's mapping of @name, unless there is a @keep that wants it. */
void rnbd_srv_close_unless(const char *name,
			   bool (*keep)(const struct rnbd_srv_map *map, const void *arg),
			   const void *arg)
{
	struct rnbd_srv_dev *dev;
	struct rnbd_srv_map *map;

	lockdep_assert_held(&rnbd_srv_mutex);
	list_for_each_entry(dev, &rnbd_srv_devs, node) {
		list_for_each_entry(map, &dev->maps, dev_node) {
			if (map->closing || strcmp(map->name, name) || (keep && keep(map, arg)))
				continue;
			rnbd_srv_log(map->sess, pr_notice,
				     "closed %s, which is no longer exported to it", name);
			rnbd_srv_map_close(map);
		}
	}
}

static struct rnbd_srv_map *rnbd_srv_find_closing(const char *name)
{
	struct rnbd_srv_dev *dev;
	struct rnbd_srv_map *map;

	list_for_each_entry(dev, &rnbd_srv_devs, node)
		list_for_each_entry(map, &dev->maps, dev_node)
			if (map->closing && !strcmp(map->name, name))
				return map;
	return NULL;
}

/* Gives the closed mappings of @name time to finish their IO. */
void rnbd_srv_await_closed(const char *name)
{
	long timeout = RNBD_SRV_FORCE_CLOSE_WAIT;
	struct rnbd_srv_map *map;

	mutex_lock(&rnbd_srv_mutex);
	while (timeout && (map = rnbd_srv_find_closing(name)))
		timeout = rnbd_srv_await_gone(map, timeout);
	mutex_unlock(&rnbd_srv_mutex);
}

int __init rnbd_srv_maps_init(void)
{
	rnbd_srv_wq = alloc_workqueue("rnbd_server", WQ_UNBOUND, 0);
	return rnbd_srv_wq ? 0 : -ENOMEM;
}

void rnbd_srv_maps_exit(void)
{
	destroy_workqueue(rnbd_srv_wq);
	/* The last count of a mapping's users may have been dropped by an RCU callback. */
	rcu_barrier();
}
