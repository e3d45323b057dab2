# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A short and repeatable run of the fuzzers; "make fuzz" is the long one.

testcase fuzz on=host run='tests/fuzz/run 100000 1'
