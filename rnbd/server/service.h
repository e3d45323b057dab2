/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Service requests: all that a client asks for other than IO.
 */
#ifndef RNBD_SERVER_SERVICE_H
#define RNBD_SERVER_SERVICE_H

#include <linux/workqueue.h>

#include "order.h"
#include "request.h"

struct rnbd_srv_sess;

/**
 * struct rnbd_srv_job - a service request that has a work item
 * @work: runs @handle, and answers the request
 * @handle: returns 0 or the errno to answer with
 * @sess: the session, which lasts until the answer
 * @features: the session's features when the request arrived
 * @req: the request
 * @ticket: the place of an OPEN, a CLOSE or a RELEASE among the others
 *
 * The transport keeps room for one with each of its slots.
 */
struct rnbd_srv_job {
	struct work_struct work;
	int (*handle)(struct rnbd_srv_job *job);
	struct rnbd_srv_sess *sess;
	u32 features;
	struct rnbd_srv_request req;
	struct rnbd_srv_ticket ticket;
};

int rnbd_srv_service(struct rnbd_srv_sess *sess, u16 type, const struct rnbd_srv_request *req);
int rnbd_srv_service_init(void);
void rnbd_srv_service_exit(void);

#endif /* RNBD_SERVER_SERVICE_H */
