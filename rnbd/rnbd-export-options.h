/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "server/export-options.h"
#include "server/wire.h"
