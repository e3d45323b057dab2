// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which CPUs hold each cache line. The caches are so large that a line leaves one only when
 * it is written elsewhere. A read or a write returns whether it takes the line from another CPU.
 */
#include <string.h>

#include "lines.h"

#define LINE_SIZE	64
#define TABLE_BITS	22

struct line {
	uint64_t number;
	/* A bit for each CPU. */
	uint64_t holders;
	/* The bit of the CPU that has taken the line last, if none has written it since. */
	uint64_t taker;
	/* Its contents come from a CPU, and not from memory or a device. */
	bool written;
};

static struct line table[1 << TABLE_BITS];

static struct line *slot_of(uint64_t number)
{
	number ^= number >> TABLE_BITS ^ number >> 2 * TABLE_BITS;
	return &table[number % (1 << TABLE_BITS)];
}

/* A line that needs another's slot evicts that one, as in a real cache. */
static struct line *line_at(uint64_t address)
{
	struct line *line = slot_of(address / LINE_SIZE);

	if (line->number != address / LINE_SIZE)
		*line = (struct line){ .number = address / LINE_SIZE };
	return line;
}

bool lines_read(unsigned int cpu, uint64_t address)
{
	struct line *line = line_at(address);
	uint64_t bit = UINT64_C(1) << cpu;
	bool crosses = line->written && !(line->holders & bit);

	line->holders |= bit;
	if (crosses)
		line->taker = bit;
	return crosses;
}

/* An update reads and then writes, and takes its line only once. */
bool lines_write(unsigned int cpu, uint64_t address)
{
	struct line *line = line_at(address);
	uint64_t bit = UINT64_C(1) << cpu;
	bool crosses = (line->holders & ~bit) && line->taker != bit;

	line->holders = bit;
	line->taker = 0;
	line->written = true;
	return crosses;
}

/* After DMA the line is in no CPU's cache. */
void lines_device_write(uint64_t address)
{
	struct line *line = slot_of(address / LINE_SIZE);

	if (line->number == address / LINE_SIZE)
		*line = (struct line){};
}

void lines_forget(void)
{
	memset(table, 0, sizeof(table));
}
