// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Describes a block request's data to the transport.
 */
#include <linux/sizes.h>

#include "sg.h"

/*
 * Gives each piece of the data its own entry, and returns their number. blk_rq_map_sg() takes
 * three times as long, because it looks for pieces to join. Returns 0 if some must be joined,
 * to fit the table or because they meet within a page, where an IOMMU would put them apart.
 */
static unsigned int rnbd_clt_sg_fill(const struct sg_table *table, struct request *rq)
{
	struct scatterlist *next = table->sgl, *last = NULL;
	unsigned int nents = 0;
	struct req_iterator iter;
	struct bio_vec vec;

	rq_for_each_bvec(vec, rq, iter) {
		if (unlikely(!next || (nents && !IS_ALIGNED(vec.bv_offset, SZ_4K))))
			return 0;
		rnbd_clt_sg_set(next, &vec);
		last = next;
		next = sg_next(next);
		nents++;
	}
	sg_mark_end(last);
	return nents;
}

int rnbd_clt_sg_build_many(struct rnbd_clt_sg *sg, struct request *rq)
{
	struct sg_table *table = &sg->table;

	table->sgl = sg->first;
	if (sg_alloc_table_chained(table, blk_rq_nr_phys_segments(rq), sg->first,
				   RNBD_CLT_INLINE_SEGMENTS)) {
		rnbd_clt_sg_init(sg);
		return -ENOMEM;
	}
	table->nents = rnbd_clt_sg_fill(table, rq) ?: blk_rq_map_sg(rq, table->sgl);
	return 0;
}

/* Cuts the list down to its first @len bytes. */
void rnbd_clt_sg_trim(struct rnbd_clt_sg *sg, u32 len)
{
	struct scatterlist *entry = sg->table.sgl;

	for (sg->table.nents = 1; entry->length < len; sg->table.nents++) {
		len -= entry->length;
		entry = sg_next(entry);
	}
	entry->length = len;
	sg_mark_end(entry);
}
