# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Losing a path is noticed soon and costs no request; a slow path is not lost.

. "$LAB/faults.sh"

# Far above what we need, and below the 30 s in which a lack of heartbeats tells.
SHORT_STALL=20

# Round-robin sends one of these down each path.
write_through_both_paths() {
	LIMIT=$SHORT_STALL clt "for block in $1 $(($1 + 16)) $(($1 + 32)) $(($1 + 48)); do
		taskset 1 $STAMP write /dev/$disk \$block 16 1; done"
	stamp srv check /dev/disk0 "$1" 64 1
}

testcase failover-silent-link on=latest long=6.12,6.1
case_failover_silent_link() {
	local disk direction block=1024

	plain_session
	tune mpath_policy=round-robin last_path_ms=600000
	for direction in both to-srv to-clt; do
		cut_link 1 $direction
		write_through_both_paths $((block += 64))
		expect_file clt "$(path_dir clt 1)/last_error" 'silent while another path answers.*'
		heal_link 1
		wait_for_path 1 connected $SHORT_STALL
	done

	start_load "$disk" 8
	for direction in both to-srv to-clt; do
		cut_link 2 $direction
		wait_for_path 2 disconnected
		await_io "$disk"
		heal_link 2
		wait_for_path 2 connected $SHORT_STALL
	done
	stop_load "$disk" $SHORT_STALL

	# With no IO at all, a heartbeat finds it.
	cut_link 1
	wait_for_path 1 disconnected $SHORT_STALL
}

# That server keeps the silent path for up to 35 s. Only a write that overlaps a
# repeated one waits for that.
testcase failover-mainline-server
case_failover_mainline_server() {
	local disk

	plain_session mainline
	tune mpath_policy=round-robin last_path_ms=600000
	cut_link 1
	write_through_both_paths 0
	wait_for_path 1 disconnected
	write_through_both_paths 64
	heal_link 1
	stamp clt write "/dev/$disk" 0 64 2
	wait_for_path 1 connected
	stamp srv check /dev/disk0 0 64 2
}

hog_cpus() {
	on_both "for i in 1 2 3 4; do timeout $1 bash -c 'while :; do :; done' & done; wait"
}

testcase failover-no-false-alarm
case_failover_no_false_alarm() {
	local disk side

	prepare_shaping srv clt
	build_stamp
	load
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	# Less than the pauses, but more than a busy host keeps one guest CPU waiting.
	tune mpath_policy=round-robin dead_path_ms=1000
	start_load "$disk" 16 32
	hog_cpus 3
	for side in clt srv; do
		shape $side 1 rate 50mbit
		sleep 1
		await_io "$disk"
		shape $side 1

		pause_guest $side
		sleep 2
		resume_guest $side
		await_io "$disk"
	done
	stop_load "$disk"
	expect_no_path_lost
}

# No witness answers either, so 60 ticks must not bring 60 probes for each connection.
testcase failover-probes-back-off
case_failover_probes_back_off() {
	local disk reader probes

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1)")
	tune dead_path_ms=5000 last_path_ms=600000
	COUNT_ON=clt count_calls rtrs_sq_probe
	pause_guest srv
	clt "dd if=/dev/$disk of=/dev/null iflag=direct bs=4k count=1 status=none" &
	reader=$!
	clt "until [[ \$(xargs </sys/block/$disk/inflight) == '1 0' ]]; do sleep 0.1; done; sleep 3"
	probes=$(calls rtrs_sq_probe clt)
	resume_guest srv
	wait $reader
	expect_that "$probes >= 4 && $probes <= 40" 'the probes of a silent server'
	expect_no_path_lost
}

# The attempts are made endless, so that anything waiting for one shows.
testcase failover-dead-path
case_failover_dead_path() {
	local disk other

	plain_session
	ram_disk disk1 8
	tune connect_timeout_ms=60000
	cut_link 1
	start_load "$disk"
	wait_until 30 reads clt "$(path_dir clt 1)/detailed_state" connecting

	LIMIT=$SHORT_STALL clt "grep -r --exclude-dir=power '' $(session_dir clt)/ >/dev/null"
	other=$(LIMIT=$SHORT_STALL map /dev/disk1 sessname=other "path=$(path 2)")
	LIMIT=$SHORT_STALL stamp clt write "/dev/$other" 0 1 1
	LIMIT=$SHORT_STALL unmap "$other"
	LIMIT=$SHORT_STALL put clt "$(session_dir clt)/add_path" "$(path 2 ipv6)"
	LIMIT=$SHORT_STALL path_control clt 2 reconnect
	LIMIT=$SHORT_STALL path_control clt 1 remove_path
	stop_load "$disk" $SHORT_STALL
}

nothing_in_flight() {
	prints $'0\n0' on_both 'sort -u /sys/class/rtrs-*/lab/paths/*/stats/inflight'
}

# expect_full_depth: the disk can use all 8 slots of a gated session at once, but
# for the one that is kept for service requests.
expect_full_depth() {
	local readers

	wait_until 10 nothing_in_flight
	expect_match "$(get clt "/sys/block/$disk/inflight")" '^ *0 +0$' "the disk's requests"
	close_gate 1 100 16
	clt "seq 1600 16 1840 | xargs -P 16 -I BLOCK $STAMP check /dev/$disk BLOCK 1 0" &
	readers=$!
	await_held 7
	expect_errno ENOENT map /dev/absent
	open_gate 1
	wait $readers
}

# The server grants credits between its RDMA READs, by writes with an immediate
# (opcode 11). Every other one is lost here, and has to be sent again.
testcase failover-lost-credits
case_failover_lost_credits() {
	local disk

	load
	ram_disk disk0 16
	disk=$(map /dev/disk0 "path=$(path 1)" nr_io_cons=1)
	clt "nft 'add table inet credits
		add chain inet credits input { type filter hook input priority 0; }
		add rule inet credits input udp dport 4791 @th,64,8 11 numgen inc mod 2 0 counter drop'"
	fio_verify "$disk" --bs=64k --iodepth=64 --size=8m
	expect_match "$(clt nft list table inet credits)" 'counter packets [1-9]' 'what was dropped'
}

testcase failover-hundred-times on= long=latest
case_failover_hundred_times() {
	local disk taken_over

	gated_session
	start_load "$disk" 12
	LIMIT=150 clt "for i in {1..50}; do
		for path in $(session_dir clt)/paths/*; do echo 1 >\$path/reconnect; done; done"
	stop_load "$disk"
	taken_over=$(($(path_stat 1 rdma 6) + $(path_stat 2 rdma 6)))
	expect_that "$taken_over > 0" "requests that failed over"
	expect_full_depth
}

testcase failover-injected on= long=debug limit="$SWEEP_LIMIT"
case_failover_injected() {
	local disk side point nth steps=(1 6)

	[[ -z $THOROUGH ]] || steps=({1..40})
	gated_session
	start_load "$disk" 6
	for side in clt srv; do
		for point in rtrs/fail_post rtrs/fail_completion; do
			for nth in "${steps[@]}"; do
				arm_fault $side $point "$nth"
				wait_until 30 fault_has_fired $side $point
				await_io "$disk"
				await_paths connected
			done
		done
	done
	stop_load "$disk"
	expect_full_depth
}

testcase failover-cannot-map on=debug
case_failover_cannot_map() {
	local disk writer

	gated_session
	close_gate 1 1
	stamp clt write "/dev/$disk" "$REGION_BLOCKS" "$REGION_BLOCKS" 1 &
	writer=$!
	await_held 1
	arm_fault clt rtrs/fail_map 1
	path_control clt "$(busy_link)" disconnect
	open_gate 1
	wait $writer
	fault_has_fired clt rtrs/fail_map
	stamp srv check /dev/backing "$REGION_BLOCKS" "$REGION_BLOCKS" 1
}

reconnect_unaided() {
	path_control clt 1 reconnect || true
	wait_for_path 1 connected
}

testcase failover-injected-connect on= long=debug limit="$SWEEP_LIMIT"
case_failover_injected_connect() {
	local disk side

	plain_session sess_queue_depth=8
	tune connect_timeout_ms=500
	for side in clt srv; do
		THOROUGH=yes sweep $side rtrs/fail_connect 2 reconnect_unaided
	done
	path_control clt 2 disconnect
	expect_working "$disk"
}

# favours LINK: does that path get three in four of the requests?
favours() {
	local chosen other

	clt "cd $(session_dir clt)/paths; for path in *; do echo 1 >\$path/stats/rdma; done" || return
	sleep 1
	await_io "$disk"
	chosen=$(path_requests "$1") || return
	other=$(path_requests $((3 - $1))) || return
	((chosen > 3 * other))
}

testcase failover-min-latency
case_failover_min_latency() {
	local disk

	prepare_shaping clt
	plain_session
	tune mpath_policy=min-latency
	shape clt 1 delay 30ms
	start_load "$disk" 2 1
	wait_until 20 favours 2
	# The path in use gets worse, which only its requests show.
	shape clt 2 delay 120ms
	wait_until 20 favours 1
	# The other gets better, and nothing changes for the one in use.
	shape clt 2
	wait_until 20 favours 2
	stop_load "$disk"
}

testcase failover-mixed-families
case_failover_mixed_families() {
	local disk ipv6

	build_stamp
	load
	ram_disk disk0 64
	disk=$(map /dev/disk0 "path=$(path 1)" "path=$(path 2 ipv6)")
	ipv6=$(session_dir clt)/paths/$(path 2 ipv6)
	start_load "$disk"
	cut_link 1
	wait_for_path 1 disconnected
	await_io "$disk"
	heal_link 1
	await_paths connected
	cut_link 2
	wait_until 30 reads clt "$ipv6/state" disconnected
	await_io "$disk"
	heal_link 2
	await_paths connected
	stop_load "$disk" $SHORT_STALL
}

# Soft-RoCE on 6.1 stops a send queue, with no error, when it repeats a registration.
testcase failover-stalled-send-queue on= long=6.1
case_failover_stalled_send_queue() {
	local disk reader

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1)")
	tune last_path_ms=600000
	mark_log clt
	cut_link 1 to-clt
	run_fio "$disk" --rw=read --bs=32k --iodepth=4 --size=1m &
	reader=$!
	wait_until 60 has_logged clt 'rxe_reg_fast_mr: mr->lkey = 0x[0-9a-f]+ not free'
	heal_link 1 to-clt
	tune last_path_ms=3000
	wait "$reader"
	expect_file clt "$(path_dir clt 1)/last_error" 'silent for too long.*'
}
