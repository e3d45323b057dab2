/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_DISCOVER_H
#define RNBD_CLT_DISCOVER_H

int rnbd_clt_discover_init(void);
void rnbd_clt_discover_exit(void);

#endif /* RNBD_CLT_DISCOVER_H */
