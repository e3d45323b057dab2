// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An export gives a block device a name, and says which clients may open it and how.
 * Until exports are required, any client may open any device below dev_search_path.
 * An edit of the table closes the mappings that it does not allow.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/stringhash.h>

#include "cgroup.h"
#include "device.h"
#include "export.h"
#include "map.h"
#include "release.h"

#define RNBD_EXPORTS_MAX	16384
/* How many exports a client can have looked at while rnbd_srv_mutex is held once. */
#define RNBD_EXPORTS_STRIDE	256
#define RNBD_SESSNAME_TOKEN	"%SESSNAME%"

/**
 * struct rnbd_export - a name that clients may open
 * @kobj: its directory in sysfs, and its reference count
 * @node: in the table
 * @id_node: in the table of ids, if it has an id
 * @number: its place in the order in which exports are listed
 * @opts: its own copies of its options
 * @devt: the device that it led to when it was last edited, or 0
 * @cgroup: a reference to the cgroup that its options name, or NULL
 */
struct rnbd_export {
	struct kobject kobj;
	struct hlist_node node;
	struct hlist_node id_node;
	u32 number;
	struct rnbd_export_options opts;
	dev_t devt;
	struct cgroup *cgroup;
};

/*
 * This mutex lets one edit run at a time, and is taken before rnbd_srv_mutex. The
 * table and its exports change under both, so either is enough to read them.
 */
static DEFINE_MUTEX(rnbd_exports_mutex);
static DEFINE_HASHTABLE(rnbd_exports, 10);
static DEFINE_HASHTABLE(rnbd_export_ids, 10);
static DEFINE_XARRAY_ALLOC1(rnbd_export_numbers);
static struct kobject *rnbd_exports_dir;
/* Once set, under rnbd_srv_mutex, this stays set: removing the last export opens nothing up. */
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

	lockdep_assert(lockdep_is_held(&rnbd_exports_mutex) || lockdep_is_held(&rnbd_srv_mutex));
	hash_for_each_possible(rnbd_exports, export, node, rnbd_export_hash(name))
		if (!strcmp(export->opts.value[RNBD_EXPORT_NAME], name))
			return export;
	return NULL;
}

/* Returns an export that gives the id of @export to another device, or NULL. */
static const struct rnbd_export *rnbd_export_find_clash(const struct rnbd_export *export)
{
	const char *const *own = export->opts.value;
	const struct rnbd_export *other;

	hash_for_each_possible(rnbd_export_ids, other, id_node,
			       rnbd_export_hash(own[RNBD_EXPORT_ID])) {
		if (strcmp(other->opts.value[RNBD_EXPORT_ID], own[RNBD_EXPORT_ID]) ||
		    !strcmp(other->opts.value[RNBD_EXPORT_DEVICE], own[RNBD_EXPORT_DEVICE]))
			continue;
		if (!export->devt || other->devt != export->devt)
			return other;
	}
	return NULL;
}

/* Enters an export that is new or has changed in the table of ids. */
static void rnbd_export_index_id(struct rnbd_export *export)
{
	const char *id = export->opts.value[RNBD_EXPORT_ID];
	const struct rnbd_export *clash;

	lockdep_assert_held(&rnbd_srv_mutex);
	hash_del(&export->id_node);
	if (!*id)
		return;
	hash_add(rnbd_export_ids, &export->id_node, rnbd_export_hash(id));
	clash = rnbd_export_find_clash(export);
	if (clash)
		pr_warn_ratelimited("exports %s and %s give different devices the id %s, which is ignored\n",
				    clash->opts.value[RNBD_EXPORT_NAME],
				    export->opts.value[RNBD_EXPORT_NAME], id);
}

static struct rnbd_srv_rights rnbd_export_rights(const struct rnbd_export_options *opts)
{
	int most = rnbd_parse_access_mode(opts->value[RNBD_EXPORT_ACCESS_MODE]);

	return (struct rnbd_srv_rights){
		.may_share = most == RNBD_ACCESS_MIGRATION,
		.may_take_over = *opts->value[RNBD_EXPORT_ALLOW_TAKE_OVER] == '1',
	};
}

/* Whether a writer may join another depends on the claims, so sharing.c decides that. */
static int rnbd_export_permits(const struct rnbd_export_options *opts,
			       const struct rnbd_srv_ask *ask)
{
	int most = rnbd_parse_access_mode(opts->value[RNBD_EXPORT_ACCESS_MODE]);

	if (rnbd_match_allow(opts->value[RNBD_EXPORT_ALLOW], &ask->requester) <= 0)
		return -ECONNREFUSED;
	return ask->mode != RNBD_ACCESS_RO && most == RNBD_ACCESS_RO ? -EROFS : 0;
}

static int rnbd_search_path(const char *sess_name, const char *name, char path[PATH_MAX])
{
	const char *token = strstr(dev_search_path, RNBD_SESSNAME_TOKEN);
	int len;

	if (token)
		len = snprintf(path, PATH_MAX, "%.*s/%s/%s", (int)(token - dev_search_path),
			       dev_search_path, sess_name, name);
	else
		len = snprintf(path, PATH_MAX, "%s/%s", dev_search_path, name);
	return len < PATH_MAX ? 0 : -EINVAL;
}

static const char *rnbd_export_own_id(const struct rnbd_export *export)
{
	return rnbd_export_find_clash(export) ? "" : export->opts.value[RNBD_EXPORT_ID];
}

static bool rnbd_export_offer(const struct rnbd_export *export, const struct rnbd_requester *who,
			      struct rnbd_srv_offer *offer)
{
	if (!export || rnbd_match_allow(export->opts.value[RNBD_EXPORT_ALLOW], who) <= 0)
		return false;
	*offer = (struct rnbd_srv_offer){
		.name = export->opts.value[RNBD_EXPORT_NAME],
		.path = export->opts.value[RNBD_EXPORT_DEVICE],
		.id = rnbd_export_own_id(export),
		.mode = rnbd_parse_access_mode(export->opts.value[RNBD_EXPORT_ACCESS_MODE]),
	};
	return true;
}

/* Fills in @offer and returns true if there is an export @name that allows @who. */
bool rnbd_srv_export_find_offer(const char *name, const struct rnbd_requester *who,
				struct rnbd_srv_offer *offer)
{
	lockdep_assert_held(&rnbd_srv_mutex);
	return rnbd_export_offer(rnbd_export_find(name), who, offer);
}

/*
 * Fills in up to @max @offers of the exports from the number *@from on that allow @who, and
 * returns how many. Sets *@from to where the list goes on, or to 0 at its end.
 */
unsigned int rnbd_srv_exports_list(const struct rnbd_requester *who, u32 *from,
				   struct rnbd_srv_offer *offers, unsigned int max)
{
	unsigned int count = 0, seen = 0;
	const struct rnbd_export *export;
	unsigned long number;

	lockdep_assert_held(&rnbd_srv_mutex);
	xa_for_each_start(&rnbd_export_numbers, number, export, *from) {
		if (count == max || seen++ == RNBD_EXPORTS_STRIDE) {
			*from = number;
			return count;
		}
		count += rnbd_export_offer(export, who, &offers[count]);
	}
	*from = 0;
	return count;
}

/* Fills in @grant if the client of the session @sess_name may have what it asks for. */
int rnbd_srv_export_authorize(const struct rnbd_srv_ask *ask, const char *sess_name,
			      struct rnbd_srv_grant *grant)
{
	const struct rnbd_export *export;

	lockdep_assert_held(&rnbd_srv_mutex);
	grant->exported = rnbd_exports_required;
	grant->rights = (struct rnbd_srv_rights){ .may_share = true, .may_take_over = true };
	grant->cgroup = NULL;
	grant->id[0] = '\0';
	if (!grant->exported)
		return rnbd_search_path(sess_name, ask->name, grant->path);

	export = rnbd_export_find(ask->name);
	if (!export)
		return -ENOENT;
	grant->rights = rnbd_export_rights(&export->opts);
	grant->cgroup = export->cgroup;
	strscpy(grant->path, export->opts.value[RNBD_EXPORT_DEVICE], sizeof(grant->path));
	strscpy(grant->id, rnbd_export_own_id(export), sizeof(grant->id));
	return rnbd_export_permits(&export->opts, ask);
}

/**
 * struct rnbd_export_terms - what an edit makes of an export
 * @opts: its options after the edit
 * @devt: the device that they lead to, or 0 if that is missing
 * @cgroup: a reference to the cgroup that they name, or NULL
 * @same_path: the edit leaves the device option as it was
 */
struct rnbd_export_terms {
	struct rnbd_export_options opts;
	dev_t devt;
	struct cgroup *cgroup;
	bool same_path;
};

static bool rnbd_export_suits(struct rnbd_srv_map *map, const struct rnbd_export_terms *terms)
{
	if (rnbd_export_permits(&terms->opts, &map->ask))
		return false;
	if (rnbd_srv_map_mode(map) != RNBD_ACCESS_MIGRATION ||
	    rnbd_export_rights(&terms->opts).may_share)
		return true;
	return rnbd_srv_narrow_to_rw(map);
}

/* May a mapping of the export stay open under the terms in @arg? If so, they now apply. */
static bool rnbd_export_keeps(struct rnbd_srv_map *map, const void *arg)
{
	const struct rnbd_export_terms *terms = arg;

	/*
	 * A closing mapping is not asked about, so its device is still open. If the
	 * export keeps its id, a client would take the new device for the old one.
	 */
	if (terms->devt ? terms->devt != map->bdev->bd_dev : !terms->same_path) {
		rnbd_srv_suspend(map);
		return false;
	}
	if (rnbd_export_suits(map, terms)) {
		rnbd_srv_map_set_cgroup(map, terms->cgroup);
		return true;
	}
	rnbd_srv_exclude(map);
	return false;
}

static void rnbd_export_free_options(struct rnbd_export_options *opts)
{
	int i;

	for (i = 0; i < RNBD_EXPORT_OPTIONS; i++)
		kfree(opts->value[i]);
}

/*
 * Fills in @terms with copies of the @given options, and of those that @export has
 * where none was given. A missing device is no error, because it may appear later.
 * Nor is a cgroup that has been removed, unless it is named again.
 */
static int rnbd_export_draft_terms(struct rnbd_export_terms *terms,
				   const struct rnbd_export_options *given,
				   const struct rnbd_export *export, const char **why)
{
	const struct rnbd_export_options *old = &export->opts;
	const char *cgroup = given->value[RNBD_EXPORT_CGROUP];
	const char *device = given->value[RNBD_EXPORT_DEVICE] ?: old->value[RNBD_EXPORT_DEVICE];
	int i, err;

	memset(terms, 0, sizeof(*terms));
	err = lookup_bdev(device, &terms->devt);
	if (err == -ENOMEM)
		return err;
	if (err == -ENOTBLK && given->value[RNBD_EXPORT_DEVICE]) {
		*why = "its device is not a block device";
		return err;
	}
	terms->same_path = old->value[RNBD_EXPORT_DEVICE] &&
			   !strcmp(device, old->value[RNBD_EXPORT_DEVICE]);
	terms->cgroup = cgroup ? rnbd_srv_cgroup_find(cgroup, why) :
				 rnbd_srv_cgroup_get(export->cgroup);
	if (IS_ERR(terms->cgroup))
		return PTR_ERR(terms->cgroup);

	for (i = 0; i < RNBD_EXPORT_OPTIONS; i++) {
		terms->opts.value[i] = kstrdup(given->value[i] ?: old->value[i], GFP_KERNEL);
		if (!terms->opts.value[i]) {
			rnbd_export_free_options(&terms->opts);
			rnbd_srv_cgroup_put(terms->cgroup);
			return -ENOMEM;
		}
	}
	return 0;
}

/* The export takes over the copies and the reference that @terms has. */
static void rnbd_export_adopt_terms(struct rnbd_export *export,
				    const struct rnbd_export_terms *terms)
{
	rnbd_export_free_options(&export->opts);
	rnbd_srv_cgroup_put(export->cgroup);
	export->opts = terms->opts;
	export->devt = terms->devt;
	export->cgroup = terms->cgroup;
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
	RNBD_EXPORT_ATTR("allow_take_over", RNBD_EXPORT_ALLOW_TAKE_OVER),
	RNBD_EXPORT_ATTR("cgroup", RNBD_EXPORT_CGROUP),
	/* This file shows no option. */
	RNBD_EXPORT_ATTR("writers", RNBD_EXPORT_OPTIONS),
	NULL
};
ATTRIBUTE_GROUPS(rnbd_export);

static ssize_t rnbd_export_show_writers(const struct rnbd_export *export, char *buf)
{
	const struct rnbd_srv_claim *claim;
	ssize_t len = 0;

	list_for_each_entry(claim, &rnbd_srv_claims, node) {
		if (!rnbd_srv_claim_is_valid(claim) ||
		    strcmp(claim->record.name, export->opts.value[RNBD_EXPORT_NAME]))
			continue;
		len += sysfs_emit_at(buf, len, "%s %s %s\n",
				     rnbd_access_mode_name(claim->record.mode),
				     rnbd_srv_claim_is_in_use(claim) ? "open" : "away",
				     claim->record.sess_name);
	}
	return len;
}

static ssize_t rnbd_export_show(struct kobject *kobj, struct attribute *attr, char *buf)
{
	int option = container_of(attr, struct rnbd_export_attribute, attr)->option;
	struct rnbd_export *export = container_of(kobj, struct rnbd_export, kobj);
	ssize_t len;

	mutex_lock(&rnbd_srv_mutex);
	if (option == RNBD_EXPORT_OPTIONS)
		len = rnbd_export_show_writers(export, buf);
	else
		len = sysfs_emit(buf, "%s\n", export->opts.value[option]);
	mutex_unlock(&rnbd_srv_mutex);
	return len;
}

static void rnbd_export_free(struct kobject *kobj)
{
	struct rnbd_export *export = container_of(kobj, struct rnbd_export, kobj);

	rnbd_export_free_options(&export->opts);
	rnbd_srv_cgroup_put(export->cgroup);
	kfree(export);
}

static const struct sysfs_ops rnbd_export_sysfs_ops = { .show = rnbd_export_show };

static const struct kobj_type rnbd_export_ktype = {
	.release = rnbd_export_free,
	.sysfs_ops = &rnbd_export_sysfs_ops,
	.default_groups = rnbd_export_groups,
};

static int rnbd_export_reserve_number(struct rnbd_export *export, const char **why)
{
	int err = xa_alloc(&rnbd_export_numbers, &export->number, NULL,
			   XA_LIMIT(1, RNBD_EXPORTS_MAX), GFP_KERNEL);

	if (err != -EBUSY)
		return err;
	*why = "there are " __stringify(RNBD_EXPORTS_MAX) " exports already";
	return -ENOSPC;
}

static int rnbd_export_add(const struct rnbd_export_options *given, const char **why)
{
	const char *name = given->value[RNBD_EXPORT_NAME];
	struct rnbd_export_terms terms;
	struct rnbd_export *export;
	int err;

	lockdep_assert_held(&rnbd_exports_mutex);
	if (rnbd_export_find(name)) {
		*why = "there is an export of that name";
		return -EEXIST;
	}
	export = kzalloc_obj(*export);
	if (!export)
		return -ENOMEM;
	kobject_init(&export->kobj, &rnbd_export_ktype);
	err = rnbd_export_draft_terms(&terms, given, export, why);
	if (err)
		goto put_export;
	rnbd_export_adopt_terms(export, &terms);
	err = rnbd_export_reserve_number(export, why);
	if (err)
		goto put_export;
	err = kobject_add(&export->kobj, rnbd_exports_dir, "%s", name);
	if (err)
		goto release_number;

	mutex_lock(&rnbd_srv_mutex);
	xa_store(&rnbd_export_numbers, export->number, export, GFP_KERNEL);
	hash_add(rnbd_exports, &export->node, rnbd_export_hash(name));
	rnbd_export_index_id(export);
	WRITE_ONCE(rnbd_exports_required, true);
	/* Clients may have opened this name by way of dev_search_path. */
	rnbd_srv_maps_close_unless(name, rnbd_export_keeps, &terms);
	mutex_unlock(&rnbd_srv_mutex);
	return 0;

release_number:
	xa_release(&rnbd_export_numbers, export->number);
put_export:
	kobject_put(&export->kobj);
	return err;
}

static int rnbd_export_change(struct rnbd_export *export, const struct rnbd_export_options *given,
			      const char **why)
{
	const char *name = given->value[RNBD_EXPORT_NAME];
	struct rnbd_export_terms terms;
	int err;

	lockdep_assert_held(&rnbd_exports_mutex);
	err = rnbd_export_draft_terms(&terms, given, export, why);
	if (err)
		return err;

	mutex_lock(&rnbd_srv_mutex);
	rnbd_export_adopt_terms(export, &terms);
	rnbd_export_index_id(export);
	rnbd_srv_maps_close_unless(name, rnbd_export_keeps, &terms);
	mutex_unlock(&rnbd_srv_mutex);
	return 0;
}

static void rnbd_export_withdraw(struct rnbd_export *export)
{
	lockdep_assert_held(&rnbd_exports_mutex);
	mutex_lock(&rnbd_srv_mutex);
	hash_del(&export->node);
	hash_del(&export->id_node);
	xa_erase(&rnbd_export_numbers, export->number);
	rnbd_srv_maps_close_unless(export->opts.value[RNBD_EXPORT_NAME], NULL, NULL);
	mutex_unlock(&rnbd_srv_mutex);
	kobject_del(&export->kobj);
	kobject_put(&export->kobj);
}

/* Every failure but a lack of memory sets @why. */
static int rnbd_export_edit(enum rnbd_srv_export_edit edit, const struct rnbd_export_options *given,
			    const char **why)
{
	struct rnbd_export *export;

	if (edit == RNBD_SRV_EXPORT_ADD)
		return rnbd_export_add(given, why);
	export = rnbd_export_find(given->value[RNBD_EXPORT_NAME]);
	if (!export) {
		*why = "there is no such export";
		return -ENOENT;
	}
	if (edit == RNBD_SRV_EXPORT_CHANGE)
		return rnbd_export_change(export, given, why);
	rnbd_export_withdraw(export);
	return 0;
}

/*
 * Makes one edit for a user's process, and waits a bounded time for the IO of the
 * mappings that it has closed. A failure is logged under the name of the sysfs @file.
 */
int rnbd_srv_exports_edit(const char *file, enum rnbd_srv_export_edit edit,
			  const struct rnbd_export_options *given)
{
	const char *name = given->value[RNBD_EXPORT_NAME];
	const char *why = "out of memory";
	int err;

	/* The holder may be looking up a path on a filesystem that hangs (guarantee 8). */
	err = mutex_lock_killable(&rnbd_exports_mutex);
	if (err)
		return err;
	err = rnbd_export_edit(edit, given, &why);
	mutex_unlock(&rnbd_exports_mutex);
	if (err) {
		pr_err("%s: %s: %s\n", file, name, why);
		return err;
	}
	rnbd_srv_maps_await_closed(name);
	return 0;
}

bool rnbd_srv_exports_are_required(void)
{
	return READ_ONCE(rnbd_exports_required);
}

void rnbd_srv_exports_require(void)
{
	mutex_lock(&rnbd_srv_mutex);
	WRITE_ONCE(rnbd_exports_required, true);
	mutex_unlock(&rnbd_srv_mutex);
}

/* The exports' directories will be in "exports" below @parent. */
int __init rnbd_srv_exports_init(struct kobject *parent)
{
	rnbd_exports_required = require_exports;
	rnbd_exports_dir = kobject_create_and_add("exports", parent);
	if (!rnbd_exports_dir)
		return -ENOMEM;
	if (!require_exports)
		pr_warn("open to any client: all block devices below %s are served until an export is added or require_exports is set\n",
			dev_search_path);
	return 0;
}

void rnbd_srv_exports_exit(void)
{
	struct rnbd_export *export;
	struct hlist_node *next;
	int bucket;

	mutex_lock(&rnbd_exports_mutex);
	hash_for_each_safe(rnbd_exports, bucket, next, export, node)
		rnbd_export_withdraw(export);
	mutex_unlock(&rnbd_exports_mutex);
	kobject_put(rnbd_exports_dir);
}
