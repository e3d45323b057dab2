// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of exports, which decides who may open what, and its sysfs files.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/stringhash.h>

#include "rnbd-srv.h"
#include "rnbd-sysfs.h"

#define RNBD_EXPORTS_MAX	16384
#define RNBD_SESSNAME_TOKEN	"%SESSNAME%"

/* @opts are its own copies. They change under both mutexes, so either will do to read. */
struct rnbd_export {
	struct kobject kobj;
	struct hlist_node node;
	struct rnbd_export_options opts;
};

/* Lets one change of the table run at a time. Taken before rnbd_srv_mutex. */
static DEFINE_MUTEX(rnbd_exports_mutex);
static DEFINE_HASHTABLE(rnbd_exports, 10);
static unsigned int rnbd_nr_exports;
static struct kobject *rnbd_exports_dir;
/* Under rnbd_srv_mutex. Nothing clears it. */
static bool rnbd_exports_required;

static bool require_exports;
module_param(require_exports, bool, 0444);
MODULE_PARM_DESC(require_exports, "Serve nothing but exports (default: N)");

static char dev_search_path[PATH_MAX] = "/";

static int rnbd_set_search_path(const char *value, const struct kernel_param *kp)
{
	size_t len = strcspn(value, "\r\n");

	if (len >= sizeof(dev_search_path))
		return -EINVAL;
	strscpy(dev_search_path, value, len + 1);
	return 0;
}

static int rnbd_get_search_path(char *buf, const struct kernel_param *kp)
{
	return scnprintf(buf, PAGE_SIZE, "%s\n", dev_search_path);
}

module_param_call(dev_search_path, rnbd_set_search_path, rnbd_get_search_path, NULL, 0444);
MODULE_PARM_DESC(dev_search_path,
		 "Directory that names are relative to until exports are required; may end in %SESSNAME% (default: /)");

static unsigned int rnbd_export_hash(const char *name)
{
	return full_name_hash(NULL, name, strlen(name));
}

static struct rnbd_export *rnbd_export_find(const char *name)
{
	struct rnbd_export *export;

	hash_for_each_possible(rnbd_exports, export, node, rnbd_export_hash(name))
		if (!strcmp(export->opts.value[RNBD_EXPORT_NAME], name))
			return export;
	return NULL;
}

static int rnbd_export_permits(const struct rnbd_export_options *opts,
			       const struct rnbd_srv_map *map)
{
	int most = rnbd_parse_access_mode(opts->value[RNBD_EXPORT_ACCESS_MODE]);

	if (rnbd_match_allow(opts->value[RNBD_EXPORT_ALLOW], &map->requester) <= 0)
		return -ECONNREFUSED;
	if ((int)map->mode > most)
		return most == RNBD_ACCESS_RO ? -EROFS : -ECONNREFUSED;
	return 0;
}

static int rnbd_search_path(const struct rnbd_srv_map *map, char path[PATH_MAX])
{
	const char *token = strstr(dev_search_path, RNBD_SESSNAME_TOKEN);
	int len;

	if (token)
		len = snprintf(path, PATH_MAX, "%.*s/%s/%s", (int)(token - dev_search_path),
			       dev_search_path, map->sess->name, map->name);
	else
		len = snprintf(path, PATH_MAX, "%s/%s", dev_search_path, map->name);
	return len < PATH_MAX ? 0 : -EINVAL;
}

/* Fills in @grant if the client may have the name and access mode of @map. */
int rnbd_srv_authorize(const struct rnbd_srv_map *map, struct rnbd_srv_grant *grant)
{
	const struct rnbd_export *export;

	lockdep_assert_held(&rnbd_srv_mutex);
	grant->exported = rnbd_exports_required;
	grant->id[0] = '\0';
	if (!grant->exported)
		return rnbd_search_path(map, grant->path);

	export = rnbd_export_find(map->name);
	if (!export)
		return -ENOENT;
	strscpy(grant->path, export->opts.value[RNBD_EXPORT_DEVICE], sizeof(grant->path));
	strscpy(grant->id, export->opts.value[RNBD_EXPORT_ID], sizeof(grant->id));
	return rnbd_export_permits(&export->opts, map);
}

/* An export's options, and the device that they lead to now; 0 if that is missing. */
struct rnbd_export_terms {
	struct rnbd_export_options opts;
	dev_t devt;
	bool same_path;
};

static bool rnbd_export_keeps(const struct rnbd_srv_map *map, const void *arg)
{
	const struct rnbd_export_terms *terms = arg;

	if (rnbd_export_permits(&terms->opts, map))
		return false;
	/* A closing mapping is not asked about, so its device is still open. */
	return terms->devt ? terms->devt == map->bdev->bd_dev : terms->same_path;
}

static void rnbd_export_free_options(struct rnbd_export_options *opts)
{
	int i;

	for (i = 0; i < RNBD_EXPORT_OPTIONS; i++)
		kfree(opts->value[i]);
}

/* Copies the @given options, and the @old ones where none was given. */
static int rnbd_export_draft_terms(struct rnbd_export_terms *terms,
				   const struct rnbd_export_options *given,
				   const struct rnbd_export_options *old)
{
	const char *device = given->value[RNBD_EXPORT_DEVICE] ?: old->value[RNBD_EXPORT_DEVICE];
	int i, err;

	memset(terms, 0, sizeof(*terms));
	err = lookup_bdev(device, &terms->devt);
	if (err == -ENOMEM || (err == -ENOTBLK && given->value[RNBD_EXPORT_DEVICE]))
		return err;
	terms->same_path = old->value[RNBD_EXPORT_DEVICE] &&
			   !strcmp(device, old->value[RNBD_EXPORT_DEVICE]);

	for (i = 0; i < RNBD_EXPORT_OPTIONS; i++) {
		terms->opts.value[i] = kstrdup(given->value[i] ?: old->value[i], GFP_KERNEL);
		if (!terms->opts.value[i]) {
			rnbd_export_free_options(&terms->opts);
			return -ENOMEM;
		}
	}
	return 0;
}

struct rnbd_export_attribute {
	struct attribute attr;
	enum rnbd_export_option option;
};

#define RNBD_EXPORT_ATTR(_name, _option) \
	(&(&(struct rnbd_export_attribute){ { .name = _name, .mode = 0444 }, _option })->attr)

static struct attribute *rnbd_export_attrs[] = {
	RNBD_EXPORT_ATTR("name", RNBD_EXPORT_NAME),
	RNBD_EXPORT_ATTR("device", RNBD_EXPORT_DEVICE),
	RNBD_EXPORT_ATTR("allow", RNBD_EXPORT_ALLOW),
	RNBD_EXPORT_ATTR("access_mode", RNBD_EXPORT_ACCESS_MODE),
	RNBD_EXPORT_ATTR("id", RNBD_EXPORT_ID),
	NULL
};
ATTRIBUTE_GROUPS(rnbd_export);

static ssize_t rnbd_export_show(struct kobject *kobj, struct attribute *attr, char *buf)
{
	int option = container_of(attr, struct rnbd_export_attribute, attr)->option;
	struct rnbd_export *export = container_of(kobj, struct rnbd_export, kobj);
	ssize_t len;

	mutex_lock(&rnbd_srv_mutex);
	len = sysfs_emit(buf, "%s\n", export->opts.value[option]);
	mutex_unlock(&rnbd_srv_mutex);
	return len;
}

static void rnbd_export_free(struct kobject *kobj)
{
	struct rnbd_export *export = container_of(kobj, struct rnbd_export, kobj);

	rnbd_export_free_options(&export->opts);
	kfree(export);
}

static const struct sysfs_ops rnbd_export_sysfs_ops = { .show = rnbd_export_show };

static const struct kobj_type rnbd_export_ktype = {
	.release = rnbd_export_free,
	.sysfs_ops = &rnbd_export_sysfs_ops,
	.default_groups = rnbd_export_groups,
};

static int rnbd_export_add(const struct rnbd_export_options *given)
{
	static const struct rnbd_export_options none;
	const char *name = given->value[RNBD_EXPORT_NAME];
	struct rnbd_export_terms terms;
	struct rnbd_export *export;
	int err;

	if (rnbd_export_find(name))
		return -EEXIST;
	if (rnbd_nr_exports == RNBD_EXPORTS_MAX)
		return -ENOSPC;
	export = kzalloc_obj(*export);
	if (!export)
		return -ENOMEM;
	kobject_init(&export->kobj, &rnbd_export_ktype);
	err = rnbd_export_draft_terms(&terms, given, &none);
	if (!err) {
		export->opts = terms.opts;
		err = kobject_add(&export->kobj, rnbd_exports_dir, "%s", name);
	}
	if (err) {
		kobject_put(&export->kobj);
		return err;
	}

	mutex_lock(&rnbd_srv_mutex);
	hash_add(rnbd_exports, &export->node, rnbd_export_hash(name));
	rnbd_nr_exports++;
	rnbd_exports_required = true;
	rnbd_srv_close_unless(name, rnbd_export_keeps, &terms);
	mutex_unlock(&rnbd_srv_mutex);
	return 0;
}

static int rnbd_export_change(const struct rnbd_export_options *given)
{
	const char *name = given->value[RNBD_EXPORT_NAME];
	struct rnbd_export *export = rnbd_export_find(name);
	struct rnbd_export_terms terms;
	int err;

	if (!export)
		return -ENOENT;
	err = rnbd_export_draft_terms(&terms, given, &export->opts);
	if (err)
		return err;

	mutex_lock(&rnbd_srv_mutex);
	rnbd_export_free_options(&export->opts);
	export->opts = terms.opts;
	rnbd_srv_close_unless(name, rnbd_export_keeps, &terms);
	mutex_unlock(&rnbd_srv_mutex);
	return 0;
}

static void rnbd_export_withdraw(struct rnbd_export *export)
{
	mutex_lock(&rnbd_srv_mutex);
	hash_del(&export->node);
	rnbd_nr_exports--;
	rnbd_srv_close_unless(export->opts.value[RNBD_EXPORT_NAME], NULL, NULL);
	mutex_unlock(&rnbd_srv_mutex);
	kobject_del(&export->kobj);
	kobject_put(&export->kobj);
}

static int rnbd_export_remove(const struct rnbd_export_options *given)
{
	struct rnbd_export *export = rnbd_export_find(given->value[RNBD_EXPORT_NAME]);

	if (!export)
		return -ENOENT;
	rnbd_export_withdraw(export);
	return 0;
}

static const char *rnbd_export_failure(int err)
{
	switch (err) {
	case -EEXIST:	return "there is an export of that name";
	case -ENOENT:	return "there is no such export";
	case -ENOSPC:	return "there are " __stringify(RNBD_EXPORTS_MAX) " exports already";
	case -ENOTBLK:	return "its device is not a block device";
	default:	return "out of memory";
	}
}

static int rnbd_exports_edit(const char *file, const struct rnbd_export_options *given,
			     int (*edit)(const struct rnbd_export_options *given))
{
	const char *name = given->value[RNBD_EXPORT_NAME];
	int err;

	mutex_lock(&rnbd_exports_mutex);
	err = edit(given);
	mutex_unlock(&rnbd_exports_mutex);
	if (err)
		pr_err("%s: %s: %s\n", file, name, rnbd_export_failure(err));
	else
		rnbd_srv_await_closed(name);
	return err;
}

static int rnbd_exports_parse_and_edit(char *text, bool is_new)
{
	const char *file = is_new ? "add_export" : "change_export";
	struct rnbd_export_options given;
	struct rnbd_option_error error;
	int err;

	err = rnbd_parse_export_options(text, is_new, &given, &error);
	if (err) {
		pr_err("%s: %.64s %s\n", file, error.option, error.why);
		return err;
	}
	return rnbd_exports_edit(file, &given, is_new ? rnbd_export_add : rnbd_export_change);
}

static int rnbd_exports_add_text(char *text)
{
	return rnbd_exports_parse_and_edit(text, true);
}

static int rnbd_exports_change_text(char *text)
{
	return rnbd_exports_parse_and_edit(text, false);
}

static ssize_t add_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"%s %s\" > add_export\n\nclient ::= [ %s ]\n",
			  "name=<name> device=<path> allow=<client>[,<client>...]",
			  "[access_mode=<ro|rw|migration>] [id=<text>]",
			  "any | id:<identity> | ip:<address>[/<bits>] | gid:<gid>[/<bits>]");
}

static ssize_t add_export_store(struct device *dev, struct device_attribute *attr,
				const char *buf, size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_exports_add_text);
}
static DEVICE_ATTR_RW(add_export);

static ssize_t change_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo \"name=<name> [<option>...]\" > change_export\n");
}

static ssize_t change_export_store(struct device *dev, struct device_attribute *attr,
				   const char *buf, size_t count)
{
	return rnbd_store_text(attr->attr.name, buf, count, rnbd_exports_change_text);
}
static DEVICE_ATTR_RW(change_export);

static ssize_t remove_export_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "Usage: echo <name> > remove_export\n");
}

static ssize_t remove_export_store(struct device *dev, struct device_attribute *attr,
				   const char *buf, size_t count)
{
	char name[RNBD_NAME_MAX + 1];
	const struct rnbd_export_options given = { .value[RNBD_EXPORT_NAME] = name };

	if (!rnbd_only_word(buf, name, sizeof(name)) || rnbd_has_control_char(name)) {
		pr_err("remove_export: takes the name of one export\n");
		return -EINVAL;
	}
	return rnbd_exports_edit(attr->attr.name, &given, rnbd_export_remove) ?: count;
}
static DEVICE_ATTR_RW(remove_export);

static ssize_t exports_required_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(rnbd_exports_required));
}

static ssize_t exports_required_store(struct device *dev, struct device_attribute *attr,
				      const char *buf, size_t count)
{
	if (!rnbd_is_word(buf, "1")) {
		pr_err("exports_required: takes only 1; reloading the module clears it\n");
		return -EINVAL;
	}
	mutex_lock(&rnbd_srv_mutex);
	rnbd_exports_required = true;
	mutex_unlock(&rnbd_srv_mutex);
	return count;
}
static DEVICE_ATTR_RW(exports_required);

static struct attribute *rnbd_exports_ctl_attrs[] = {
	&dev_attr_add_export.attr,
	&dev_attr_change_export.attr,
	&dev_attr_remove_export.attr,
	&dev_attr_exports_required.attr,
	NULL
};

static const struct attribute_group rnbd_exports_ctl_group = { .attrs = rnbd_exports_ctl_attrs };

int __init rnbd_srv_exports_init(struct kobject *ctl)
{
	int err;

	rnbd_exports_required = require_exports;
	rnbd_exports_dir = kobject_create_and_add("exports", ctl);
	if (!rnbd_exports_dir)
		return -ENOMEM;
	err = sysfs_create_group(ctl, &rnbd_exports_ctl_group);
	if (err)
		kobject_put(rnbd_exports_dir);
	else if (!require_exports)
		pr_warn("open to any client: all block devices below %s are served until an export is added or require_exports is set\n",
			dev_search_path);
	return err;
}

void rnbd_srv_exports_exit(struct kobject *ctl)
{
	struct rnbd_export *export;
	struct hlist_node *next;
	int bucket;

	sysfs_remove_group(ctl, &rnbd_exports_ctl_group);
	hash_for_each_safe(rnbd_exports, bucket, next, export, node)
		rnbd_export_withdraw(export);
	kobject_put(rnbd_exports_dir);
}
