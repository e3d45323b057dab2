# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The suites of tests/kunit/ and rnbd/tests/. Each of their tests counts as one in the summary.

testcase kunit on=debug limit=300
case_kunit() {
	local results=$SCRATCH/results declared name count=0

	use_modules srv
	LIMIT=240 srv "modprobe rtrs-kunit seed=${RTRS_SEED:-1} address=ip:$(address srv 1)
		modprobe rnbd-kunit"
	srv 'cat /sys/kernel/debug/kunit/*/results' >"$results"
	if grep -qE '^ *not ok |# SKIP' "$results"; then
		grep -vE '^ *(ok [^#]*$|KTAP|1\.\.|# (Subtest|module))|speed: | pass:' "$results"
		fail "not every test passed, with RTRS_SEED=${RTRS_SEED:-1}"
	fi

	while read -r _ _ name; do
		tally ok "kunit:$name"
		count=$((count + 1))
	done < <(grep '^    ok ' "$results")
	declared=$(cat "$SRC"/{tests/kunit,rnbd/tests}/*.c | grep -c KUNIT_CASE)
	expect_eq $count "$declared" 'the number of tests that ran'
	remark "$count tests"
}
