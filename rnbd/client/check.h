/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_CHECK_H
#define RNBD_CLT_CHECK_H

struct rnbd_clt_sess;

void rnbd_clt_check_disks(struct rnbd_clt_sess *sess);

#endif /* RNBD_CLT_CHECK_H */
