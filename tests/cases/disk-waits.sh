# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The IO that nobody asked for, a partition scan or an idle flush, and the waits
# of a map and an unmap for a disk that hangs.

. "$LAB/faults.sh"

# The partition scan opens the disk, and must have closed it when the map returns.
testcase waits-unmap-after-map on=latest long=6.1
case_waits_unmap_after_map() {
	load
	ram_disk keeper 8
	ram_disk disk0 8
	map /dev/keeper
	clt "for _ in {1..20}; do
		echo sessname=lab device_path=/dev/disk0 >$MAP_DEVICE
		echo normal >/sys/block/rnbd1/rnbd/unmap_device
	done"
}

# The server's disk holds the read of the partition table.
testcase waits-killed-scan on= long=latest,debug,6.1
case_waits_killed_scan() {
	local disk

	load
	gated_disk
	close_gate 1 0
	LIMIT=25 clt "echo sessname=lab device_path=$GATED path=$(path 1) >$MAP_DEVICE &
		until grep -qs '[1-9]' /sys/block/rnbd0/inflight; do sleep 0.1; done
		kill -KILL \$!; wait"
	clt "test ! -e /sys/block/rnbd0; test ! -e $(session_dir clt)"

	open_gate 1
	wait_until 30 srv "test ! -e $(session_dir srv)"
	disk=$(map "$GATED")
	fio_verify "$disk" --size=1m
}

testcase waits-scan-time-limit on= long=latest
case_waits_scan_time_limit() {
	load
	gated_disk
	close_gate 1 0
	LIMIT=90 expect_errno ETIMEDOUT map "$GATED"
	clt "test ! -e /sys/block/rnbd0; test ! -e $(session_dir clt)"
	open_gate 1
}

testcase waits-killed-unmap on=latest long=debug
case_waits_killed_unmap() {
	local disk writer

	gated_session
	close_gate 1 1
	stamp clt write "/dev/$disk" "$REGION_BLOCKS" 1 1 2>/dev/null &
	writer=$!
	await_held 1

	# The process ends while the unmap is still waiting for the write.
	clt "echo force >$(disk_file unmap_device) &
		while [[ -e $(disk_file unmap_device) ]]; do sleep 0.05; done
		kill -KILL \$!; wait; test -e $(session_dir clt)"
	expect_job_fails "$writer"
	wait_until 30 clt "test ! -e /sys/block/$disk && test ! -e $(session_dir clt)"
	open_gate 1
}

# The block layer passes no flush to such a disk, and a discard has no FUA.
testcase waits-idle-flush-of-new-cache
case_waits_idle_flush_of_new_cache() {
	local disk

	load_server
	load_client check_interval=1
	load_test_module srv tests/modules/test-disk
	ram_disk plain 8
	srv 'ln -sfn /dev/plain /dev/name'
	disk=$(map /dev/name)
	expect_file clt "/sys/block/$disk/queue/write_cache" 'write through'

	unload_server
	srv 'ln -sfn /dev/testdisk /dev/name'
	load_server
	wait_until 30 clt "grep -q '^not resumed' $(disk_file last_error)"
	put clt "$(disk_file remap_device)" force
	clt "blkdiscard -f -l 4096 /dev/$disk"
	wait_until 15 reads srv /sys/module/test_disk/parameters/flushes 1
	srv 'rm /dev/name'
}

testcase waits-stuck-idle-flush on= long=latest,debug
case_waits_stuck_idle_flush() {
	local disk witness

	load_server
	load_client check_interval=1 idle_flush=N
	ram_disk backing 8 cache_size=1
	srv "modprobe dm-mod; dmsetup create stuck --table '0 16384 linear /dev/backing 0'
		modprobe loop; truncate -s 1M /mnt/image; losetup /dev/loop0 /mnt/image"
	disk=$(map /dev/mapper/stuck "path=$(path 1)")
	witness=$(map /dev/loop0)
	clt "dd if=/dev/zero of=/dev/$disk bs=4k count=1 oflag=direct status=none"
	srv 'dmsetup suspend --nolockfs stuck'
	put clt /sys/module/rnbd_client/parameters/idle_flush Y
	sleep $((3 * SLOW))
	wait_until 15 prints 1 path_stat 1 rdma 5

	# The check goes on for the other disk, and the unmap takes the flush back.
	srv 'truncate -s 2M /mnt/image; losetup --set-capacity /dev/loop0'
	wait_until 15 reads clt "/sys/block/$witness/size" 4096
	LIMIT=30 unmap "$disk"
	srv 'dmsetup resume stuck'
	fio_verify "$witness" --size=1m
}
