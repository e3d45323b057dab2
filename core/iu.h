/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Information units: the buffers in which handshake messages travel.
 */
#ifndef RTRS_CORE_IU_H
#define RTRS_CORE_IU_H

#include "conn.h"

/**
 * struct rtrs_iu - a mapped buffer for one handshake message at a time
 * @buf: the buffer, or NULL while there is none
 * @dma: its address for the device
 * @size: its size
 * @dir: DMA_TO_DEVICE for sending, or DMA_FROM_DEVICE for receiving
 * @dev: the device that it is mapped for
 * @con: the connection that carries the messages, which may be gone after the handshake
 * @cqe: the completion handler of the receive
 * @len: the length of the received message; read it with rtrs_iu_received()
 * @arrived: called from the completion handler when the message is there
 */
struct rtrs_iu {
	void *buf;
	u64 dma;
	u32 size;
	enum dma_data_direction dir;
	struct ib_device *dev;
	struct rtrs_con *con;
	struct ib_cqe cqe;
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
