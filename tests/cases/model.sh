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
	expect_no_error
	expect_corruption FENCE=0 FAILURES=0
	expect_corruption GATE=0
}

# A mainline client sends no fences. Parking protects it, but not from a first
# copy that is still in the network (above) nor once its requests fail.
testcase model-parking on=host
case_model_parking() {
	expect_no_error FENCE=0 FAILURES=0 LATE=0 -- -E
	expect_corruption FENCE=0 FAILURES=0 LATE=0 PARK=0
}

testcase model-claims on=host
case_model_claims() {
	local MODEL=claims switch

	expect_no_error
	for switch in CLAIMS STORE ORDER DRAIN PROVISIONAL; do
		expect_corruption $switch=0
	done
}
