# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "memory": what an idle session takes at each end, and how many a server can carry.

# As many as mainline fits in the server with room to spare.
PEER_SESSIONS=8
# After this long without IO, a client has given back the buffers that it can do without.
IDLE_SECONDS=15

# Connect one-CPU clients to a 2 GiB server, and see what it has left.
weigh_server() {
	local count=$PEER_SESSIONS connect=connect_sessions before

	[[ $CONTENDER != ours ]] || count=$SESSIONS connect=connect_crowd
	serve "$count" ram
	# What only the first session allocates is no cost per client.
	in_guest clt connect_sessions 0 1 ram
	before=$(in_guest srv free_memory)
	LIMIT=3600 in_guest clt "$connect" 1 "$count" ram
	record server_kib_per_session $(((before - $(in_guest srv free_memory)) / (count - 1)))
	[[ $CONTENDER != ours ]] || verify_sessions "$count"
}

compile_stamp_disks() {
	gcc -O2 -Wall -Werror -static -o "$1/stamp-disks" "$BENCH/stamp-disks.c"
}

# Every session writes and reads; the server's disks must then agree.
verify_sessions() {
	local LIMIT=1800 program

	program=$CACHE/stamp-disks/$(digest <"$BENCH/stamp-disks.c")/stamp-disks
	cached "${program%/*}" compile_stamp_disks
	in_guest clt stamp_mapped "$program" write
	in_guest clt stamp_mapped "$program" check
	srv "$program check /dev/ram{0..$(($1 - 1))}"
	record verified_sessions "$1"
	# The lab's own cleaning does not allow the time that so many take.
	clt guest unload_client
	srv 'guest unload_server; rmmod brd'
}

idle_client_memory() {
	sleep $IDLE_SECONDS
	in_guest clt free_memory
}

weigh_client() {
	local before

	serve $PEER_SESSIONS ram
	in_guest clt connect_sessions 0 1 ram 2
	before=$(idle_client_memory)
	LIMIT=300 in_guest clt connect_sessions 1 $PEER_SESSIONS ram 2
	in_guest clt await paths_up_are $((2 * PEER_SESSIONS))
	record client_kib_per_session $(((before - $(idle_client_memory)) / (PEER_SESSIONS - 1)))
}

part_memory() {
	# One guest stands for all the clients.
	start_guests cpus=1 "memory=2048,$((2048 + SESSIONS * 2))"
	for_contenders weigh_server ours mainline our-server nvme
	lab_stop
	start_guests cpus=1,2 memory=2048,1024
	for_contenders weigh_client ours mainline
}
