// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Who pays for the code that a CPU runs. That is the innermost module function on its stack,
 * so that a memcpy() counts for the driver that asked for it; enum role has the exceptions.
 *
 * Each call saves the CPU's context beside its return address, and each return restores it
 * from there. That follows task switches and interrupt stacks without knowing of them.
 */
#include <search.h>
#include <stdlib.h>

#include "payer.h"

/* The kernel's stacks have this size, and are aligned to it. */
#define STACK_SIZE	16384

struct context {
	/* Without a payer, each block pays for itself. */
	struct block *payer;
	/* The adapter's code, while host code handles its interrupt. */
	struct block *interrupter;
	/* The next block is the function of a work item. */
	bool starts_work;
	bool submitting;
};

struct stack {
	uint64_t number;
	/* The function of the work item that the stack's task began last. */
	struct block *work;
	struct context at_call[STACK_SIZE / sizeof(uint64_t)];
};

static struct context contexts[MAX_CPUS];
/* The stack of each CPU's last call or return. */
static struct stack *stacks[MAX_CPUS];

static int compare_stacks(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static struct stack *find_stack(uint64_t number)
{
	static void *tree;
	struct stack *stack, **found = tfind(&number, &tree, compare_stacks);

	if (found)
		return *found;
	stack = calloc(1, sizeof(*stack));
	if (!stack)
		abort();
	stack->number = number;
	if (!tsearch(stack, &tree, compare_stacks))
		abort();
	return stack;
}

static struct context *saved_context(unsigned int cpu, uint64_t stack_pointer)
{
	if (!stacks[cpu] || stacks[cpu]->number != stack_pointer / STACK_SIZE)
		stacks[cpu] = find_stack(stack_pointer / STACK_SIZE);
	return &stacks[cpu]->at_call[stack_pointer % STACK_SIZE / sizeof(uint64_t)];
}

void payer_call(unsigned int cpu, uint64_t stack_pointer, bool starts_work)
{
	*saved_context(cpu, stack_pointer) = contexts[cpu];
	contexts[cpu].starts_work = starts_work;
}

void payer_return(unsigned int cpu, uint64_t stack_pointer)
{
	contexts[cpu] = *saved_context(cpu, stack_pointer);
}

static bool adapter_pays(const struct context *context)
{
	return context->payer && context->payer->role == ROLE_ADAPTER;
}

static void follow_role(struct context *context, const struct stack *stack, struct block *block)
{
	switch (block->role) {
	case ROLE_HOST:
		if (adapter_pays(context))
			context->interrupter = context->payer;
		context->payer = block;
		break;
	case ROLE_CORE:
		if (!adapter_pays(context))
			context->payer = block;
		break;
	case ROLE_ADAPTER:
	case ROLE_OTHER:
		context->payer = block;
		break;
	case ROLE_UNRELATED:
		*context = (struct context){};
		break;
	case ROLE_PERIODIC:
		*context = (struct context){ .payer = block };
		break;
	case ROLE_WORKER:
		context->payer = stack ? stack->work : NULL;
		break;
	case ROLE_RAISE:
		context->payer = context->interrupter ?: context->payer;
		break;
	case ROLE_SUBMIT:
		context->submitting = true;
		break;
	default:
		break;
	}
}

/* Returns the block that pays for @block, which @cpu is about to run. */
struct block *payer_of(unsigned int cpu, struct block *block)
{
	struct context *context = &contexts[cpu];

	if (block->role == ROLE_STUB)
		return block;
	if (context->starts_work) {
		stacks[cpu]->work = block;
		*context = (struct context){ .payer = block };
	}
	follow_role(context, stacks[cpu], block);
	return context->payer ?: block;
}

/* Does @cpu run on behalf of a task that is in a system call to submit IO? */
bool payer_is_submitting(unsigned int cpu)
{
	return contexts[cpu].submitting;
}
