// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.2: a symbol can be exported for the unit tests alone. */
#include <kunit/visibility.h>

VISIBLE_IF_KUNIT int probe(void);
