/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_PAGE_CACHE_H
#define RNBD_CLT_PAGE_CACHE_H

struct gendisk;

void rnbd_clt_drop_clean_pages(struct gendisk *gd);
void rnbd_clt_submit_dirty_pages(struct gendisk *gd);

#endif /* RNBD_CLT_PAGE_CACHE_H */
