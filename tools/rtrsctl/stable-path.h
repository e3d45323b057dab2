/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The name that udev gives a mapped disk in /dev/disk/by-path. */
#ifndef RTRSCTL_STABLE_PATH_H
#define RTRSCTL_STABLE_PATH_H

const char *stable_path_await(const char *disk);

#endif
