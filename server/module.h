/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What all servers of the module share: the list of links and the workqueues.
 */
#ifndef RTRS_SRV_MODULE_H
#define RTRS_SRV_MODULE_H

#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

/*
 * This mutex guards which links and sessions exist, which belong together, and
 * their directories in sysfs. It is never held across a consumer's callback or
 * a wait for a client, and neither a poller nor a sysfs file ever takes it.
 * It is the outermost lock; Documentation/server-design.rst lists the others.
 */
extern struct mutex rtrs_srv_mutex;

/* Every link, from its first connect request until it has drained. */
extern struct list_head rtrs_srv_links;

extern struct workqueue_struct *rtrs_srv_link_wq;
extern struct workqueue_struct *rtrs_srv_con_wq;
extern struct workqueue_struct *rtrs_srv_service_wq;
extern struct workqueue_struct *rtrs_srv_io_wq;

int rtrs_srv_workqueues_create(void);
void rtrs_srv_workqueues_destroy(void);

#endif /* RTRS_SRV_MODULE_H */
