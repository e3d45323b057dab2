/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Using this machine's RNBD client, for the checks in which the peer is its
 * server. Each job is a process, so that the peer can go on serving meanwhile.
 */
#ifndef PEER_LOCAL_H
#define PEER_LOCAL_H

#include <sys/types.h>

#include "check.h"

/* Every byte of the peer's disk, whether read or written */
#define DISK_FILL	0x42

pid_t local_map(const char *identity);
pid_t local_unmap(void);
pid_t local_io(bool write, size_t len);
bool local_done(pid_t job, int *outcome);
void local_clean_up(void);

#endif
