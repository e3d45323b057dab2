# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Running commands in guests, and stating what must come of them.

SKIPPED=77

# A line in the case's log, out of the way of any output being captured.
note() {
	local now=$EPOCHREALTIME

	printf '[%(%T)T.%.3s] %s\n' "${now%.*}" "${now#*.}" "$*" >>"${LOG:-/dev/null}"
}

fail() {
	say "FAILED: $*"
	# An exit does not raise the ERR trap by which run-case watches subshells.
	((BASH_SUBSHELL == 0)) || false
	exit 1
}

skip() {
	say "$*"
	exit $SKIPPED
}

# tally ok|skip TITLE: have the runner count a test that ran inside this case.
tally() {
	echo "$1 $2" >>"$RUN/results"
}

# remark TEXT: a few words that the runner shows beside the case's result.
remark() {
	echo "$*" >"${LOG:-$SCRATCH/log}.remark"
}

# on SIDE COMMAND...: as with ssh, the words are joined and given to a shell.
on() {
	local dir=$VM/$1

	[[ $GUESTS == pair ]] || dir=$VM/srv
	note "$1: ${*:2}"
	"$CHANNEL/call" "$dir" $((${LIMIT:-60} * SLOW)) "${*:2}"
}

srv() {
	on srv "$@"
}

clt() {
	on clt "$@"
}

# on_both COMMAND...: run it in each guest, at the same time.
on_both() {
	local client status=0

	if [[ $GUESTS == pair ]]; then
		clt "$@" &
		client=$!
	fi
	srv "$@" || status=$?
	[[ $GUESTS != pair ]] || wait "$client" || status=$?
	return $status
}

# get SIDE FILE: print a guest's file.
get() {
	on "$1" "cat $2"
}

# put SIDE FILE VALUE: write VALUE and a newline, in one write.
put() {
	on "$1" "echo $(printf %q "$3") >$2"
}

# prints TEXT COMMAND...: does it succeed, and print that? Made for wait_until.
prints() {
	local output

	output=$("${@:2}") && [[ $output == "$1" ]]
}

# reads SIDE FILE VALUE: is that the file's content?
reads() {
	prints "$3" get "$1" "$2"
}

# none_reads SIDE FILES VALUE: can all these files be read, and none has that line?
none_reads() {
	local lines

	lines=$(get "$1" "$2") && [[ $'\n'$lines$'\n' != *$'\n'"$3"$'\n'* ]]
}

# wait_until SECONDS COMMAND...: repeat a command of the host until it succeeds.
wait_until() {
	local deadline=$((SECONDS + $1 * SLOW))

	until "${@:2}"; do
		((SECONDS <= deadline)) || fail "not within $(($1 * SLOW)) s: ${*:2}"
		sleep 0.1
	done
}

# expect_eq ACTUAL EXPECTED [WHAT]
expect_eq() {
	[[ $1 == "$2" ]] || fail "${3:-value} is '$1', not '$2'"
}

# expect_silent COMMAND...: it must succeed, and print nothing.
expect_silent() {
	local output

	output=$("$@") || fail "status $? from: $*"
	expect_eq "$output" '' "the output of '$*'"
}

# expect_match ACTUAL REGEX [WHAT]
expect_match() {
	[[ $1 =~ $2 ]] || fail "${3:-value} is '$1', which does not match '$2'"
}

# expect_that ARITHMETIC [WHAT]
expect_that() {
	(($1)) || fail "${2:-a condition}: $1 is false"
}

# expect_file SIDE FILE REGEX: the whole file is REGEX and one newline.
expect_file() {
	expect_match "$(on "$1" "cat $2; echo .")" "^($3)"$'\n\\.$' "$2"
}

declare -gA ERRNO_TEXT=(
	[EACCES]='Permission denied' [EAGAIN]='Resource temporarily unavailable'
	[EADDRINUSE]='Address already in use' [EFBIG]='File too large'
	[EALREADY]='Operation already in progress' [EBUSY]='Device or resource busy'
	[ECONNABORTED]='Software caused connection abort' [ECONNREFUSED]='Connection refused'
	[ECONNRESET]='Connection reset by peer' [EEXIST]='File exists'
	[EHOSTUNREACH]='No route to host' [EINTR]='Interrupted system call'
	[EINVAL]='Invalid argument' [EIO]='Input/output error'
	[EKEYREJECTED]='Key was rejected by service' [ENODEV]='No such device'
	[ENOENT]='No such file or directory' [ENOKEY]='Required key not available'
	[ENOMEM]='Cannot allocate memory' [ENOSPC]='No space left on device'
	[ENOTBLK]='Block device required' [ENOTCONN]='Transport endpoint is not connected'
	[ENXIO]='No such device or address' [EOPNOTSUPP]='Operation not supported'
	[EPERM]='Operation not permitted' [EPROTO]='Protocol error'
	[EPROTONOSUPPORT]='Protocol not supported' [ERANGE]='Numerical result out of range'
	[EROFS]='Read-only file system' [ESOCKTNOSUPPORT]='Socket type not supported'
	[ETIMEDOUT]='Connection timed out'
)

# expect_failure REGEX COMMAND...: it must fail, in time, and say REGEX.
expect_failure() {
	local output status=0

	output=$("${@:2}" 2>&1) || status=$?
	((status != 0)) || fail "succeeded, but should not have: ${*:2}"
	((status != 124 && status != 125)) || fail "$output: ${*:2}"
	expect_match "$output" "$1" "the error from '${*:2}'"
}

# expect_errno NAME COMMAND...: for example, expect_errno EINVAL put clt FILE x
expect_errno() {
	expect_failure "${ERRNO_TEXT[$1]}(\$|[^ ])" "${@:2}"
}

KERNEL_REPORT='WARNING:|BUG:|kernel BUG|Oops|general protection|UBSAN:|Kernel panic'
KERNEL_REPORT+='|INFO: (task|rcu|trying)|rcu: INFO|page allocation failure|invoked oom-killer'

# allow_report SIDE REGEX: excuse reports that the case provokes on purpose.
allow_report() {
	echo "$2" >>"$(guest_dir "$1")/allowed"
}

# The console has all warnings, even those of a guest that has since crashed.
check_console() {
	local dir=$VM/$1 seen=0 reports

	[[ ! -e $dir/seen ]] || seen=$(<"$dir/seen")
	stat -c %s "$dir/console.log" >"$dir/seen"
	touch "$dir/allowed"
	reports=$(tail -c +$((seen + 1)) "$dir/console.log" | grep -aE "$KERNEL_REPORT" |
		grep -avEf "$dir/allowed") || true
	rm "$dir/allowed"
	[[ $reports ]] || return 0
	tail -c +$((seen + 1)) "$dir/console.log" | grep -aE -m 1 -A 40 "$KERNEL_REPORT" >&2 || true
	say "FAILED: the kernel of $1 reported: $reports"
	return 1
}

check_consoles() {
	local side status=0

	for side in $(sides); do
		check_console "$side" || status=1
	done
	return $status
}

# Unload everything, and fail if anything is left or a kernel has complained.
clean_guests() {
	local side status=0

	for side in $(sides); do
		[[ ! -e $VM/$side/paused ]] || power_on "$side"
	done
	LIMIT=90 on_both guest clean_up && on_both guest renew_rdma_devices || status=1
	check_consoles || status=1
	rm -rf "${SHARE:?}"/* "$VM"/*/flavour
	return $status
}

check_memory_leaks() {
	LIMIT=120 on_both guest check_memory_leaks
}
