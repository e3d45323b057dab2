# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The parts "memory" and "scale": many sessions, and many disks in one.

. "$LAB/workload.sh"

FEW_SESSIONS=25
MANY_SESSIONS=250
# As many as mainline fits in the server with room to spare.
PEER_SESSIONS=8
MANY_DISKS=100

# Connect one-CPU clients to a 2 GiB server, and see what it has left.
weigh_idle_sessions() {
	local count=$PEER_SESSIONS before

	[[ $CONTENDER != ours ]] || count=$SESSIONS
	serve "$count" ram
	# What only the first session allocates is no cost per client.
	in_guest clt connect_sessions 0 1 ram
	before=$(in_guest srv free_memory)
	LIMIT=1800 in_guest clt connect_sessions 1 "$count" ram
	record server_kib_per_session $(((before - $(in_guest srv free_memory)) / (count - 1)))
	[[ $CONTENDER != ours ]] || verify_sessions "$count"
}

# Every session writes and reads at once; the server's disks must then agree.
verify_sessions() {
	local LIMIT=900

	build_stamp
	in_guest clt stamp_disks "$STAMP" write rnbd "$1"
	in_guest clt stamp_disks "$STAMP" check rnbd "$1"
	in_guest srv stamp_disks "$STAMP" check ram "$1"
	record verified_sessions "$1"
}

# client_memory SESSIONS: one guest stands for all the clients.
client_memory() {
	echo $((2048 + $1 * 10))
}

part_memory() {
	start_guests cpus=1 "memory=2048,$(client_memory "$SESSIONS")"
	for_contenders weigh_idle_sessions ours mainline our-server nvme
}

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
	start_counting_guest "memory=$(client_memory $MANY_SESSIONS)"
	for_contenders grow_sessions ours
	for_contenders grow_disks ours
}
