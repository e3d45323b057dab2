# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Connecting and failing over while each command to the adapters' firmware is slow.

. "$LAB/adapter.sh"
. "$LAB/faults.sh"

# count_queue_pairs SIDE STATE: the reliable connections on link 1 that are in that state.
count_queue_pairs() {
	on "$1" 'rdma resource show qp link rxe1' | awk -v want="type RC state $2 " '$0 ~ want { n++ } END { print n + 0 }'
}

# The link has five connections, and one request.
testcase firmware-failover long=debug "$ADAPTER_GUESTS"
case_firmware_failover() {
	local disk side

	use_adapters mlx5
	load sess_queue_depth=16
	ram_disk disk0 8
	disk=$(map /dev/disk0 nr_poll_queues=2)
	tune mpath_policy=round-robin
	start_load "$disk" 1 16
	for side in srv clt; do
		adapter "$side" command_us $((2000000 * SLOW))
	done
	cut_link 1
	wait_for_path 1 disconnected
	await_io "$disk"
	for side in srv clt; do
		expect_that "$(count_queue_pairs "$side" RTS) > 0" "the connections that $side has yet to stop"
	done
	for side in srv clt; do
		adapter "$side" command_us 0
	done
	stop_load "$disk"
}

# The 17 connections take longer than any one time limit of the handshake.
testcase firmware-many-connections on= long=latest cpus=2,8 "$ADAPTER_GUESTS"
case_firmware_many_connections() {
	local job asking most=0

	use_adapters mlx5
	load sess_queue_depth=16
	ram_disk disk0 8
	adapter srv command_us 400000
	LIMIT=150 map /dev/disk0 "path=$(path 1)" nr_poll_queues=8 &
	job=$!
	while is_running $job; do
		asking=$(count_queue_pairs clt INIT)
		most=$((asking > most ? asking : most))
		sleep 1
	done
	wait $job
	adapter srv command_us 0
	expect_eq "$most" 8 'the most connections that were being made at once'
	expect_eq "$(adapter srv connections)" 17 "the count of the server's connections"
}

# The client needs 35 s for its memory regions, while the server hears nothing.
testcase firmware-slow-client on= long=latest "$ADAPTER_GUESTS"
case_firmware_slow_client() {
	use_adapters mlx5
	load
	ram_disk disk0 8
	adapter clt command_us 70000
	LIMIT=150 map /dev/disk0 "path=$(path 1)"
	adapter clt command_us 0
	expect_eq "$(adapter srv connections)" 3 "the count of the server's connections"
}

# restart_with_clients SESSIONS COMMAND_US LEAST_SECONDS: each has two paths of three connections.
restart_with_clients() {
	local n before began

	use_adapters mlx5
	load sess_queue_depth=16
	ram_disk disk0 8
	for ((n = 0; n < $1; n++)); do
		map /dev/disk0 "sessname=host$n" access_mode=ro >/dev/null
	done
	unload_server
	await_paths disconnected
	before=$(adapter srv connections)
	adapter srv command_us "$2"
	load_server ours sess_queue_depth=16
	began=$SECONDS
	await_paths connected 300
	remark "back in $((SECONDS - began)) s"
	adapter srv command_us 0
	expect_that "$SECONDS - $began >= $3" 'the seconds that reconnecting took'
	expect_eq $(($(adapter srv connections) - before)) $(($1 * 6)) 'the count of connections made'
	clt 'for disk in /dev/rnbd*; do dd if=$disk iflag=direct bs=4k count=1 status=none; done >/dev/null'
}

testcase firmware-restart "$ADAPTER_GUESTS" run='restart_with_clients 8 40000 0'
testcase firmware-restart-storm on= long=latest limit=600 "$ADAPTER_GUESTS" \
	run='restart_with_clients 20 120000 60'
