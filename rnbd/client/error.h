/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_ERROR_H
#define RNBD_CLT_ERROR_H

const char *rnbd_clt_strerror(int err);

#endif /* RNBD_CLT_ERROR_H */
