/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Linux 6.1 lacks this header. The unit tests need a newer KUnit than it has.
 */
#if __has_include_next(<kunit/visibility.h>)
#include_next <kunit/visibility.h>
#else
#define VISIBLE_IF_KUNIT	static
#define EXPORT_SYMBOL_IF_KUNIT(symbol)
#endif
