/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_SG_H
#define RNBD_CLT_SG_H

#include <linux/blk-mq.h>
#include <linux/scatterlist.h>

#define RNBD_CLT_INLINE_SEGMENTS	4

/**
 * struct rnbd_clt_sg - the scatterlist of a request that is being sent
 * @table: the list, which has no entries if the request has no data
 * @first: its first entries, which need no allocation
 */
struct rnbd_clt_sg {
	struct sg_table table;
	struct scatterlist first[RNBD_CLT_INLINE_SEGMENTS];
};

int rnbd_clt_sg_build_many(struct rnbd_clt_sg *sg, struct request *rq);
void rnbd_clt_sg_trim(struct rnbd_clt_sg *sg, u32 len);

static inline void rnbd_clt_sg_init(struct rnbd_clt_sg *sg)
{
	sg->table = (struct sg_table){};
}

static inline void rnbd_clt_sg_set(struct scatterlist *entry, const struct bio_vec *vec)
{
	sg_set_page(entry, vec->bv_page + vec->bv_offset / PAGE_SIZE, vec->bv_len,
		    offset_in_page(vec->bv_offset));
}

/* Most requests have one piece of data, which needs no walk through their bios. */
static inline int rnbd_clt_sg_build(struct rnbd_clt_sg *sg, struct request *rq)
{
	struct bio_vec vec = req_bvec(rq);

	if (vec.bv_len != blk_rq_bytes(rq))
		return rnbd_clt_sg_build_many(sg, rq);
	sg->first[0] = (struct scatterlist){};
	sg_mark_end(sg->first);
	rnbd_clt_sg_set(sg->first, &vec);
	sg->table.sgl = sg->first;
	sg->table.nents = 1;
	return 0;
}

static inline void rnbd_clt_sg_free(struct rnbd_clt_sg *sg)
{
	if (sg->table.orig_nents > RNBD_CLT_INLINE_SEGMENTS)
		sg_free_table_chained(&sg->table, RNBD_CLT_INLINE_SEGMENTS);
}

#endif /* RNBD_CLT_SG_H */
