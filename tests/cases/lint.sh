# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Static checks. tests/lint runs them on single files too.

for check in checkpatch kernel-doc shell python build-6.12 build-6.1; do
	testcase "lint-$check" on=host run="tests/lint --$check"
done
