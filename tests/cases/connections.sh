# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Faults of one connection, paths that carry only small packets, and congestion.

. "$LAB/faults.sh"
. "$LAB/peer.sh"
. "$LAB/congestion.sh"

# queue_pairs SIDE LINK: the numbers of our queue pairs there, oldest first.
queue_pairs() {
	on "$1" "rdma res show qp link rxe$2/1" |
		awk '/type RC state RTS/ { print $4 }' | sort -n
}

# drop_packets SIDE LINK MATCH...: until heal_link.
drop_packets() {
	on "$1" "nft 'add table inet link$2
		add chain inet link$2 input { type filter hook input priority 0; }
		add rule inet link$2 input iifname link$2 udp dport 4791 ${*:3} drop'"
}

# silence_queue_pair SIDE LINK NUMBER: it receives nothing any more.
silence_queue_pair() {
	drop_packets "$1" "$2" "@th,104,24 $3"
}

has_replaced() {
	reads "$1" "$(path_dir "$1" 1)/stats/replaced_connections" "$2"
}

# load_each_connection DISK: checked IO from both CPUs, small and large.
load_each_connection() {
	start_load "$1" 8 16
}

# replace_each SIDE: silence the first path's queue pairs there, one after another.
replace_each() {
	local number

	for number in $(queue_pairs "$1" 1); do
		silence_queue_pair "$1" 1 "$number"
		wait_until 30 has_replaced clt $((++replaced))
		await_io "$disk"
	done
	has_replaced srv "$replaced"
}

testcase connection-silent long=debug
case_connection_silent() {
	local disk replaced=0

	build_stamp
	load_server
	load_client check_interval=1
	give_secrets srv
	give_secrets clt
	ram_disk disk0 16
	disk=$(map /dev/disk0 "path=$(path 1)" identity=alice nr_io_cons=1)
	mark_log clt
	mark_log srv
	load_each_connection "$disk"
	replace_each srv
	replace_each clt
	stop_load "$disk" 20
	expect_eq $replaced 4 'the number of queue pairs that were silenced'
	expect_no_path_lost
	expect_eq "$(path_stat 1 losses)" 0 "the path's losses"
	expect_logged clt 'has replaced connection 1: '
	expect_logged srv 'has replaced connection 0: '
}

# The write is in the disk when its connection goes, and must not land after its retry.
testcase connection-stuck-write long=debug
case_connection_stuck_write() {
	local disk writer

	gated_session
	path_control clt 2 remove_path
	close_gate 1 0
	clt "taskset 1 $STAMP write /dev/$disk 0 16 1; $STAMP write /dev/$disk 0 16 2" &
	writer=$!
	await_held 1
	bypass_gate 0
	silence_queue_pair srv 1 "{ $(queue_pairs srv 1 | tail -n 2 | paste -sd,) }"
	wait_until 30 none_reads clt "$(path_dir clt 1)/stats/replaced_connections" 0
	clt "taskset 1 $STAMP write /dev/$disk 1024 16 1"
	expect_blocked $writer 1
	open_gate 1
	wait $writer
	await_held 0
	stamp srv check /dev/backing 0 16 2
	expect_no_path_lost
}

# No connection can be made any more, so the path has to go.
testcase connection-not-replaceable
case_connection_not_replaceable() {
	local disk

	plain_session
	tune mpath_policy=round-robin
	load_each_connection "$disk"
	silence_queue_pair srv 1 "{ 1, $(queue_pairs srv 1 | tail -n 2 | paste -sd,) }"
	wait_for_path 1 disconnected
	expect_file clt "$(path_dir clt 1)/last_error" '.*(is silent while others|by the peer).*'
	expect_eq "$(path_stat 1 losses)" 1 "the path's losses"
	await_io "$disk"
	heal_link 1
	await_paths connected
	stop_load "$disk" 10
}

blames_mtu() {
	[[ $(get clt "$(path_dir clt 1)/$1") == *'full-size packet'*MTU* ]]
}

# large_frames_dropped SIDE read|write: that side gets no frame of over 1,500 bytes on link 1.
large_frames_dropped() {
	local job before

	drop_packets "$1" 1 'meta length > 1500'
	run_fio "$disk" "--rw=rand$2" --bs=64k --iodepth=4 --number_ios=64 >/dev/null &
	job=$!
	wait_until 30 has_ended $job
	wait $job
	wait_until 30 blames_mtu last_error
	before=$(path_requests 1)
	wait_until 30 blames_mtu last_connect_error
	expect_working "$disk"
	expect_eq "$(path_requests 1)" "$before" 'the requests of a path that cannot carry them'
	heal_link 1
	await_paths connected
}

testcase connection-large-frames long=debug
case_connection_large_frames() {
	local disk

	plain_session
	tune mpath_policy=round-robin connect_timeout_ms=$((400 * SLOW))
	large_frames_dropped srv write
	large_frames_dropped clt read
}

# Mainline's client probes nothing, so only the server can find that its replies are stuck.
testcase connection-stalled-server
case_connection_stalled_server() {
	local disk reader

	build_stamp
	load_server
	load_client mainline
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	load_test_module srv tests/modules/no-retransmit-test
	path_control clt 1 reconnect
	mark_log srv
	drop_packets clt 1 'meta length > 1500'
	run_fio "$disk" --rw=randread --bs=64k --number_ios=8 >/dev/null &
	reader=$!
	wait_until 30 has_logged srv 'is down: sends stall while small packets pass.*MTU'
	heal_link 1
	wait $reader
}

testcase connection-congestion
case_connection_congestion() {
	local losses

	losses=$(congestion_losses)
	remark "$losses paths given up"
	expect_that "$losses < 12" 'the paths given up under congestion'
}
