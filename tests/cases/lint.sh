# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Static checks. tests/lint runs them on single files too.

for check in checkpatch kernel-doc shell python build-latest; do
	testcase "lint-$check" on=host run="tests/lint --$check"
done
for check in build-6.12 build-6.1; do
	testcase "lint-$check" on= long=host run="tests/lint --$check"
done
