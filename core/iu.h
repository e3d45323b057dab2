/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Information units: the buffers in which handshake messages travel.
 */
#ifndef RTRS_CORE_IU_H
#define RTRS_CORE_IU_H

#include "conn.h"

/* An information unit: a mapped buffer for one handshake message. */
struct rtrs_iu {
	void *buf;
	u64 dma;
	u32 size;
	enum dma_data_direction dir;
	struct rtrs_con *con;
	struct ib_cqe cqe;
	/* Receiving: the message's length once it is there, else 0. */
	u32 len;
	void (*arrived)(struct rtrs_con *con);
};

int rtrs_iu_alloc(struct rtrs_iu *iu, struct rtrs_con *con, u32 size,
		  enum dma_data_direction dir);
void rtrs_iu_free(struct rtrs_iu *iu);
void rtrs_iu_expect(struct rtrs_iu *iu, void (*arrived)(struct rtrs_con *con));
void *rtrs_iu_compose(struct rtrs_iu *iu);
void rtrs_iu_send(struct rtrs_iu *iu, u32 len);

/* The length of the message that @iu has received, or 0 while it waits. */
static inline u32 rtrs_iu_received(const struct rtrs_iu *iu)
{
	/* Pairs with the release in rtrs_iu_done(). */
	return smp_load_acquire(&iu->len);
}

#endif /* RTRS_CORE_IU_H */
