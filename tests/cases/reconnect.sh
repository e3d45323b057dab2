# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Paths and sessions come back unaided, whatever has happened to either end.

. "$LAB/faults.sh"
. "$LAB/random-faults.sh"

# More than either side sends while a path of three connections is set up.
HANDSHAKE_PACKETS=14

# cut_after_each_packet SIDE GROUP: SIDE receives only the first N packets of the
# client's address 10.0.1.(GROUP + N).
cut_after_each_packet() {
	local n field=saddr rules="add table inet group$2
		add chain inet group$2 input { type filter hook input priority 0; }"

	[[ $1 == srv ]] || field=daddr
	for ((n = 0; n <= HANDSHAKE_PACKETS; n++)); do
		rules+=$'\n'"add rule inet group$2 input ip $field 10.0.1.$(($2 + n))"
		rules+=" udp dport 4791 numgen inc mod 1000000 >= $n drop"
	done
	on "$1" "nft '$rules'"
}

# for_group GROUP... SCRIPT: run it on the client for each $host, all at once.
for_group() {
	local group hosts=''

	for group in "${@:1:$#-1}"; do
		hosts+=" {$group..$((group + HANDSHAKE_PACKETS))}"
	done
	clt "for host in $hosts; do path=ip:10.0.1.\$host@ip:10.0.1.1; ${*: -1} & done; wait"
}

# Each RDMA device has one queue pair of its own.
server_is_bare() {
	prints 2 srv 'rdma resource show qp | wc -l; ls /sys/class/rtrs-server'
}

# Groups 100 and 120 are paths of a live session, whose link heals. Group 140 are
# new sessions, whose clients are never heard of again.
testcase reconnect-cut-handshake on= long=latest
case_reconnect_cut_handshake() {
	local disk paths mappers

	plain_session sess_queue_depth=8
	null_disk disk1 1
	paths=$(session_dir clt)/paths
	clt "printf 'address add 10.0.1.%d/24 dev link1\n' {100..159} | ip -batch -"
	cut_after_each_packet srv 140
	for_group 140 "echo sessname=s\$host path=\$path device_path=/dev/disk1 access_mode=ro \
		hold_time=0 2>/dev/null >$MAP_DEVICE" &
	mappers=$!

	for_group 100 120 "{ echo \$path >$paths/../add_path; echo 1 >$paths/\$path/disconnect; }"
	expect_eq "$(clt "ls $paths | wc -l")" $((2 * HANDSHAKE_PACKETS + 4)) "the number of paths"
	tune connect_timeout_ms=500
	cut_after_each_packet srv 100
	cut_after_each_packet clt 120
	for_group 100 120 "echo 1 2>/dev/null >$paths/\$path/reconnect"
	srv nft delete table inet group100
	clt nft delete table inet group120
	wait_until 30 none_reads clt "$paths/*/state" disconnected
	tune mpath_policy=round-robin
	start_load "$disk" 8
	stop_load "$disk"

	wait $mappers
	unload_client
	wait_until 60 server_is_bare
	clt "printf 'address del 10.0.1.%d/24 dev link1\n' {100..159} | ip -batch -"
}

# Soft-RoCE numbers a new device's queue pairs from the start again, so the
# server's connection manager finds them in use and rejects the first attempt.
testcase reconnect-stale-connection
case_reconnect_stale_connection() {
	local disk rejects=/sys/class/infiniband/rxe1/ports/1/cm_tx_msgs/rej

	load
	ram_disk disk0 8
	map /dev/disk0 sessname=old access_mode=ro "path=$(path 1)"
	cut_link 1
	unload_client
	remove_rdma_device clt 1
	restore_links clt
	load_client
	heal_link 1
	expect_file srv $rejects 0
	disk=$(map /dev/disk0 "path=$(path 1)")
	expect_file srv $rejects '[1-9][0-9]*'
	expect_working "$disk"
}

# The server never hears that the only path has gone, and would keep it for 30 s.
testcase reconnect-eviction
case_reconnect_eviction() {
	local disk

	plain_session
	path_control clt 2 remove_path
	cut_link 1
	path_control clt 1 disconnect
	heal_link 1
	path_control clt 1 reconnect
	wait_until 10 srv "grep -q 'replaced by a new connection' $(session_dir srv)/last_error"
	expect_working "$disk"
}

testcase reconnect-random-faults on= long=latest,debug
case_reconnect_random_faults() {
	random_faults "${SEED:-$RANDOM}" $((SLOW > 1 ? 12 : 25))
}

# Prints how many attempts there are in 2 s, and in how many tenths of a second.
sample_attempts() {
	clt 'cd /sys/kernel/tracing; : >trace; sleep 2; cat trace' | awk '
		match($0, /[0-9]+\.[0-9]+: rdma_resolve_addr/) {
			all++
			tenths += !seen[int(substr($0, RSTART) * 10)]++
		}
		END { print all + 0, tenths + 0 }'
}

testcase reconnect-fifty-sessions on= long=latest
case_reconnect_fifty_sessions() {
	local all tenths

	build_stamp
	count_calls rdma_resolve_addr
	load sess_queue_depth=8
	ram_disk disk0 8
	stamp srv write /dev/disk0 0 1 1
	clt "for i in {1..50}; do
		echo sessname=s\$i path=ip:10.0.\$((i % 2 + 1)).1 device_path=/dev/disk0 \
			access_mode=ro nr_io_cons=1 >$MAP_DEVICE; done"
	unload_server
	await_paths disconnected
	sleep 2
	read -r all tenths <<<"$(sample_attempts)"
	expect_that "$all >= 50 && $all <= 400" "attempts in 2 s, with pauses of up to 1 s"
	expect_that "$tenths >= 10" "tenths of a second with attempts"

	load_server sess_queue_depth=8
	await_paths connected
	clt "for disk in /dev/rnbd{0..49}; do $STAMP check \$disk 0 1 1; done"
}

map_and_rewrite() {
	local disk

	until disk=$(map "$GATED"); do
		sleep 0.2
	done
	stamp clt write "/dev/$disk" 0 1 2
}

testcase reconnect-crashed-client on= long=latest
case_reconnect_crashed_client() {
	local disk successor

	gated_session
	close_gate 1 0
	stamp clt write "/dev/$disk" 0 1 1 2>/dev/null &
	await_held 1
	bypass_gate 0
	power_cycle clt
	load_client

	map_and_rewrite &
	successor=$!
	wait_until 20 srv 'dmesg | tail -n 20 | grep "a new client has the name"'
	expect_blocked $successor 1
	open_gate 1
	wait_until 30 has_ended $successor
	wait $successor
	await_held 0
	stamp srv check /dev/backing 0 1 2
}

# The server's own client modules are the second client.
testcase reconnect-name-in-use
case_reconnect_name_in_use() {
	local disk attempt

	plain_session
	ram_disk disk1 8
	srv modprobe rnbd-client
	attempt="sessname=lab path=ip:$(address srv 1) device_path=/dev/disk1"
	expect_failure 'Address already in use' put srv "$MAP_DEVICE" "$attempt"
	start_load "$disk"
	expect_failure 'Address already in use' put srv "$MAP_DEVICE" "$attempt"
	stop_load "$disk"
	expect_no_path_lost
}

# The client hears of the restart on one link only, and would take a minute to
# give up the other. A server that counts ids from 0 gives $disk another one.
unnoticed_restart() {
	local disk first second

	build_stamp
	load_server "$1" sess_queue_depth=16
	load_client dead_path_ms=60000 last_path_ms=60000
	ram_disk first 8
	ram_disk disk0 8
	ram_disk second 8
	first=$(map /dev/first)
	disk=$(map /dev/disk0)
	second=$(map /dev/second)
	unmap "$first"
	start_load "$disk"

	cut_link 2
	restart_server "$1" sess_queue_depth=16
	await_io "$disk"
	stop_load "$disk"
	stamp clt check "/dev/$second" 0 128 0
}

testcase reconnect-unnoticed-restart run='unnoticed_restart ours'
testcase reconnect-unnoticed-restart-mainline-server on= long=latest run='unnoticed_restart mainline'

# Requests of 128 KiB are waiting each time that the server returns.
testcase reconnect-other-limits on= long=latest
case_reconnect_other_limits() {
	local disk limits

	plain_session sess_queue_depth=64
	# Mainline's modules may have to be built first.
	put clt "$(disk_file hold_time)" -1
	start_load "$disk" 16 32
	for limits in 'ours sess_queue_depth=4 max_io_size=16384' 'ours sess_queue_depth=256' \
		'mainline sess_queue_depth=8 max_chunk_size=16384' 'ours sess_queue_depth=64'; do
		# shellcheck disable=SC2086 # a list of parameters
		restart_server $limits
		await_io "$disk"
	done
	await_paths connected
	stop_load "$disk"
}

testcase reconnect-late-devices on=latest long=debug
case_reconnect_late_devices() {
	local disk side

	build_stamp
	srv 'rdma link delete rxe1; rdma link delete rxe2
		ip -4 address flush link1; ip -4 address flush link2'
	load
	restore_links srv
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	start_load "$disk"
	for side in srv clt; do
		remove_address $side 1
		wait_for_path 1 disconnected
		await_io "$disk"
		restore_links $side
		await_paths connected

		on $side 'rdma link delete rxe1; rdma link delete rxe2'
		await_disk "$disk" closed
		restore_links $side
		await_paths connected
		await_io "$disk"
	done
	stop_load "$disk"
}

attempts_failed() {
	(($(path_stat "$1" reconnects 2) >= $2))
}

# No timer would end the path or retry it in time: only the event can.
testcase reconnect-events on= long=latest
case_reconnect_events() {
	local disk

	plain_session
	tune dead_path_ms=600000 last_path_ms=600000 heartbeat_interval_ms=10000
	remove_address clt 1
	wait_for_path 1 disconnected 20
	restore_links clt
	wait_for_path 1 connected

	tune max_backoff_ms=600000
	put clt "$(path_dir clt 1)/stats/reconnects" 1
	clt ip link set link1 down
	wait_for_path 1 disconnected 20
	# Soft-RoCE cannot connect again after its link was down.
	remove_rdma_device clt 1
	wait_until 40 attempts_failed 1 7
	restore_links clt
	wait_for_path 1 connected 3
}

testcase reconnect-partial
case_reconnect_partial() {
	local disk

	build_stamp
	load
	ram_disk disk0 8
	remove_address srv 1
	remove_rdma_device clt 1
	expect_failure 'write error' map /dev/disk0
	expect_eq "$(clt ls /sys/class/rtrs-client)" '' 'the sessions'

	disk=$(map /dev/disk0 allow_partial=1)
	start_load "$disk"
	expect_file clt "$(path_dir clt 1)/state" disconnected
	restore_links clt
	restore_links srv
	wait_for_path 1 connected
	path_control clt 2 disconnect
	stop_load "$disk"
}
