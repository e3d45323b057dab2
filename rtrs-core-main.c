// SPDX-License-Identifier: GPL-2.0-or-later
/* Kbuild does not let one of a module's objects share the module's name. */
#include "rtrs-core.c"
