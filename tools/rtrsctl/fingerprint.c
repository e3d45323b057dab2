// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fingerprints, by which people tell secrets apart. Nobody can read a loaded secret back,
 * so its fingerprint is noted when it is loaded, with the serial number of its key.
 */
#include <sha2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "fingerprint.h"

#define RUN_DIR		"/run/rtrs"
#define RECORDS		RUN_DIR "/fingerprints"
#define DIGITS		16

/* The server's module makes the same of the secret that a path has used. */
const char *fingerprint_of(const char *secret)
{
	const char *input = format("rtrs-fingerprint:%s", secret);
	char digest[SHA256_DIGEST_STRING_LENGTH];

	return format("%.*s", DIGITS, SHA256Data((const uint8_t *)input, strlen(input), digest));
}

static const char *record_of(enum side side, const char *name)
{
	return host_path(format(RECORDS "/%s-%s", side_names[side], name));
}

/* A failure only leaves the fingerprint unknown. */
void fingerprint_store(enum side side, const char *name, int serial, const char *secret)
{
	FILE *file;

	mkdir(host_path(RUN_DIR), 0755);
	mkdir(host_path(RECORDS), 0700);
	file = fopen(record_of(side, name), "we");
	if (!file)
		return;
	fprintf(file, "%d %s\n", serial, fingerprint_of(secret));
	fclose(file);
}

/* Returns NULL for a key that another program has loaded. */
const char *fingerprint_stored(enum side side, const char *name, int serial)
{
	FILE *file = fopen(record_of(side, name), "re");
	char line[2 * DIGITS] = "";
	bool has_line;

	if (!file)
		return NULL;
	has_line = fgets(line, sizeof(line), file);
	fclose(file);
	return has_line ? after_prefix(trim(format("%s", line)), format("%d ", serial)) : NULL;
}
