// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The module that holds RNBD's suites.
 */
#include <linux/module.h>

MODULE_DESCRIPTION("KUnit tests for RNBD");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("GPL");
