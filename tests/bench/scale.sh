# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "scale": many sessions, and many disks in one.

FEW_SESSIONS=25
MANY_SESSIONS=250
MANY_DISKS=100

# grow sessions|disks COUNT...: at each count, what the additions took, and the
# cost of IO that is spread over all the disks.
grow() {
	local kind=$1 from=0 count before LIMIT=1800

	serve "${*: -1}"
	for count in "${@:2}"; do
		before=$(in_guest srv free_memory)
		record "$kind.$count.setup_us" $(($(in_guest clt timed "connect_$kind" "$from" "$count" nullb) / (count - from)))
		record "$kind.$count.kib" $(((before - $(in_guest srv free_memory)) / (count - from)))
		in_guest clt drop_schedulers
		run_jobs "$(client_disks "$count")" "$CONTENDER.$kind.$count.json" --time_based \
			--runtime=300ms --ramp_time=200ms --section={read,write}-4k-1 jobs.fio
		from=$count
	done
}

grow_sessions() {
	grow sessions $FEW_SESSIONS $MANY_SESSIONS
}

grow_disks() {
	grow disks 1 10 $MANY_DISKS
}

part_scale() {
	start_counting_guest "memory=$((2048 + MANY_SESSIONS * 10))"
	for_contenders grow_sessions ours
	for_contenders grow_disks ours
}
