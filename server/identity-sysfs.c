// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The files of /sys/kernel/rtrs-server, which set the limits of identities and count
 * refusals. They are not in the server's class, where every entry is taken for a session.
 */
#include <linux/kobject.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "core/wire.h"
#include "identity.h"
#include "identity-sysfs.h"
#include "log.h"

/* The most identities that can have limits. */
#define RTRS_SRV_MAX_IDENTITIES	4096

/* An identity can outlast its directory, and get a new one. */
struct rtrs_srv_identity_dir {
	struct kobject kobj;
	struct rtrs_srv_identity *identity;
	struct list_head entry;
};

static struct kobject *rtrs_srv_kobj, *rtrs_srv_identities_kobj;

/* Directories are removed under this mutex, so none of their files may take it. */
static DEFINE_MUTEX(rtrs_srv_dirs_mutex);
static LIST_HEAD(rtrs_srv_dirs);
static unsigned int rtrs_srv_nr_dirs;

static struct rtrs_srv_identity *to_identity(struct kobject *kobj)
{
	return container_of(kobj, struct rtrs_srv_identity_dir, kobj)->identity;
}

/* Copies what was written to @word, without the white space around it, such as a CR. */
static int rtrs_srv_read_word(const char *buf, size_t count, char *word, size_t size)
{
	const char *start = skip_spaces(buf);
	size_t len = strcspn(start, " \t\r\n");

	if (len >= size || skip_spaces(start + len) != buf + count)
		return -EINVAL;
	memcpy(word, start, len);
	word[len] = '\0';
	return 0;
}

static ssize_t rtrs_srv_limit_show(unsigned long limit, char *buf)
{
	if (limit == RTRS_SRV_NO_LIMIT)
		return sysfs_emit(buf, "max\n");
	return sysfs_emit(buf, "%lu\n", limit);
}

static ssize_t rtrs_srv_limit_store(unsigned long *limit, const char *buf, size_t count)
{
	unsigned long value = RTRS_SRV_NO_LIMIT;
	char word[24];
	int err;

	err = rtrs_srv_read_word(buf, count, word, sizeof(word));
	if (!err && strcasecmp(word, "max"))
		err = kstrtoul(word, 10, &value);
	if (err)
		return err;
	WRITE_ONCE(*limit, value);
	return count;
}

static ssize_t max_sessions_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_srv_limit_show(READ_ONCE(to_identity(kobj)->max_sessions), buf);
}

static ssize_t max_sessions_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	return rtrs_srv_limit_store(&to_identity(kobj)->max_sessions, buf, count);
}

static ssize_t max_memory_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return rtrs_srv_limit_show(READ_ONCE(to_identity(kobj)->max_memory), buf);
}

static ssize_t max_memory_store(struct kobject *kobj, struct kobj_attribute *attr,
				const char *buf, size_t count)
{
	return rtrs_srv_limit_store(&to_identity(kobj)->max_memory, buf, count);
}

static ssize_t sessions_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(to_identity(kobj)->nr_sessions));
}

static ssize_t memory_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%ld\n", atomic_long_read(&to_identity(kobj)->memory));
}

static struct kobj_attribute max_sessions_attr = __ATTR_RW(max_sessions);
static struct kobj_attribute max_memory_attr = __ATTR_RW(max_memory);
static struct kobj_attribute sessions_attr = __ATTR_RO(sessions);
static struct kobj_attribute memory_attr = __ATTR_RO(memory);

static struct attribute *rtrs_srv_identity_attrs[] = {
	&max_sessions_attr.attr,
	&max_memory_attr.attr,
	&sessions_attr.attr,
	&memory_attr.attr,
	NULL
};
ATTRIBUTE_GROUPS(rtrs_srv_identity);

static void rtrs_srv_dir_free(struct kobject *kobj)
{
	rtrs_srv_identity_put(to_identity(kobj));
	kfree(container_of(kobj, struct rtrs_srv_identity_dir, kobj));
}

static const struct kobj_type rtrs_srv_dir_type = {
	.release = rtrs_srv_dir_free,
	.sysfs_ops = &kobj_sysfs_ops,
	.default_groups = rtrs_srv_identity_groups,
};

static struct rtrs_srv_identity_dir *rtrs_srv_dir_find(const char *name)
{
	struct rtrs_srv_identity_dir *dir;

	lockdep_assert_held(&rtrs_srv_dirs_mutex);
	list_for_each_entry(dir, &rtrs_srv_dirs, entry)
		if (!strcmp(dir->identity->name, name))
			return dir;
	return NULL;
}

static int rtrs_srv_dir_add(const char *name)
{
	struct rtrs_srv_identity_dir *dir;
	int err;

	if (rtrs_srv_dir_find(name))
		return -EEXIST;
	if (rtrs_srv_nr_dirs >= RTRS_SRV_MAX_IDENTITIES)
		return -ENOSPC;
	dir = kzalloc_obj(*dir, GFP_KERNEL);
	if (!dir)
		return -ENOMEM;
	dir->identity = rtrs_srv_identity_get(name);
	if (!dir->identity) {
		kfree(dir);
		return -ENOMEM;
	}
	/* The name has a prefix because "." and ".." are valid identities. */
	err = kobject_init_and_add(&dir->kobj, &rtrs_srv_dir_type, rtrs_srv_identities_kobj,
				   "id:%s", name);
	if (err) {
		kobject_put(&dir->kobj);
		return err;
	}
	list_add(&dir->entry, &rtrs_srv_dirs);
	rtrs_srv_nr_dirs++;
	return 0;
}

static void rtrs_srv_dir_destroy(struct rtrs_srv_identity_dir *dir)
{
	lockdep_assert_held(&rtrs_srv_dirs_mutex);
	list_del(&dir->entry);
	rtrs_srv_nr_dirs--;
	/* This waits for the files' users, so no write can bring a limit back. */
	kobject_del(&dir->kobj);
	WRITE_ONCE(dir->identity->max_sessions, RTRS_SRV_NO_LIMIT);
	WRITE_ONCE(dir->identity->max_memory, RTRS_SRV_NO_LIMIT);
	kobject_put(&dir->kobj);
}

static int rtrs_srv_dir_remove(const char *name)
{
	struct rtrs_srv_identity_dir *dir = rtrs_srv_dir_find(name);

	if (!dir)
		return -ENOENT;
	rtrs_srv_dir_destroy(dir);
	return 0;
}

static ssize_t rtrs_srv_dirs_change(int (*change)(const char *name), const char *buf, size_t count)
{
	char name[RTRS_IDENTITY_MAX + 1];
	int err;

	if (rtrs_srv_read_word(buf, count, name, sizeof(name)) ||
	    !rtrs_identity_valid(name, sizeof(name)))
		return -EINVAL;
	mutex_lock(&rtrs_srv_dirs_mutex);
	err = change(name);
	mutex_unlock(&rtrs_srv_dirs_mutex);
	return err ?: count;
}

static ssize_t rtrs_srv_usage_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <identity> > %s\n", attr->attr.name);
}

static ssize_t add_identity_store(struct kobject *kobj, struct kobj_attribute *attr,
				  const char *buf, size_t count)
{
	return rtrs_srv_dirs_change(rtrs_srv_dir_add, buf, count);
}

static ssize_t remove_identity_store(struct kobject *kobj, struct kobj_attribute *attr,
				     const char *buf, size_t count)
{
	return rtrs_srv_dirs_change(rtrs_srv_dir_remove, buf, count);
}

static ssize_t refused_paths_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&rtrs_srv_refusals.paths));
}

static ssize_t failed_authentications_show(struct kobject *kobj, struct kobj_attribute *attr,
					   char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&rtrs_srv_refusals.authentications));
}

static struct kobj_attribute refused_paths_attr = __ATTR_RO(refused_paths);
static struct kobj_attribute failed_authentications_attr = __ATTR_RO(failed_authentications);
static struct kobj_attribute add_identity_attr =
	__ATTR(add_identity, 0644, rtrs_srv_usage_show, add_identity_store);
static struct kobj_attribute remove_identity_attr =
	__ATTR(remove_identity, 0644, rtrs_srv_usage_show, remove_identity_store);

static struct attribute *rtrs_srv_control_attrs[] = {
	&add_identity_attr.attr,
	&remove_identity_attr.attr,
	&refused_paths_attr.attr,
	&failed_authentications_attr.attr,
	NULL
};

static const struct attribute_group rtrs_srv_control_group = {
	.attrs = rtrs_srv_control_attrs,
};

int __init rtrs_srv_identity_sysfs_init(void)
{
	int err = -ENOMEM;

	rtrs_srv_kobj = kobject_create_and_add("rtrs-server", kernel_kobj);
	if (!rtrs_srv_kobj)
		return -ENOMEM;
	rtrs_srv_identities_kobj = kobject_create_and_add("identities", rtrs_srv_kobj);
	if (!rtrs_srv_identities_kobj)
		goto put_top;
	err = sysfs_create_group(rtrs_srv_kobj, &rtrs_srv_control_group);
	if (err)
		goto put_identities;
	return 0;

put_identities:
	kobject_put(rtrs_srv_identities_kobj);
put_top:
	kobject_put(rtrs_srv_kobj);
	return err;
}

void rtrs_srv_identity_sysfs_exit(void)
{
	struct rtrs_srv_identity_dir *dir, *next;

	sysfs_remove_group(rtrs_srv_kobj, &rtrs_srv_control_group);
	mutex_lock(&rtrs_srv_dirs_mutex);
	list_for_each_entry_safe(dir, next, &rtrs_srv_dirs, entry)
		rtrs_srv_dir_destroy(dir);
	mutex_unlock(&rtrs_srv_dirs_mutex);
	kobject_put(rtrs_srv_identities_kobj);
	kobject_put(rtrs_srv_kobj);
}
