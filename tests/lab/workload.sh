# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# IO that notices a stale or misplaced block, by way of tests/tools/stamp.c.

declare -gA LOAD_JOB=()

compile_stamp() {
	gcc -O2 -Wall -Werror -static -pthread -o "$1/stamp" "$ROOT/tests/tools/stamp.c"
}

# Sets STAMP to the program, which guests see in the same place.
build_stamp() {
	[[ -z ${STAMP:-} ]] || return 0
	STAMP=$CACHE/stamp/$(digest <"$ROOT/tests/tools/stamp.c")/stamp
	cached "${STAMP%/*}" compile_stamp
}

# stamp SIDE write|fua|fsync|check DEVICE BLOCK COUNT GENERATION
stamp() {
	build_stamp
	on "$1" "$STAMP ${*:2}"
}

# expect_working DISK: what is written there reads back.
expect_working() {
	local generation=$((RANDOM + 1))

	build_stamp
	clt "$STAMP write /dev/$1 0 16 $generation; $STAMP check /dev/$1 0 16 $generation"
}

# start_load DISK [THREADS] [MOST_BLOCKS]: each thread takes 128 KiB of the disk,
# or MOST_BLOCKS if that is more. A request has up to 256 blocks, which is 1 MiB.
start_load() {
	begin_load "$1" "${2:-4}" "${3:-8}" "$RANDOM"
	await_io "$1"
}

# begin_load DISK THREADS MOST_BLOCKS SEED: the same for a disk that may hang. It waits
# only until the program runs, which pads its status with blanks.
begin_load() {
	build_stamp
	echo 0 0 0 >"$SHARE/$1.status"
	LIMIT=86400 clt "echo \$\$ >/run/lab/$1.pid
		exec $STAMP load /dev/$1 $SHARE/$1.status $2 $3 $4" &
	LOAD_JOB[$1]=$!
	wait_until 30 grep -q '^ ' "$SHARE/$1.status"
}

# Sets "requests", "rounds" and "longest_wait" (ms) for the load on disk $1.
read_load_status() {
	read -r requests rounds longest_wait <"$SHARE/$1.status"
}

load_has_reached() {
	local requests rounds longest_wait

	kill -0 "${LOAD_JOB[$1]}" 2>/dev/null || fail "the load on $1 has ended with an error"
	read_load_status "$1"
	((rounds >= $2))
}

# await_io DISK [SECONDS]: until each of the load's threads has completed more.
await_io() {
	local requests rounds longest_wait

	read_load_status "$1"
	wait_until "${2:-30}" load_has_reached "$1" $((rounds + 3))
}

# stop_load DISK [SECONDS]: fail on any error or wrong byte, and if a request
# waited for longer than that.
stop_load() {
	local requests rounds longest_wait

	await_io "$1"
	clt "kill \$(cat /run/lab/$1.pid)"
	wait "${LOAD_JOB[$1]}" || fail "the load on $1 has ended with an error"
	read_load_status "$1"
	note "load on $1: $requests requests, longest wait $longest_wait ms"
	[[ -z ${2:-} ]] || expect_that "$longest_wait <= $2 * 1000 * SLOW" "the longest wait in ms"
}
