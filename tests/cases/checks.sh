# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A check must not pass because the command that it looks at has failed. Each
# script here is the body of a case of its own, with a mock in place of the guests.

# mock_case SCRIPT: every command in a guest prints $ANSWER and ends with $STATUS.
mock_case() {
	VM='' "$LAB/run-case" "$ROOT/tests/cases/docs.sh" ". $LAB/faults.sh; GATED_INFLIGHT=file
		on() { printf %s \"\${ANSWER:-}\"; return \${STATUS:-0}; }
		on_both() { on; }
		$1"
}

# needs_guest ANSWER SCRIPT: it passes on that answer, but not if the command that
# gave the answer has failed, nor if it has failed without a word.
needs_guest() {
	note "$2"
	ANSWER=$1 mock_case "$2"
	ANSWER=$1 STATUS=1 expect_failure FAILED mock_case "$2"
	STATUS=1 expect_failure FAILED mock_case "$2"
}

testcase checks-substitutions on=host
case_checks_substitutions() {
	needs_guest '' 'expect_eq "$(clt ls)" ""'
	needs_guest '' 'expect_eq "$(clt ls 2>&1 | xargs)" ""'
	needs_guest '' 'expect_eq "$(get clt file >/dev/null 2>&1)" ""'
	needs_guest '' 'expect_eq "$(clt ls)" "$(srv ls)"'
	needs_guest '' 'expect_eq "$(echo "$(clt ls)")" ""'
	needs_guest 0 'expect_that "$(clt count) + 0 == 0"'
	needs_guest 0 ': $(($(clt count) + 1))'
	needs_guest '' 'declare value=$(clt ls)'
	needs_guest '' 'read -r value <<<"$(clt ls)"'
	needs_guest '' 'while read -r line; do :; done < <(clt ls)'
	needs_guest '' 'for word in $(clt ls); do :; done'
	needs_guest '' '[[ $(clt ls) == "" ]]'
	needs_guest '' 'expect_eq "$(clt ls || fail no list)" ""'
	needs_guest '' '{ expect_eq "$(clt ls)" ""; } & wait $!'

	# A failure that the case asks about is no failure of the case.
	STATUS=1 mock_case 'value=$(clt ls) || true'
	STATUS=1 mock_case 'expect_failure "" clt ls'
	STATUS=1 mock_case 'get clt file 2>/dev/null & expect_job_fails $!' | cat
}

testcase checks-helpers on=host
case_checks_helpers() {
	needs_guest '' 'expect_silent clt ls'
	needs_guest '' expect_no_path_lost
	needs_guest 0 'expect_eq "$(busy_link)" 2'
	ANSWER=lost expect_failure "is 'lost'" mock_case expect_no_path_lost

	# Bash lets no failure inside a condition end the case, so these see to it.
	needs_guest '' 'reads clt file "" || fail no'
	needs_guest up 'none_reads clt files down || fail no'
	needs_guest '0 0' 'holds 0 || fail no'
	needs_guest 2 'disk_was_used rnbd0 1 || fail no'
	needs_guest connected 'all_paths_are connected || fail no'
	needs_guest '1 0 2 0' 'path_requests 1 || fail no'
	needs_guest 1 'fault_has_fired clt point || true'
	ANSWER=$'up\ndown' expect_failure FAILED mock_case 'none_reads clt files down || fail no'

	mock_case 'expect_word "an id, or" id page'
	expect_failure 'lacks id' mock_case 'expect_word "identity valid" id page'
	expect_failure 'lacks --allow' mock_case 'expect_word --allow-partial --allow page'
}

# run-case cannot see into a guest's shell, nor into a condition. There, these
# forms take a command that has failed for one that has found nothing.
testcase checks-forms on=host
case_checks_forms() {
	local forms=(
		'\b(srv|clt|on_both|on \S+) ["\x27]! '
		'! (srv|clt|on|on_both|get|reads|prints) '
		'\[\[ "?\$\((srv|clt|on|on_both|get) .*\)"? (!=|== (""|\x27\x27))'
		'\[\[ (-z|!) "?\$\((srv|clt|on|on_both|get) '
		'expect_eq "\$\(.*\|\| (true|:)\W*\)" '
	) form status

	for form in "${forms[@]}"; do
		status=0
		grep -rnP --include='*.sh' --exclude=checks.sh "$form" tests || status=$?
		((status == 1)) || fail 'use expect_silent, expect_failure, prints or none_reads there'
	done
}
