/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The test adapter is Soft-RoCE behind verbs that behave like those of a real adapter's
 * driver. Whatever a real adapter would punish causes a warning, which fails the test.
 */
#ifndef ADAPTER_H
#define ADAPTER_H

#include <linux/kfifo.h>
#include <linux/smp.h>

#define ADAPTER_OWN_FILE
#include "redirect.h"
#include "rxe.h"

/**
 * enum adapter_habit - how a driver differs from Soft-RoCE; profiles.c has the sources
 * @ADAPTER_INLINE_IS_LOST: an inline send goes out empty
 * @ADAPTER_INLINE_LOSES_TAIL: inline data of over 32 bytes is cut to a multiple of 16
 * @ADAPTER_INLINE_IGNORED: the inline flag is ignored, so the address is used for DMA
 * @ADAPTER_CLAMPS_INLINE: asking for too much inline data is no error
 * @ADAPTER_WRITE_TAKES_SGE: an RDMA WRITE uses its first SGE unless the list is NULL
 * @ADAPTER_NO_LOCAL_INV: LOCAL_INV is refused, with a warning
 * @ADAPTER_MAP_MR_SLEEPS: map_mr_sg() may sleep, and now and then has no memory
 * @ADAPTER_FLUSH_NEEDS_RTS: a queue pair that was never ready to send flushes nothing
 * @ADAPTER_FLUSH_INTERRUPTS: a move to the error state interrupts even an unarmed CQ
 * @ADAPTER_FLUSH_IS_SILENT: a post in the error state completes without an interrupt
 * @ADAPTER_VECTORS_DIFFER: a vector's CPU is another one on each device
 * @ADAPTER_NO_KERNEL_RC: the kernel cannot have a reliable connection
 * @ADAPTER_MODERATES: it asks for adaptive interrupt moderation
 */
enum adapter_habit {
	ADAPTER_INLINE_IS_LOST		= BIT(0),
	ADAPTER_INLINE_LOSES_TAIL	= BIT(1),
	ADAPTER_INLINE_IGNORED		= BIT(2),
	ADAPTER_CLAMPS_INLINE		= BIT(3),
	ADAPTER_WRITE_TAKES_SGE		= BIT(4),
	ADAPTER_NO_LOCAL_INV		= BIT(5),
	ADAPTER_MAP_MR_SLEEPS		= BIT(6),
	ADAPTER_FLUSH_NEEDS_RTS		= BIT(7),
	ADAPTER_FLUSH_INTERRUPTS	= BIT(8),
	ADAPTER_FLUSH_IS_SILENT		= BIT(9),
	ADAPTER_VECTORS_DIFFER		= BIT(10),
	ADAPTER_NO_KERNEL_RC		= BIT(11),
	ADAPTER_MODERATES		= BIT(12),
};

/* A limit that is 0 stays as Soft-RoCE has it. */
struct adapter_profile {
	const char *name;
	enum rdma_driver_id driver_id;
	u32 habits;
	u32 max_qp_wr;
	u32 max_send_sge;
	u32 max_sge_rd;
	u32 max_mr_pages;
	u32 max_rd_atom;
	u32 max_inline;
};

/**
 * struct adapter_qp - a queue pair
 * @rxe: Soft-RoCE's part
 * @cap: the sizes that were granted
 * @lock: guards the rest, and keeps the sends of one chain together
 * @was_ready: it has been ready to send
 * @stopped: its user has moved it to the error state
 * @failed: a failed completion has been polled, so its queues are no longer counted
 * @sends_posted: counts the sends
 * @sends_freed: counts those whose entries a polled completion has freed
 * @recvs: the receives whose completions have not been polled
 * @signalled: the count of sends at each signalled one that has not been polled
 */
struct adapter_qp {
	struct rxe_qp rxe;
	struct ib_qp_cap cap;
	spinlock_t lock;	/* outside Soft-RoCE's locks */
	bool was_ready;
	bool stopped;
	bool failed;
	u32 sends_posted;
	u32 sends_freed;
	u32 recvs;
	DECLARE_KFIFO_PTR(signalled, u32);
};

/**
 * struct adapter_cq - a completion queue
 * @rxe: Soft-RoCE's part
 * @size: the entries that were asked for
 * @cpu: where its vector interrupts
 * @entries: the completions that have not been polled
 * @armed: the next completion interrupts
 * @irq_lock: guards @irq
 * @irq: the interrupt
 * @user: the reliable connection that uses it, whose queues are counted; under RCU
 */
struct adapter_cq {
	struct rxe_cq rxe;
	u32 size;
	unsigned int cpu;
	atomic_t entries;
	atomic_t armed;
	spinlock_t irq_lock;	/* innermost */
	call_single_data_t irq;
	struct adapter_qp __rcu *user;
};

extern const struct adapter_profile *adapter_profile;
/* Soft-RoCE's own verbs. */
extern const struct ib_device_ops *adapter_rxe_ops;

static inline bool adapter_has(enum adapter_habit habit)
{
	return adapter_profile->habits & habit;
}

static inline struct adapter_qp *to_adapter_qp(struct ib_qp *qp)
{
	return container_of(qp, struct adapter_qp, rxe.ibqp);
}

static inline struct adapter_cq *to_adapter_cq(struct ib_cq *cq)
{
	return container_of(cq, struct adapter_cq, rxe.ibcq);
}

void adapter_command(void);
void adapter_wrap_memory(struct ib_device *dev);
void adapter_wrap_ports(struct ib_device *dev);
void adapter_wrap_cqs(struct ib_device *dev);
void adapter_wrap_qps(struct ib_device *dev);
int adapter_cq_post(struct rxe_cq *cq, struct rxe_cqe *cqe, int solicited);
void adapter_cq_interrupt(struct adapter_cq *cq);
void adapter_qp_polled(struct adapter_qp *qp, const struct ib_wc *wc);

#endif /* ADAPTER_H */
