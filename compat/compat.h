/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The newest kernel's interfaces, made from those of an older one. The Makefile
 * here puts this header before every source file, so the sources never name it.
 */
#ifndef RTRS_COMPAT_H
#define RTRS_COMPAT_H

/* The sources define this before their first header, which is now too late. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "kernel.h"
#include "bdev.h"
#include "blk-mq.h"
#include "callbacks.h"

#endif /* RTRS_COMPAT_H */
