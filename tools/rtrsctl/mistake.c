// SPDX-License-Identifier: GPL-2.0-or-later
/* Exports that are valid, but most likely not what was meant. */
#include <unistd.h>

#include "key.h"
#include "mistake.h"

static void add_mistake(struct list *mistakes, size_t index, const char *text, const char *fix)
{
	struct mistake *mistake = scratch(sizeof(*mistake));

	*mistake = (struct mistake){ index, text, fix };
	list_add(mistakes, mistake);
}

static const char *device_of(const void *export)
{
	return device_key(((const struct export_spec *)export)->device);
}

static const char *id_of(const void *export)
{
	return ((const struct export_spec *)export)->id;
}

/* Finds each export that has an earlier one's device, or the id of another device. */
void mistakes_find_clashes(struct list *mistakes, const struct list *exports)
{
	struct index by_device = index_by(exports, device_of), by_id = index_by(exports, id_of);
	const struct export_spec *export, *first;

	list_for_each(export, exports) {
		const char *device = device_of(export);

		first = index_first(&by_device, device);
		if (first && first != export)
			add_mistake(mistakes, export_i,
				    format("exports %s and %s offer the same device, %s",
					   first->name, export->name, export->device),
				    "remove one, unless both names are meant for this disk");
		first = same(export->id, "none") ? NULL : index_first(&by_id, export->id);
		if (first && !same(device_of(first), device))
			add_mistake(mistakes, export_i,
				    format("exports %s and %s give the id %s to %s", first->name,
					   export->name, export->id,
					   "different devices, so neither gets it"),
				    "give each device an id of its own");
	}
}

/* Finds each identity that an export allows and that is not among @identities, which have keys. */
void mistakes_find_keyless(struct list *mistakes, const struct list *exports,
			   const struct list *identities)
{
	struct index known = index_of_texts(identities);
	const struct export_spec *export;
	const char *client;

	list_for_each(export, exports) {
		list_for_each(client, &export->allow) {
			const char *identity = after_prefix(client, "id:");

			if (identity && !index_first(&known, identity))
				add_mistake(mistakes, export_i,
					    format("export %s allows the identity %s, %s",
						   export->name, identity, "which has no key"),
					    "give the server that key, or correct the name");
		}
	}
}

/* Does the same for the running server, whose keys only root can list. */
void mistakes_find_unloaded_keys(struct list *mistakes, const struct list *exports)
{
	struct list keys, identities;

	if (geteuid() && !sysfs_copy())
		return;
	keys = key_names(SERVER);
	identities = key_identities(&keys);
	mistakes_find_keyless(mistakes, exports, &identities);
}
