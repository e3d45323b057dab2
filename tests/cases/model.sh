# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Spin's exhaustive search of the models in tests/model.

MODEL=failover

# search [SWITCH=0...] [-- VERIFIER_OPTION]: prints the verifier's report.
search() {
	local switches=()

	while [[ $# -gt 0 && $1 != -- ]]; do
		switches+=("-D$1")
		shift
	done
	cd "$SCRATCH" || return
	spin "${switches[@]}" -a "$ROOT/tests/model/$MODEL.pml"
	gcc -O1 -w -DSAFETY -DNOREDUCE -o pan pan.c
	./pan -n -w22 "${@:2}"
}

expect_no_error() {
	local report

	report=$(search "$@")
	note "$report"
	expect_match "$report" 'errors: 0' "Spin's report"
	[[ $report != *@(Search not completed|too small)* ]] || fail "the search was cut short"
}

# Without fences, a late request can end the model's last path; -E lets that pass.
expect_corruption() {
	expect_match "$(search "$@" -- -E)" 'assertion violated +!\(corrupt\)' "Spin's report for $*"
}

testcase model-failover on=host
case_model_failover() {
	local switch

	expect_no_error
	for switch in RETEST PARK EMPTY RANGES; do
		expect_corruption $switch=0
	done
	expect_corruption FENCE=0 FAILURES=0
	expect_match "$(search WITHHOLD=0 -- -E)" 'assertion violated' "Spin's report without withholding"
}

# One disk never finishes its write. Only with the cut does the other's writer still finish.
testcase model-sick-disk on=host
case_model_sick_disk() {
	expect_no_error STUCK=1
	expect_match "$(search STUCK=1 CUT=0)" 'invalid end state' "Spin's report without the cut"
}

testcase model-older-peers on= long=host
case_model_older_peers() {
	# Release 1.0.0 answers a fence when the path's requests have ended.
	expect_no_error CUT=0

	# A mainline client sends no fences. Parking protects it through one failover, but not
	# from a copy that is late in the network (above), or still parked after a second.
	expect_no_error FENCE=0 FAILURES=0 LATE=0 PATHS=2 -- -E
	expect_corruption FENCE=0 FAILURES=0 LATE=0 PATHS=2 PARK=0
	expect_corruption FENCE=0 FAILURES=0 LATE=0
}

testcase model-claims on=host
case_model_claims() {
	local MODEL=claims switch

	expect_no_error
	for switch in CLAIMS STORE ORDER DRAIN PROVISIONAL; do
		expect_corruption $switch=0
	done
}
