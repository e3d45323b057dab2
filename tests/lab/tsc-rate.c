// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints the rate of the host's time stamp counter in kHz. An emulated guest's
 * counter is the host's, but a guest that is short of CPU while it boots can
 * measure it so wrongly that all its timers run many times too fast.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define MEASURE_US	200000
/* A sample that took longer than this many ticks was interrupted. */
#define SAMPLE_TICKS	100000

/* Reads both clocks at nearly the same moment. */
static void sample(double *ms, unsigned long long *ticks)
{
	struct timespec now;

	do {
		*ticks = __rdtsc();
		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	} while (__rdtsc() - *ticks > SAMPLE_TICKS);
	*ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void)
{
	unsigned long long first_ticks, last_ticks;
	double first_ms, last_ms;

	sample(&first_ms, &first_ticks);
	usleep(MEASURE_US);
	sample(&last_ms, &last_ticks);
	printf("%.0f\n", (last_ticks - first_ticks) / (last_ms - first_ms));
	return 0;
}
