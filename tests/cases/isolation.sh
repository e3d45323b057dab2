# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A disk that hangs on the server must cost the other disks nothing. In each case a
# healthy disk does checked IO, small and large, while its neighbours stay suspended.

. "$LAB/faults.sh"

# sick_disks COUNT [MAP_OPTION...]: map more disks, and set "sick" to their names.
sick_disks() {
	local n

	sick=()
	ram_disk under $(($1 * 8))
	srv "modprobe dm-mod; for ((n = 0; n < $1; n++)); do
		dmsetup create sick\$n --table \"0 16384 linear /dev/under \$((n * 16384))\"; done"
	for ((n = 0; n < $1; n++)); do
		sick+=("$(map "/dev/mapper/sick$n" "${@:2}")")
	done
}

# For all sick disks: suspend or resume.
sick_disks_do() {
	srv "for name in /dev/mapper/sick*; do dmsetup $1 --nolockfs \$name; done"
}

# has_in_flight DISK COUNT: does the block layer have that many requests, or all that it can?
has_in_flight() {
	clt "cd /sys/block/$1; read -ra fields <stat; ((fields[8] >= $2 || fields[8] == \$(<mq/0/nr_tags)))"
}

# flood DISK SIZE DEPTH [read|write]: that many requests from each CPU, at once. They hang
# until the disk is resumed. It adds the job to "floods".
flood() {
	LIMIT=300 run_fio "$1" "--rw=rand${4:-write}" "--bs=$2" "--iodepth=$3" --norandommap \
		"--number_ios=$3" --io_size=1g --numjobs=2 --cpus_allowed=0,1 \
		--cpus_allowed_policy=split >/dev/null 2>&1 &
	floods+=($!)
	wait_until 60 has_in_flight "$1" $((2 * $3))
}

floods_succeed() {
	local job

	sick_disks_do resume
	for job in "${floods[@]}"; do
		wait "$job" || fail "the IO of a disk that had only hung has failed"
	done
	floods=()
}

floods_fail() {
	local job

	for job in "${floods[@]}"; do
		expect_job_fails "$job"
	done
	floods=()
}

# [SICK=COUNT] ward [SERVER_PARAMETER=VALUE...]: the healthy $disk under load, and a sick disk.
ward() {
	plain_session "$@"
	sick_disks "${SICK:-1}"
	# The load keeps the guests so busy that a sound path can be silent for a while.
	tune mpath_policy=round-robin dead_path_ms=$((1000 * SLOW))
	start_load "$disk" 4 16
	sick_disks_do suspend
}

expect_nothing_replaced() {
	expect_no_path_lost
	expect_eq "$(clt "sort -u $(session_dir clt)/paths/*/stats/replaced_connections")" 0 \
		'the count of replaced connections'
}

# server_has COUNT: does the server's consumer have that many requests?
server_has() {
	(($(get srv "$(session_dir srv)/paths/*/stats/inflight" | paste -sd+) == $1))
}

testcase isolation-forced-unmap on=debug long=latest
case_isolation_forced_unmap() {
	local disk sick floods=()

	ward
	flood "${sick[0]}" 4k 2
	flood "${sick[0]}" 64k 2 read
	flood "${sick[0]}" 128k 2
	LIMIT=30 unmap "${sick[0]}" force
	floods_fail
	await_io "$disk"

	# The requests end on the server, whose replies must find their slots.
	sick_disks_do resume
	wait_until 30 map /dev/mapper/sick0 >/dev/null
	stop_load "$disk" 10
	wait_until 30 server_has 0
	expect_nothing_replaced
}

testcase isolation-timeout long=debug
case_isolation_timeout() {
	local disk sick floods=() size

	ward
	put clt "/sys/block/${sick[0]}/rnbd/io_timeout" $((2 * SLOW))
	for size in 4k 64k; do
		LIMIT=30 expect_failure 'timed out' run_fio "${sick[0]}" --rw=randrw --bs=$size \
			--iodepth=8 --number_ios=8
		await_io "$disk"
	done
	expect_nothing_replaced

	# The requests that were given up are still in the disk when their paths go.
	path_control clt 1 reconnect
	path_control clt 2 reconnect
	await_io "$disk"
	sick_disks_do resume
	put clt "/sys/block/${sick[0]}/rnbd/io_timeout" 0
	fio_verify "${sick[0]}" --bs=64k --size=8m
	stop_load "$disk" 10
}

testcase isolation-link-blips long=debug
case_isolation_link_blips() {
	local disk sick floods=() link

	ward
	tune fence_timeout_ms=$((3000 * SLOW))
	flood "${sick[0]}" 4k 4
	flood "${sick[0]}" 64k 4
	for link in 1 2; do
		cut_link $link
		wait_for_path $link disconnected
		await_io "$disk"
		heal_link $link
		await_paths connected
	done

	# In an outage, each disk waits for its own old IO only.
	tune last_path_ms=$((1000 * SLOW))
	cut_links
	await_disk "$disk" closed
	heal_links
	await_io "$disk"
	await_paths connected
	floods_succeed
	stop_load "$disk" 30
	wait_until 30 server_has 0
}

# With no link to carry the fence, its time runs out. The paths stay up meanwhile.
testcase isolation-hold-for-ever
case_isolation_hold_for_ever() {
	local disk writer link

	gated_session
	put clt "$(disk_file hold_time)" -1
	tune fence_timeout_ms=100 dead_path_ms=60000 last_path_ms=60000
	close_gate 1 0
	stamp clt write "/dev/$disk" 0 1 1 &
	writer=$!
	await_held 1
	link=$(busy_link)
	cut_link $((3 - link))
	path_control clt "$link" disconnect
	expect_blocked $writer 2
	heal_link $((3 - link))
	open_gate 1
	wait $writer
	stamp srv check /dev/backing 0 1 1
}

testcase isolation-client-reboots
case_isolation_client_reboots() {
	local disk sick stuck

	plain_session
	sick_disks 1
	sick_disks_do suspend
	stamp clt write "/dev/${sick[0]}" 0 1 1 2>/dev/null &
	wait_until 30 server_has 1
	power_cycle clt
	load_client

	disk=$(map /dev/disk0)
	expect_working "$disk"
	map /dev/mapper/sick0 >"$SCRATCH/name" &
	stuck=$!
	expect_blocked $stuck 1
	expect_working "$disk"
	sick_disks_do resume
	wait $stuck
	stamp clt check "/dev/$(<"$SCRATCH/name")" 0 1 1
}

# More requests than the session has slots, and more data than it has buffers.
testcase isolation-full-queue
case_isolation_full_queue() {
	local disk sick floods=()

	SICK=2 ward sess_queue_depth=64 session_memory_mb=8
	flood "${sick[0]}" 1m 6
	await_io "$disk"
	fio_verify "$disk" --bs=1m --iodepth=2 --offset=8m
	flood "${sick[0]}" 4k 25
	flood "${sick[1]}" 4k 25
	await_io "$disk"
	fio_verify "$disk" --bs=1m --iodepth=2 --offset=8m
	floods_succeed
	stop_load "$disk" 10
	expect_nothing_replaced
}

# Most of the second disk's requests get no permit, and so stay with the block layer.
testcase isolation-no-permit long=debug
case_isolation_no_permit() {
	local disk sick floods=()

	SICK=3 ward sess_queue_depth=16
	flood "${sick[0]}" 4k 8
	put clt "/sys/block/${sick[1]}/rnbd/io_timeout" $((3 * SLOW))
	LIMIT=$((15 * SLOW)) expect_failure 'timed out' run_fio "${sick[1]}" --rw=randread --iodepth=16 \
		--number_ios=16
	flood "${sick[2]}" 4k 8
	await_io "$disk"
	LIMIT=30 unmap "${sick[0]}" force &
	LIMIT=30 unmap "${sick[2]}" force
	wait $!
	floods_fail
	sick_disks_do resume
	stop_load "$disk" 10
	wait_until 30 server_has 0
	expect_nothing_replaced
}

# The session may have no elastic memory, so neither its buffers nor its credits can grow.
testcase isolation-many-sick-disks
case_isolation_many_sick_disks() {
	local disk sick floods=() name

	plain_session sess_queue_depth=64 session_memory_mb=0
	sick_disks 8
	start_load "$disk" 4 16
	sick_disks_do suspend
	for name in "${sick[@]}"; do
		flood "$name" 64k 8
	done
	await_io "$disk"
	ram_disk late 8
	expect_working "$(map /dev/late)"
	floods_succeed
	stop_load "$disk" 10
}

# No block of 32 KiB can be allocated, and two other sessions have IO stuck.
testcase isolation-fragmented-memory on=debug
case_isolation_fragmented_memory() {
	local disk sick floods=() other

	plain_session
	sick_disks 1 sessname=first
	srv "dmsetup create sick1 --table '0 8192 linear /dev/under 0'"
	other=$(map /dev/mapper/sick1 sessname=second)
	sick_disks_do suspend
	limit_to_modules srv fail_page_alloc
	put srv "$DEBUGFS/fail_page_alloc/min-order" 3
	while_failing srv fail_page_alloc use_fragmented_memory
	floods_succeed
	expect_no_path_lost
}

use_fragmented_memory() {
	flood "${sick[0]}" 1m 1
	flood "$other" 1m 1
	fio_verify "$disk" --bs=1m --iodepth=2 --size=2m
}

testcase isolation-offline-cpu
case_isolation_offline_cpu() {
	local disk writer cpu=/sys/devices/system/cpu/cpu1/online

	plain_session
	path_control clt 1 disconnect
	path_control clt 2 disconnect
	clt "taskset 2 $STAMP write /dev/$disk 0 1 1" &
	writer=$!
	wait_until 30 has_in_flight "$disk" 1
	LIMIT=15 put clt $cpu 0
	path_control clt 1 reconnect
	wait $writer
	put clt $cpu 1
	stamp srv check /dev/disk0 0 1 1
}
