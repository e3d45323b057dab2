/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Submitters: where a mapping's requests take the steps that can sleep.
 */
#ifndef RNBD_SERVER_SUBMITTER_H
#define RNBD_SERVER_SUBMITTER_H

#include <linux/llist.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>

struct block_device;

/**
 * struct rnbd_srv_step - something that a submitter is to do
 * @node: in the submitter's list
 * @run: does it, under a block plug; may sleep, and may free the step
 */
struct rnbd_srv_step {
	struct llist_node node;
	void (*run)(struct rnbd_srv_step *step);
};

/**
 * struct rnbd_srv_submitter - runs one mapping's steps on one CPU, in their order
 * @steps: those that @work has not taken yet
 * @running: @work has taken some, and has not finished them
 * @work: is queued by whoever adds a step to an empty list
 */
struct rnbd_srv_submitter {
	struct llist_head steps;
	bool running;
	struct work_struct work;
};

/* This is a hint for fairness, so it does not matter if the caller changes its CPU. */
static inline bool rnbd_srv_submitter_is_idle(struct rnbd_srv_submitter __percpu *submitters)
{
	struct rnbd_srv_submitter *submitter = raw_cpu_ptr(submitters);

	return llist_empty(&submitter->steps) && !READ_ONCE(submitter->running);
}

bool rnbd_srv_bdev_honours_nowait(struct block_device *bdev);
void rnbd_srv_submitter_add(struct rnbd_srv_submitter __percpu *submitters,
			    struct rnbd_srv_step *step, void (*run)(struct rnbd_srv_step *step));
struct rnbd_srv_submitter __percpu *rnbd_srv_submitters_alloc(void);
void rnbd_srv_submitters_flush(struct rnbd_srv_submitter __percpu *submitters);
int rnbd_srv_submitters_init(void);
void rnbd_srv_submitters_exit(void);

#endif /* RNBD_SERVER_SUBMITTER_H */
