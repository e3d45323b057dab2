/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The RDMA devices' ports, and their events, which are delivered in process context.
 */
#ifndef RTRS_CORE_PORT_H
#define RTRS_CORE_PORT_H

#include <linux/notifier.h>

struct ib_device;
struct ib_event;
struct rtrs_con;

int rtrs_port_init(void);
void rtrs_port_exit(void);
void rtrs_port_for_each(void (*fn)(struct ib_device *dev, u32 port, void *arg), void *arg);
void rtrs_port_subscribe(struct notifier_block *nb);
void rtrs_port_unsubscribe(struct notifier_block *nb);
void rtrs_port_check(struct rtrs_con *con, const struct ib_event *event);

#endif /* RTRS_CORE_PORT_H */
