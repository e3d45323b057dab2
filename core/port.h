/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Events of the RDMA devices' ports, delivered in process context.
 */
#ifndef RTRS_CORE_PORT_H
#define RTRS_CORE_PORT_H

#include <linux/notifier.h>

struct ib_event;
struct rtrs_con;

int rtrs_port_init(void);
void rtrs_port_exit(void);
void rtrs_port_subscribe(struct notifier_block *nb);
void rtrs_port_unsubscribe(struct notifier_block *nb);
void rtrs_port_check(struct rtrs_con *con, const struct ib_event *event);

#endif /* RTRS_CORE_PORT_H */
