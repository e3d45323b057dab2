/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "client/map-options.h"
#include "client/wire.h"
