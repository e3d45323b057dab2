// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Passes the port and address events of every RDMA device on to the client and
 * the server, so that they can drop a link or reconnect a path without waiting
 * for a timer. A new device is reported as a port that has come up.
 */
#include <rdma/ib_cache.h>

#include "conn.h"
#include "port.h"

struct rtrs_port_device {
	struct ib_event_handler handler;
	struct list_head entry;
};

static BLOCKING_NOTIFIER_HEAD(rtrs_port_chain);
static struct ib_client rtrs_port_client;
/* This mutex guards the list, and keeps its devices from going. */
static DEFINE_MUTEX(rtrs_port_mutex);
static LIST_HEAD(rtrs_port_devices);

/* Calls @fn for each port of each RDMA device. It may sleep. */
void rtrs_port_for_each(void (*fn)(struct ib_device *dev, u32 port, void *arg), void *arg)
{
	struct rtrs_port_device *device;
	u32 port;

	mutex_lock(&rtrs_port_mutex);
	list_for_each_entry(device, &rtrs_port_devices, entry)
		rdma_for_each_port(device->handler.device, port)
			fn(device->handler.device, port, arg);
	mutex_unlock(&rtrs_port_mutex);
}
EXPORT_SYMBOL_GPL(rtrs_port_for_each);

/* @nb is called with the event's type as its action, and the ib_event as its data. */
void rtrs_port_subscribe(struct notifier_block *nb)
{
	blocking_notifier_chain_register(&rtrs_port_chain, nb);
}
EXPORT_SYMBOL_GPL(rtrs_port_subscribe);

void rtrs_port_unsubscribe(struct notifier_block *nb)
{
	blocking_notifier_chain_unregister(&rtrs_port_chain, nb);
}
EXPORT_SYMBOL_GPL(rtrs_port_unsubscribe);

/* Whether the port still has the GID that @cm_id uses as its source. */
static bool rtrs_port_has_address(struct rdma_cm_id *cm_id)
{
	const struct ib_gid_attr *ours = cm_id->route.addr.dev_addr.sgid_attr;
	const struct ib_gid_attr *found;

	if (!ours)
		return true;
	found = rdma_find_gid_by_port(cm_id->device, &ours->gid, ours->gid_type,
				      cm_id->port_num, NULL);
	if (IS_ERR(found))
		return false;
	rdma_put_gid_attr(found);
	return true;
}

/* Fails the established connection @con if @event has taken its port away. */
void rtrs_port_check(struct rtrs_con *con, const struct ib_event *event)
{
	if (event->device != con->dev)
		return;
	if (event->event == IB_EVENT_DEVICE_FATAL) {
		rtrs_con_fail(con, -EIO, "adapter event", ib_event_msg(event->event));
		return;
	}
	if (event->element.port_num != con->cm_id->port_num)
		return;
	if (event->event == IB_EVENT_PORT_ERR)
		rtrs_con_fail(con, -ENETDOWN, "port went down", NULL);
	else if (event->event == IB_EVENT_GID_CHANGE && !rtrs_port_has_address(con->cm_id))
		rtrs_con_fail(con, -EADDRNOTAVAIL, "local address removed", NULL);
}
EXPORT_SYMBOL_GPL(rtrs_port_check);

static void rtrs_port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	switch (event->event) {
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_PORT_ERR:
	case IB_EVENT_GID_CHANGE:
	case IB_EVENT_DEVICE_FATAL:
		blocking_notifier_call_chain(&rtrs_port_chain, event->event, event);
		break;
	default:
		break;
	}
}

static int rtrs_port_add(struct ib_device *dev)
{
	struct rtrs_port_device *device = kzalloc_obj(*device);
	struct ib_event event = { .device = dev, .event = IB_EVENT_PORT_ACTIVE };

	if (!device)
		return -ENOMEM;
	INIT_IB_EVENT_HANDLER(&device->handler, dev, rtrs_port_event);
	ib_set_client_data(dev, &rtrs_port_client, device);
	ib_register_event_handler(&device->handler);
	mutex_lock(&rtrs_port_mutex);
	list_add_tail(&device->entry, &rtrs_port_devices);
	mutex_unlock(&rtrs_port_mutex);
	rtrs_port_event(&device->handler, &event);
	return 0;
}

static void rtrs_port_remove(struct ib_device *dev, void *data)
{
	struct rtrs_port_device *device = data;

	mutex_lock(&rtrs_port_mutex);
	list_del(&device->entry);
	mutex_unlock(&rtrs_port_mutex);
	ib_unregister_event_handler(&device->handler);
	kfree(device);
}

static struct ib_client rtrs_port_client = {
	.name = "rtrs",
	.add = rtrs_port_add,
	.remove = rtrs_port_remove,
};

int rtrs_port_init(void)
{
	return ib_register_client(&rtrs_port_client);
}

void rtrs_port_exit(void)
{
	ib_unregister_client(&rtrs_port_client);
}
