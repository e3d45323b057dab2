/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fingerprints, by which people tell secrets apart. */
#ifndef RTRSCTL_FINGERPRINT_H
#define RTRSCTL_FINGERPRINT_H

#include "sysfs.h"

const char *fingerprint_of(const char *secret);
void fingerprint_store(enum side side, const char *name, int serial, const char *secret);
const char *fingerprint_stored(enum side side, const char *name, int serial);

#endif
