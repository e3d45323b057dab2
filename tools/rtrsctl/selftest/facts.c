// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the self-test's report says of one host. Reading an adapter's files can wait for its
 * firmware, so the facts are gathered in several steps, and a hang costs only one part.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../path.h"
#include "../rdma.h"
#include "facts.h"
#include "kernel-log.h"
#include "label.h"

#define ADAPTERS	"class/infiniband"
#define CONTROL_FILES	"add_path disconnect reconnect remove_path reset_all uevent"
#define PRIVATE_FILES	"identity keyring listen_addrs"
/* A build id follows the note's three words and the name "GNU". */
#define NOTE_HEADER	16

static struct json_object *facts, *first_counters;
static enum side our_side;

static struct json_object *add_object(struct json_object *object, const char *key)
{
	struct json_object *member = json_object_new_object();

	json_object_object_add(object, key, member);
	return member;
}

static struct json_object *append_named(struct json_object *array, const char *name)
{
	struct json_object *object = json_append_object(array);

	json_set_text(object, "name", name);
	return object;
}

/* @files are separated by spaces. Each gets the last part of its name as its key. */
static void add_files(struct json_object *object, const char *dir, const char *files)
{
	struct list names = split(files, " ");
	const char *name;

	list_for_each(name, &names)
		json_set_text(object, basename(name),
			      trim(format("%s", sysfs_read(dir, name) ?: "")));
}

static void add_directory(struct json_object *object, const char *dir)
{
	struct list names = sysfs_list(dir, "");
	struct list omitted = split(CONTROL_FILES " " PRIVATE_FILES, " ");
	const char *name;

	list_for_each(name, &names)
		if (sysfs_read(dir, name) && !list_has(&omitted, name))
			add_files(object, dir, name);
}

/* Returns the words of a file that contain @part, or NULL. */
static const char *words_with(const char *file, const char *separators, const char *part)
{
	char text[4096] = "";
	FILE *stream = fopen(file, "re");
	struct list words, kept = {};
	const char *word;

	if (!stream)
		return NULL;
	text[fread(text, 1, sizeof(text) - 1, stream)] = '\0';
	fclose(stream);
	words = split(text, separators);
	list_for_each(word, &words)
		if (strstr(word, part))
			list_add(&kept, word);
	return list_join(&kept, " ");
}

static enum status read_system(const void *context __unused, struct json_object *found)
{
	struct list iommus = sysfs_list("class/iommu", "");
	struct sysinfo memory = {};
	struct utsname self;

	uname(&self);
	sysinfo(&memory);
	json_set_text(found, "rtrsctl", VERSION);
	json_set_text(found, "kernel",
		      format("%s %s %s", self.release, self.version, self.machine));
	json_set_text(found, "tainted", words_with("/proc/sys/kernel/tainted", "\n", ""));
	json_set_text(found, "system",
		      after_prefix(words_with("/etc/os-release", "\n", "PRETTY_NAME="),
				   "PRETTY_NAME="));
	json_set_number(found, "cpus", format("%d", get_nprocs()));
	json_set_number(found, "page_size", format("%d", getpagesize()));
	json_set_text(found, "memory", human_size((double)memory.totalram * memory.mem_unit));
	json_set_text(found, "iommus", iommus.count ? list_join(&iommus, " ") : "none");
	json_set_text(found, "iommu_options", words_with("/proc/cmdline", "\n ", "iommu"));
	json_set_text(found, "swiotlb_options", words_with("/proc/cmdline", "\n ", "swiotlb"));
	return OK;
}

static void add_ports(struct json_object *array, const char *adapter)
{
	struct list ports = rdma_ports();
	const struct rdma_port *port;
	const char *interface;

	list_for_each(port, &ports) {
		const char *number = after_prefix(port->name, format("%s/", adapter));
		struct json_object *entry, *mtus;

		if (!number)
			continue;
		entry = append_named(array, number);
		add_files(entry, format(ADAPTERS "/%s/ports/%s", adapter, number),
			  "link_layer state phys_state rate");
		json_set_text(entry, "unfit", port->unfit);
		mtus = add_object(entry, "mtu");
		list_for_each(interface, &port->interfaces)
			json_set_number(mtus, interface, format("%d", interface_mtu(interface)));
	}
}

/* Returns the name of the adapter's driver. One in software has a parent interface. */
static const char *driver_of(const char *dir)
{
	return sysfs_link_name(dir, "device/driver") ?:
	       (sysfs_has(dir, "parent") ? "software" : NULL);
}

static enum status read_adapters(const void *context __unused, struct json_object *found)
{
	struct json_object *array = json_set_array(found, "adapters");
	struct list names = sysfs_list(ADAPTERS, "");
	const char *name;

	list_for_each(name, &names) {
		struct json_object *entry = append_named(array, name);
		const char *dir = format(ADAPTERS "/%s", name);

		json_set_text(entry, "driver", driver_of(dir));
		json_set_text(entry, "driver_version",
			      sysfs_read(dir, "device/driver/module/version"));
		json_set_text(entry, "firmware", sysfs_read(dir, "fw_ver"));
		json_set_text(entry, "bus_address", sysfs_link_name(dir, "device"));
		json_set_text(entry, "iommu", sysfs_read(dir, "device/iommu_group/type") ?: "none");
		add_files(entry, dir, "node_type hca_type board_id hw_rev parent");
		add_files(entry, dir, "device/vendor device/device device/numa_node");
		add_files(entry, dir, "device/current_link_speed device/current_link_width");
		add_ports(json_set_array(entry, "ports"), name);
	}
	return OK;
}

static void add_counter_files(struct json_object *object, const char *port, const char *group)
{
	struct list parts = split(port, "/");
	const char *dir = format(ADAPTERS "/%s/ports/%s/%s", (char *)parts.items[0],
				 (char *)parts.items[1], group), *name;
	struct list names = sysfs_list(dir, "");

	list_for_each(name, &names)
		json_set_number(object, format("%s %s", port, name), sysfs_read(dir, name));
}

static enum status read_counters(const void *context __unused, struct json_object *found)
{
	struct list ports = rdma_ports();
	const struct rdma_port *port;

	list_for_each(port, &ports) {
		add_counter_files(found, port->name, "counters");
		add_counter_files(found, port->name, "hw_counters");
	}
	return OK;
}

static enum status read_counter_changes(const void *context, struct json_object *found)
{
	struct json_object *changes = add_object(found, "counter_changes");
	struct json_object *now = json_object_new_object();

	read_counters(context, now);
	json_object_object_foreach(now, key, value) {
		long long change = json_object_get_int64(value) - json_number(first_counters, key);

		if (change && json_has(first_counters, key))
			json_set_number(changes, key, format("%lld", change));
	}
	json_object_put(now);
	return OK;
}

/* The build id tells modules apart that have no version, or the same one. */
static const char *build_id(const char *dir)
{
	FILE *stream = fopen(sysfs_path(dir, "notes/.note.gnu.build-id"), "re");
	const char *id = "";

	if (!stream)
		return NULL;
	for (int i = 0, byte; (byte = fgetc(stream)) != EOF; i++)
		if (i >= NOTE_HEADER)
			id = format("%s%02x", id, byte);
	fclose(stream);
	return id;
}

static enum status read_modules(const void *context __unused, struct json_object *found)
{
	const char *side = side_names[our_side], *name;
	struct list names = split(format("rtrs_core rtrs_%s rnbd_%s", side, side), " ");
	struct json_object *array = json_set_array(found, "modules");

	list_for_each(name, &names) {
		const char *dir = format("module/%s", name);
		struct json_object *entry;

		if (!sysfs_has(dir, ""))
			continue;
		entry = append_named(array, name);
		add_files(entry, dir, "version srcversion taint");
		json_set_text(entry, "build_id", build_id(dir));
		add_directory(add_object(entry, "parameters"), format("%s/parameters", dir));
	}
	return OK;
}

static void add_session(struct json_object *array, const char *session)
{
	struct json_object *entry = append_named(array, session), *path_array;
	struct list paths = paths_of(our_side, session);
	const char *path;

	add_directory(entry, session_dir(our_side, session));
	path_array = json_set_array(entry, "paths");
	list_for_each(path, &paths) {
		struct json_object *member = append_named(path_array, path);
		const char *dir = path_dir(our_side, session, path);

		add_directory(member, dir);
		add_directory(add_object(member, "stats"), format("%s/stats", dir));
	}
}

static enum status read_sessions(const void *context __unused, struct json_object *found)
{
	struct list names = sysfs_list(our_side == CLIENT ? CLIENT_SESSIONS : SERVER_SESSIONS, "");
	struct json_object *array = json_set_array(found, "sessions");
	const char *name;

	list_for_each(name, &names)
		if (is_selftest_session(name))
			add_session(array, name);
	return OK;
}

static enum status read_log(const void *context __unused, struct json_object *found)
{
	struct json_object *adapter;
	struct list words = {};

	json_for_each(adapter, facts, "adapters") {
		list_add_once(&words, json_text(adapter, "name"));
		list_add_once(&words, json_text(adapter, "bus_address"));
		if (json_has(adapter, "bus_address"))
			list_add_once(&words, json_text(adapter, "driver"));
	}
	kernel_log_add(found, &words);
	return OK;
}

/* Adds this host to @report, and returns that part. The other functions add to it. */
struct json_object *facts_begin(struct json_object *report, enum side side)
{
	our_side = side;
	facts = add_object(report, side_names[side]);
	first_counters = json_object_new_object();
	kernel_log_mark_start();
	step_gather("describe the system", read_system, NULL, facts);
	step_gather("describe the adapters", read_adapters, NULL, facts);
	step_gather("read the counters", read_counters, NULL, first_counters);
	return facts;
}

void facts_add_modules(void)
{
	step_gather("describe the modules", read_modules, NULL, facts);
}

/* The test's session must still be open. */
void facts_add_activity(void)
{
	step_gather("describe the session", read_sessions, NULL, facts);
	step_gather("read the counters", read_counter_changes, NULL, facts);
}

void facts_add_log(void)
{
	step_gather("read the kernel's log", read_log, NULL, facts);
}
