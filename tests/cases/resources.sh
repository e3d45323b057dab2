# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A shortage of memory or CPUs gives a clean error at worst, and spares what runs.

. "$LAB/faults.sh"

# reload SIDE client|server: loading may fail, if it then works.
reload() {
	on "$1" "modprobe rnbd-$2 2>/dev/null || modprobe rnbd-$2; guest unload_$2"
}

testcase resources-failed-load on= long=debug limit="$SWEEP_LIMIT"
case_resources_failed_load() {
	local client

	use_modules srv
	use_modules clt
	limit_to_modules srv failslab
	limit_to_modules clt failslab
	sweep clt failslab 3 reload clt client &
	client=$!
	sweep srv failslab 3 reload srv server
	wait $client
}

# Each step may fail once, and must then work.
map_add_and_unmap() {
	local request

	request="sessname=lab device_path=/dev/disk0 path=$(path 1) nr_io_cons=1"
	clt "twice() { echo \"\$1\" >\$2 || echo \"\$1\" >\$2; }
		twice '$request' $MAP_DEVICE
		twice $(path 2) $(session_dir clt)/add_path
		cd -P ${MAP_DEVICE%/*}/devices/*@lab
		$STAMP check /dev/\${PWD##*/} 0 16 1
		echo normal >rnbd/unmap_device"
}

testcase resources-failed-map on= long=debug limit="$SWEEP_LIMIT"
case_resources_failed_map() {
	local side point points=(failslab)

	[[ -z $THOROUGH ]] || points+=(fail_page_alloc)
	load sess_queue_depth=2
	ram_disk disk0 8
	stamp srv write /dev/disk0 0 16 1
	for side in clt srv; do
		for point in "${points[@]}"; do
			limit_to_modules $side "$point"
			sweep $side "$point" 2 map_add_and_unmap
		done
	done
}

# leave_free SIDE MIB: a file takes the rest of the memory.
leave_free() {
	on "$1" "mkdir /mnt/ballast; mount -t tmpfs -o size=100% ballast /mnt/ballast
		read -r _ available _ < <(grep MemAvailable /proc/meminfo)
		fallocate -l \$((available / 1024 - $2))M /mnt/ballast/file"
}

# map_more DEVICE: new sessions, until one is refused or there are a hundred.
map_more() {
	clt "for i in {1..100}; do
		echo sessname=s\$i device_path=$1 access_mode=ro path=$(path 1) >$MAP_DEVICE; done"
}

testcase resources-server-budget
case_resources_server_budget() {
	local disk budget=/sys/module/rtrs_server/parameters/memory_budget_mb

	plain_session
	ram_disk disk1 8
	start_load "$disk" 8 32
	put srv $budget 1
	mark_log srv
	expect_errno ENOMEM map_more /dev/disk1
	expect_logged srv 'memory|ENOMEM'
	await_io "$disk"
	put srv $budget 0
	map /dev/disk1 sessname=later access_mode=ro
	stop_load "$disk"
	expect_no_path_lost
}

# A mainline client needs 64 MiB for each path, in contiguous pieces of 128 KiB.
testcase resources-full-server on= long=latest
case_resources_full_server() {
	local disk

	load_server
	load_client mainline
	ram_disk disk0 8
	ram_disk disk1 8
	disk=$(map /dev/disk0 "path=$(path 1)")
	start_load "$disk"
	leave_free srv 100
	mark_log srv
	expect_failure 'write error' map_more /dev/disk1
	expect_logged srv 'out of memory'
	await_io "$disk"
	srv rm /mnt/ballast/file
	map /dev/disk1 sessname=later access_mode=ro "path=$(path 1)"
	stop_load "$disk"
}

dirty_mib() {
	clt "awk '/^(Dirty|Writeback):/ { sum += \$2 } END { print int(sum / 1024) }' /proc/meminfo"
}

has_dirtied() {
	(($(dirty_mib) >= $1))
}

# No memory is free: the writer has dirtied all that it may, and the rest is clean
# cache. Connecting has to reclaim the one, and must not wait for the other.
testcase resources-dirty-client on= long=latest
case_resources_dirty_client() {
	local disk writer

	load
	null_disk disk0 256
	disk=$(map /dev/disk0 hold_time=-1)
	unload_server
	await_disk "$disk" closed
	clt 'cd /proc/sys/vm; echo 50 >dirty_ratio; echo 40 >dirty_background_ratio'
	leave_free clt 96
	LIMIT=150 clt "modprobe null_blk; exec 3</dev/nullb0; dd of=/dev/null bs=1M count=160 status=none <&3
		dd if=/dev/zero of=/dev/$disk bs=1M count=96 conv=fsync status=none" &
	writer=$!
	wait_until 30 has_dirtied 24
	expect_blocked $writer 1

	load_server
	await_paths connected
	wait $writer
	clt 'cd /proc/sys/vm; echo 20 >dirty_ratio; echo 10 >dirty_background_ratio'
}

testcase resources-offline-cpu
case_resources_offline_cpu() {
	local disk cpu=/sys/devices/system/cpu/cpu1/online other

	plain_session sess_queue_depth=16
	ram_disk disk1 8
	start_load "$disk" 8
	on_both "echo 0 >$cpu"
	await_io "$disk"
	path_control clt 1 reconnect
	other=$(map /dev/disk1 sessname=other)
	on_both "echo 1 >$cpu"

	# That session has never seen this CPU.
	clt "taskset 2 $STAMP write /dev/$other 0 16 1"
	stamp srv check /dev/disk1 0 16 1
	stop_load "$disk"
}
