// SPDX-License-Identifier: GPL-2.0-or-later
/* The machine's RDMA ports, and Soft-RoCE. */
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rdma.h"
#include "sysfs.h"

#define DEVICES		"class/infiniband"
#define HNS_HIP09	0x30
#define NO_GID		"0000:0000:0000:0000:0000:0000:0000:0000"

/* A RoCE port's GID table names its interfaces, VLANs and bonds included. */
static void read_gid_table(struct rdma_port *port, const char *dir)
{
	struct list indexes = sysfs_list(dir, "gids");
	const char *index;

	list_for_each(index, &indexes) {
		const char *gid = sysfs_read(dir, format("gids/%s", index));

		if (!gid || same(gid, NO_GID))
			continue;
		list_add_once(&port->interfaces,
			      sysfs_read(dir, format("gid_attrs/ndevs/%s", index)));
	}
}

/* In sysfs, an adapter's IPoIB interfaces are below its device, and count its ports from 0. */
static void read_adapter_interfaces(struct rdma_port *port, const char *device, int number)
{
	const char *dir = format(DEVICES "/%s/device/net", device), *name;
	struct list names = sysfs_list(dir, "");

	list_for_each(name, &names)
		if (atoi(sysfs_read(dir, format("%s/dev_port", name)) ?: "0") == number - 1)
			list_add_once(&port->interfaces, name);
}

static const char *why_unfit(const char *device)
{
	const char *dir = format(DEVICES "/%s", device);

	if (strstr(sysfs_read(dir, "node_type") ?: "", "RNIC"))
		return "it speaks iWARP, which has no immediate data";
	if (after_prefix(sysfs_link_name(dir, "device/driver") ?: "", "mana"))
		return "it has no reliable connections for the kernel";
	return NULL;
}

/* A server needs no memory registration for this project's clients. */
static const char *why_only_serves(const char *device)
{
	const char *dir = format(DEVICES "/%s/device", device);
	const char *driver = sysfs_link_name(dir, "driver");
	const char *revision = sysfs_read(dir, "revision");

	if (same(driver, "hns3") && revision && strtol(revision, NULL, 0) < HNS_HIP09)
		return "it has no fast memory registration";
	if (same(driver, "erdma") && sysconf(_SC_PAGESIZE) != 4096)
		return "it cannot register 4 KiB pages on this host";
	return NULL;
}

static struct rdma_port *read_port(const char *device, const char *number)
{
	const char *dir = format(DEVICES "/%s/ports/%s", device, number);
	struct rdma_port *port = scratch(sizeof(*port));

	port->name = format("%s/%s", device, number);
	port->active = strstr(sysfs_read(dir, "state") ?: "", "ACTIVE");
	port->unfit = why_unfit(device);
	port->only_serves = why_only_serves(device);
	port->ethernet = same(sysfs_read(dir, "link_layer"), "Ethernet");
	list_add_once(&port->interfaces, sysfs_read(DEVICES, format("%s/parent", device)));
	read_adapter_interfaces(port, device, atoi(number));
	read_gid_table(port, dir);
	return port;
}

struct list rdma_ports(void)
{
	struct list devices = sysfs_list(DEVICES, ""), ports = {};
	const char *device, *number;

	list_for_each(device, &devices) {
		struct list numbers = sysfs_list(DEVICES, format("%s/ports", device));

		list_for_each(number, &numbers)
			list_add(&ports, read_port(device, number));
	}
	return ports;
}

const struct rdma_port *rdma_port_of(const struct list *ports, const char *interface)
{
	const struct rdma_port *port;

	list_for_each(port, ports)
		if (list_has(&port->interfaces, interface))
			return port;
	return NULL;
}

int interface_mtu(const char *interface)
{
	return atoi(sysfs_read("class/net", format("%s/mtu", interface)) ?: "0");
}

const char *parse_interface(const char *interface)
{
	if (!*interface || strlen(interface) >= IFNAMSIZ || strpbrk(interface, "/:% \t"))
		die(BAD_INPUT, "'%s' is not the name of a network interface", interface);
	return interface;
}

bool soft_roce_needed(const char *interface)
{
	struct list ports = rdma_ports();

	return !rdma_port_of(&ports, interface);
}

enum status soft_roce_add(const char *interface)
{
	const char *name = format("rxe_%s", interface);
	const char *argv[] = {
		"rdma", "link", "add", name, "type", "rxe", "netdev", interface, NULL
	};

	if (!sysfs_has("class/net", interface))
		return fail(NOT_FOUND, "no network interface named %s", interface);
	need_root();
	/* The client's and the server's unit may race to add it at boot, and one loses. */
	if (sysfs_copy() || (!run_program(argv, false) && soft_roce_needed(interface)))
		return fail(FAILED, "cannot set up Soft-RoCE (module rdma_rxe) on %s", interface);
	return OK;
}
