/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Early updates of Linux 6.1 lack this header. The unit tests need a newer KUnit than it has.
 */
#ifdef HAVE_KUNIT_VISIBILITY
#include_next <kunit/visibility.h>
#else
#define VISIBLE_IF_KUNIT	static
#define EXPORT_SYMBOL_IF_KUNIT	compat_no_export
#define compat_no_export(...)
#endif
