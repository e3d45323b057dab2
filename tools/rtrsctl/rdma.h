/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's RDMA ports, and Soft-RoCE. */
#ifndef RTRSCTL_RDMA_H
#define RTRSCTL_RDMA_H

#include "util.h"

struct rdma_port {
	const char *name;	/* "device/port" */
	bool active;
	bool ethernet;
	const char *unfit;	/* why it cannot carry the protocol, or NULL */
	const char *only_serves;	/* why a client cannot use it, or NULL */
	struct list interfaces;
};

struct list rdma_ports(void);
const struct rdma_port *rdma_port_of(const struct list *ports, const char *interface);
int interface_mtu(const char *interface);
const char *parse_interface(const char *interface);
bool soft_roce_needed(const char *interface);
enum status soft_roce_add(const char *interface);

#endif
