# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the client's periodic check does: following the size, and flushing when idle.

# set_loop_size MIB
set_loop_size() {
	srv "truncate -s $1M /mnt/image; losetup --set-capacity /dev/loop0"
}

# await_size DISK MIB
await_size() {
	wait_until 15 reads clt "/sys/block/$1/size" $(($2 * 2048))
}

testcase resize-follows-device on=latest long=6.12,6.1
case_resize_follows_device() {
	local disk witness

	load_server
	load_client check_interval=0
	srv 'modprobe loop; truncate -s 2M /mnt/image /mnt/witness
		losetup /dev/loop0 /mnt/image; losetup /dev/loop1 /mnt/witness'
	disk=$(map /dev/loop0)
	witness=$(map /dev/loop1)
	set_loop_size 8
	expect_file clt "/sys/block/$disk/size" 4096
	put clt /sys/module/rnbd_client/parameters/check_interval 1
	await_size "$disk" 8
	fio_verify "$disk" --offset=7m --size=1m
	expect_same_data "$disk" /dev/loop0

	set_loop_size 6
	await_size "$disk" 6

	# The check that sees the witness grow leaves alone a size that the operator has set.
	put clt "/sys/block/$disk/rnbd/resize" 10240
	srv 'truncate -s 3M /mnt/witness; losetup --set-capacity /dev/loop1'
	await_size "$witness" 3
	expect_file clt "/sys/block/$disk/size" 10240

	# A disk that has shrunk in an outage resumes only once the operator has accepted that.
	unload_server
	set_loop_size 4
	load_server
	wait_until 30 reads clt "/sys/block/$disk/rnbd/last_error" "not resumed: the server's disk has shrunk"
	put clt "/sys/block/$disk/rnbd/remap_device" force
	expect_file clt "/sys/block/$disk/size" 8192
}

# One request asks about 16 disks, so the last of these is in a fifth one.
testcase resize-many-disks on= long=latest
case_resize_many_disks() {
	local disk

	load_server
	load_client check_interval=1
	srv 'modprobe brd rd_nr=64 rd_size=64 max_part=0
		modprobe loop; truncate -s 1M /mnt/image; losetup /dev/loop0 /mnt/image'
	map /dev/ram0
	clt "for n in {1..63}; do echo sessname=lab device_path=/dev/ram\$n >$MAP_DEVICE; done"
	disk=$(map /dev/loop0)
	set_loop_size 2
	await_size "$disk" 2
	expect_eq "$(clt "cat /sys/block/rnbd{0..63}/size" | sort -u)" 128 "the other disks' size"
}

testcase resize-check-flushes-idle-disk on= long=latest,6.12,6.1
case_resize_check_flushes_idle_disk() {
	local disk flushes=/sys/module/test_disk/parameters/flushes

	load_server
	load_client check_interval=1 idle_flush=N
	load_test_module srv tests/modules/test-disk
	disk=$(map /dev/testdisk)
	clt "dd if=/dev/zero of=/dev/$disk bs=4k count=1 oflag=direct status=none; sleep 3"
	expect_file srv $flushes 0

	put clt /sys/module/rnbd_client/parameters/idle_flush Y
	wait_until 15 reads srv $flushes 1
	sleep 3
	expect_file srv $flushes 1
}
