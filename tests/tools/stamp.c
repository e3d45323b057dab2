// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * stamp: direct IO that notices a stale or misplaced block. Every 4 KiB block
 * is filled with its own number and a generation; generation 0 is all zeroes.
 *
 *   stamp write|fua|fsync DEVICE BLOCK COUNT GENERATION
 *	one write: plain, with O_DSYNC, or followed by fsync()
 *   stamp check DEVICE BLOCK COUNT GENERATION
 *	one read, which must find that generation
 *   stamp load DEVICE STATUS_FILE THREADS MOST_BLOCKS SEED
 *	rewrite the device's start at random until SIGTERM, then check it all.
 *	STATUS_FILE always holds the requests so far, the rounds in which every
 *	thread completed one, and the longest wait in ms, even one that has not ended.
 *	SIGUSR1 makes it forget the waits that have ended.
 *   stamp watch DEVICE STATUS_FILE COUNT
 *	the same with one thread, whose every request is for the first COUNT blocks.
 *   stamp own DEVICE STATUS_FILE HOST
 *	carry on the numbered writes that earlier hosts have made, until SIGTERM.
 *	STATUS_FILE always holds the number of the last write that was found at the
 *	start, and that of the last one that has been acknowledged.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BLOCK		4096
#define WORDS		(BLOCK / sizeof(unsigned long))
#define POISON		0xdeadbeefdeadbeefUL
/* A thread owns so few blocks that it soon meets each again, unless its requests need more. */
#define FEW_BLOCKS	32
#define MAX_BLOCKS	256
#define MAX_THREADS	256
/* Write number N goes to block N % RING_BLOCKS, and its generation names its host. */
#define RING_BLOCKS	8
#define MAX_HOSTS	4

struct worker {
	pthread_t thread;
	unsigned int first;
	unsigned int seed;
	unsigned int generation[MAX_BLOCKS];
	/* Reads alternate, so that a finished buffer lies poisoned for a while. */
	unsigned long *read_buffer[2];
	unsigned int poisoned[2];
	unsigned long *write_buffer;
	/* When the request that is under way began, or 0 between requests. */
	atomic_ulong busy_since_ms;
	atomic_ulong requests;
	unsigned long requests_at_round;
};

static struct worker workers[MAX_THREADS];
static unsigned int most_blocks, thread_blocks;
static bool one_size;
static atomic_ulong longest_wait_ms;
static atomic_bool stopping;
static int disk;

static unsigned long stamp_of(unsigned int block, unsigned int generation)
{
	return generation ? (unsigned long)block << 32 | generation : 0;
}

static void fill(unsigned long *data, size_t words, unsigned long value)
{
	for (size_t i = 0; i < words; i++)
		data[i] = value;
}

static void expect(const unsigned long *data, unsigned int block, unsigned int generation)
{
	for (size_t i = 0; i < WORDS; i++)
		if (data[i] != stamp_of(block, generation))
			errx(1, "corrupt: block %u gen %u holds block %lu gen %lu at byte %zu",
			     block, generation, data[i] >> 32, data[i] & UINT_MAX,
			     i * sizeof(*data));
}

static unsigned long *new_buffer(unsigned int blocks)
{
	unsigned long *buffer = aligned_alloc(BLOCK, (size_t)blocks * BLOCK);

	if (!buffer)
		err(1, "buffer");
	return buffer;
}

static unsigned long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void transfer(bool write, void *data, unsigned int block, unsigned int count)
{
	ssize_t size = (ssize_t)count * BLOCK, done;
	off_t offset = (off_t)block * BLOCK;

	done = write ? pwrite(disk, data, size, offset) : pread(disk, data, size, offset);
	if (done < 0)
		err(1, "%s of block %u", write ? "write" : "read", block);
	if (done != size)
		errx(1, "too few bytes at block %u", block);
}

static void note_wait(struct worker *w)
{
	/* The clock is read first, so a request that ends meanwhile is not overrated. */
	unsigned long now = now_ms(), since = w->busy_since_ms, longest = longest_wait_ms;

	while (since && now > since + longest &&
	       !atomic_compare_exchange_weak(&longest_wait_ms, &longest, now - since))
		;
}

static void timed_transfer(struct worker *w, bool write, void *data, unsigned int at,
			   unsigned int count)
{
	w->busy_since_ms = now_ms();
	transfer(write, data, w->first + at, count);
	note_wait(w);
	w->busy_since_ms = 0;
}

static void check_range(struct worker *w, unsigned int at, unsigned int count, bool turn)
{
	unsigned long *data = w->read_buffer[turn];

	for (size_t i = 0; i < w->poisoned[turn] * WORDS; i++)
		if (data[i] != POISON)
			errx(1, "corrupt: block %lu arrived in a finished buffer", data[i] >> 32);

	timed_transfer(w, false, data, at, count);
	for (unsigned int i = 0; i < count; i++)
		expect(data + i * WORDS, w->first + at + i, w->generation[at + i]);
	fill(data, count * WORDS, POISON);
	w->poisoned[turn] = count;
	w->requests++;
}

static void write_range(struct worker *w, unsigned int at, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		fill(w->write_buffer + i * WORDS, WORDS,
		     stamp_of(w->first + at + i, ++w->generation[at + i]));
	timed_transfer(w, true, w->write_buffer, at, count);
	w->requests++;
}

static unsigned int blocks_from(unsigned int at)
{
	return thread_blocks - at < most_blocks ? thread_blocks - at : most_blocks;
}

static void pick_range(struct worker *w, unsigned int *at, unsigned int *count)
{
	if (one_size) {
		*at = 0;
		*count = most_blocks;
		return;
	}
	*at = rand_r(&w->seed) % thread_blocks;
	*count = rand_r(&w->seed) % 2 ? 1 : 1 + rand_r(&w->seed) % blocks_from(*at);
}

/* A block is checked before each overwrite, so no late write goes unseen. */
static void *work(void *arg)
{
	struct worker *w = arg;
	unsigned int at, count;
	bool turn = false;

	for (at = 0; at < thread_blocks; at += blocks_from(at))
		write_range(w, at, blocks_from(at));
	while (!stopping) {
		pick_range(w, &at, &count);
		turn = !turn;
		check_range(w, at, count, turn);
		write_range(w, at, count);
	}
	for (at = 0; at < thread_blocks; at += blocks_from(at))
		check_range(w, at, blocks_from(at), turn);
	return NULL;
}

static void start_worker(unsigned int index, unsigned int seed)
{
	struct worker *w = &workers[index];

	w->first = index * thread_blocks;
	w->seed = seed * MAX_THREADS + index;
	/* What an earlier run left on the disk must not pass for this one's. */
	for (unsigned int i = 0; i < thread_blocks; i++)
		w->generation[i] = seed % 2048 << 20;
	w->read_buffer[0] = new_buffer(most_blocks);
	w->read_buffer[1] = new_buffer(most_blocks);
	w->write_buffer = new_buffer(most_blocks);
	if (pthread_create(&w->thread, NULL, work, w))
		errx(1, "cannot start a thread");
}

static bool round_is_over(unsigned int threads)
{
	for (unsigned int i = 0; i < threads; i++)
		if (workers[i].requests == workers[i].requests_at_round)
			return false;
	for (unsigned int i = 0; i < threads; i++)
		workers[i].requests_at_round = workers[i].requests;
	return true;
}

static void write_status(int file, unsigned int threads)
{
	static unsigned long rounds;
	unsigned long total = 0;
	char line[64];

	for (unsigned int i = 0; i < threads; i++) {
		total += workers[i].requests;
		note_wait(&workers[i]);
	}
	rounds += round_is_over(threads);
	snprintf(line, sizeof(line), "%12lu %12lu %12lu\n", total, rounds, longest_wait_ms + 0);
	if (pwrite(file, line, strlen(line), 0) < 0)
		err(1, "status");
}

static void load(const char *status_name, unsigned int threads, unsigned int seed)
{
	const struct timespec period = { .tv_nsec = 50000000 };
	int status = open(status_name, O_WRONLY | O_CREAT, 0644);
	sigset_t signals;
	int received;

	if (status < 0)
		err(1, "%s", status_name);
	if (!threads || threads > MAX_THREADS || !most_blocks || most_blocks > MAX_BLOCKS)
		errx(2, "need 1 to %d threads and 1 to %d blocks", MAX_THREADS, MAX_BLOCKS);
	thread_blocks = one_size || most_blocks > FEW_BLOCKS ? most_blocks : FEW_BLOCKS;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	for (unsigned int i = 0; i < threads; i++)
		start_worker(i, seed);
	do {
		write_status(status, threads);
		received = sigtimedwait(&signals, NULL, &period);
		if (received == SIGUSR1)
			longest_wait_ms = 0;
	} while (received != SIGTERM);

	stopping = true;
	for (unsigned int i = 0; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
	write_status(status, threads);
}

/* Reads the ring, whose blocks must hold the last writes, and returns the last one's number. */
static unsigned int read_ring(unsigned long *data, unsigned int *generations)
{
	unsigned int block, last = 0;

	transfer(false, data, 0, RING_BLOCKS);
	for (block = 0; block < RING_BLOCKS; block++) {
		generations[block] = data[block * WORDS] & UINT_MAX;
		expect(data + block * WORDS, block, generations[block]);
		if (generations[block] / MAX_HOSTS > last)
			last = generations[block] / MAX_HOSTS;
	}
	for (unsigned int number = last; number && number + RING_BLOCKS > last; number--)
		if (generations[number % RING_BLOCKS] / MAX_HOSTS != number)
			errx(1, "corrupt: write %u is lost, and write %u is not", number, last);
	return last;
}

static void own(const char *status_name, unsigned int host)
{
	const struct timespec pause = { .tv_nsec = 20000000 };
	unsigned int generations[RING_BLOCKS], found, acked, block;
	unsigned long *data = new_buffer(RING_BLOCKS);
	int status = open(status_name, O_WRONLY);
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	found = read_ring(data, generations);
	acked = found;
	do {
		transfer(false, data, 0, RING_BLOCKS);
		for (block = 0; block < RING_BLOCKS; block++)
			expect(data + block * WORDS, block, generations[block]);
		block = ++acked % RING_BLOCKS;
		generations[block] = acked * MAX_HOSTS + host;
		fill(data, WORDS, stamp_of(block, generations[block]));
		transfer(true, data, block, 1);
		if (lseek(status, 0, SEEK_SET) || dprintf(status, "%12u %12u\n", found, acked) < 0)
			err(1, "%s", status_name);
	} while (sigtimedwait(&signals, NULL, &pause) != SIGTERM);
}

static void once(const char *command, unsigned int block, unsigned int count,
		 unsigned int generation)
{
	unsigned long *data = new_buffer(count);

	if (!strcmp(command, "check")) {
		transfer(false, data, block, count);
		for (unsigned int i = 0; i < count; i++)
			expect(data + i * WORDS, block + i, generation);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		fill(data + i * WORDS, WORDS, stamp_of(block + i, generation));
	transfer(true, data, block, count);
	if (!strcmp(command, "fsync") && fsync(disk))
		err(1, "fsync");
}

static int open_flags(const char *command)
{
	if (!strcmp(command, "check"))
		return O_RDONLY;
	if (!strcmp(command, "fua"))
		return O_WRONLY | O_DSYNC;
	if (!strcmp(command, "write") || !strcmp(command, "fsync") || !strcmp(command, "load") ||
	    !strcmp(command, "watch") || !strcmp(command, "own"))
		return O_RDWR;
	errx(2, "no command '%s'", command);
}

int main(int argc, char **argv)
{
	bool loading = argc > 1 && !strcmp(argv[1], "load");
	bool owning = argc > 1 && !strcmp(argv[1], "own");

	one_size = argc > 1 && !strcmp(argv[1], "watch");
	if (argc != 6 + loading - owning - one_size)
		errx(2, "usage: see the top of stamp.c");
	disk = open(argv[2], open_flags(argv[1]) | O_DIRECT);
	if (disk < 0)
		err(1, "%s", argv[2]);

	if (loading) {
		most_blocks = atoi(argv[5]);
		load(argv[3], atoi(argv[4]), atoi(argv[6]));
	} else if (one_size) {
		most_blocks = atoi(argv[4]);
		load(argv[3], 1, 0);
	} else if (owning) {
		own(argv[3], atoi(argv[4]));
	} else {
		once(argv[1], atoi(argv[3]), atoi(argv[4]), atoi(argv[5]));
	}
	return 0;
}
