# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The server's memory follows load, and IO goes on when it may not grow.

. "$LAB/faults.sh"

# Maps the gated disk, on which each of fio's IOs will be one request, and tries it.
map_unmerged() {
	local disk

	disk=$(map "$GATED" "path=$(path 1)")
	clt "cd /sys/block/$disk/queue; echo none >scheduler; echo 2 >nomerges"
	fio_verify "$disk" --iodepth=1 --size=16k
	echo "$disk"
}

session_memory() {
	get srv "$(session_dir srv)/memory"
}

memory_is() {
	(($(session_memory) == $1))
}

write_32() {
	run_fio "$1" --rw=randwrite "--bs=$2" --iodepth=32 --number_ios=32 --cpus_allowed=0 >/dev/null
}

# hold_burst DISK IDLE SIZE: 64 writes from one CPU must reach the disk while none
# is answered, although the server trims in between. Their memory then goes again.
hold_burst() {
	local first second

	close_gate 1 0 128
	write_32 "$1" "$3" &
	first=$!
	await_held 32
	sleep 3
	write_32 "$1" "$3" &
	second=$!
	await_held 64
	expect_that "$(session_memory) >= $2 + 56 * $3" "the memory under load"
	open_gate 1
	wait $first
	wait $second
	wait_until 30 memory_is "$2"
}

testcase memory-follows-load on= long=latest
case_memory_follows_load() {
	local disk idle

	load
	gated_disk
	disk=$(map_unmerged)
	idle=$(session_memory)
	expect_that "$idle < 1048576" "an idle session's memory"
	hold_burst "$disk" "$idle" 4096
	hold_burst "$disk" "$idle" 32768
}

# without_share FLAVOUR: with that client, a session that may take nothing extra
# has the buffers of one request at a time, and still gets its IO done.
without_share() {
	local disk idle writer

	load_server ours session_memory_mb=0 sess_queue_depth=32
	load_client "$1"
	gated_disk
	disk=$(map_unmerged)
	idle=$(session_memory)
	close_gate 1 0 128
	fio_verify "$disk" --bs=32k --size=512k --numjobs=2 --offset_increment=512k \
		--iodepth=3 --cpus_allowed=0,1 --cpus_allowed_policy=split &
	writer=$!
	await_held 1
	sleep 1
	expect_eq "$(held_requests)" 1
	expect_that "$(session_memory) == $idle + 32768" "the memory with one request"
	open_gate 1
	wait $writer
	fio_verify "$disk" --bs=1m --size=4m
	wait_until 30 memory_is "$idle"
}

testcase memory-borrowed run='without_share ours'
testcase memory-borrowed-mainline-client on= long=latest run='without_share mainline'

# The caches may hold the buffers of only one request, and the two CPUs take turns to need them.
testcase memory-moves-with-load
case_memory_moves_with_load() {
	local disk

	load session_memory_mb=2
	null_disk disk0 16
	disk=$(map /dev/disk0 "path=$(path 1)")
	COUNT_ON=srv count_calls rtrs_srv_loan_ask
	clt "for turn in {1..10}; do
		taskset \$((1 + turn % 2)) dd if=/dev/zero of=/dev/$disk bs=1M count=1 oflag=direct status=none; done"
	expect_eq "$(calls rtrs_srv_loan_ask srv)" 0 'the requests that had to borrow buffers'
}

# Has the kernel run all shrinkers. True once the server's has given pages back.
shrinker_has_freed() {
	srv "echo 2 >/proc/sys/vm/drop_caches
		grep -q 'rtrs_srv_shrink_scan.* return val [1-9]' /sys/kernel/tracing/trace"
}

testcase memory-shrinker long=debug
case_memory_shrinker() {
	local disk

	plain_session
	put srv /sys/kernel/tracing/events/vmscan/mm_shrink_slab_end/enable 1
	start_load "$disk" 8 32
	wait_until 30 shrinker_has_freed
	stop_load "$disk"
	expect_no_path_lost
}

# No piece can be allocated, so all large requests take turns with the reserve.
testcase memory-reserve on=debug
case_memory_reserve() {
	local disk

	plain_session
	limit_to_modules srv fail_page_alloc
	put srv "$DEBUGFS/fail_page_alloc/min-order" 3
	while_failing srv fail_page_alloc fio_verify "$disk" --bs=1m --iodepth=2 --size=2m
	expect_no_path_lost
}
