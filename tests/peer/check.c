// SPDX-License-Identifier: GPL-2.0-or-later
/* Running one check, and judging what it saw. */
#include <setjmp.h>
#include <time.h>

#include "check.h"
#include "con.h"
#include "local.h"

char check_context[256], check_reason[512];

static jmp_buf abort_point;
static struct row armed;
static void **allocations;
static size_t nr_allocations;

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

bool in_time(double started, const char *awaited)
{
	expect(now() - started < opt.patience, "waited %u s for %s", opt.patience, awaited);
	return true;
}

/* Zeroed memory that lasts until the check ends, however it does. */
void *zalloc(size_t size)
{
	void *memory = calloc(1, size + 1);

	allocations = reallocarray(allocations, nr_allocations + 1, sizeof(*allocations));
	if (!memory || !allocations)
		abort();
	allocations[nr_allocations++] = memory;
	return memory;
}

void check_progress(void)
{
	if (opt.verbose)
		printf("  [%.3f] %s\n", now(), check_context);
}

noreturn void check_abort(void)
{
	longjmp(abort_point, 1);
}

static bool passes(void (*function)(void))
{
	if (setjmp(abort_point)) {
		printf("  while trying: %s\n  %s\n", check_context, check_reason);
		return false;
	}
	function();
	return true;
}

static void clean_up(void)
{
	trying("to clean up");
	armed.kind = MSG_NONE;
	con_close_all();
	local_clean_up();
	while (nr_allocations)
		free(allocations[--nr_allocations]);
}

bool check_run(const struct check *check)
{
	double started = now();
	bool passed;

	trying("%s", check->name);
	passed = passes(check->run);
	passed &= passes(clean_up);
	printf("%s %s (%s) %.1f s\n", passed ? "ok" : "FAIL", check->name,
	       opt.features ? "extended" : "2.0", now() - started);
	return passed;
}

static const char *outcome_text(int outcome)
{
	switch (outcome) {
	case WORKS:
		return "success";
	case DROPPED:
		return "a disconnect";
	case ANY_ERRNO:
		return "an error";
	case REFUSED:
		return "an error or a disconnect";
	default:
		return strerrorname_np(outcome) ?: "an unknown errno";
	}
}

void expect_outcome(int outcome, int wanted)
{
	if (wanted == HARMLESS || (wanted == REFUSED && outcome) ||
	    (wanted == ANY_ERRNO && outcome > 0))
		return;
	expect(outcome == wanted, "got %s, not %s", outcome_text(outcome), outcome_text(wanted));
}

/* Have the next message of the row's kind go out with the row's value. */
void tamper_arm(const struct row *row)
{
	trying("%s (%llu)", row->text, row->value);
	armed = *row;
}

/* Every sender passes its message through here. Returns the length to send. */
size_t tamper(enum message_kind kind, u8 *msg, size_t len)
{
	if (kind != armed.kind)
		return len;
	armed.kind = MSG_NONE;
	if (armed.field != LENGTH) {
		put(msg, armed.field, armed.value);
		return len;
	}
	expect(armed.value <= len + TAMPER_ROOM, "no room for a message that long");
	return armed.value;
}

/* A refusal proves nothing if it came before the wrong value was sent. */
void tamper_expect_done(void)
{
	expect(armed.kind == MSG_NONE, "the exchange ended before that message");
}
