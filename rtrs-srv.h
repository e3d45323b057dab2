/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of a server request that its consumer may read.
 */
#ifndef RTRS_SRV_H
#define RTRS_SRV_H

#include "rtrs.h"

/**
 * struct rtrs_srv_op - a request in the hands of the server's consumer
 * @dir: READ or WRITE; valid until the request is answered
 */
struct rtrs_srv_op {
	u8 dir;
};

#endif /* RTRS_SRV_H */
