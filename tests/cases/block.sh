# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the block driver offers besides plain reads and writes.

COUNTERS=/sys/module/test_disk/parameters

mapped_test_disk() {
	load
	load_test_module srv tests/modules/test-disk
	disk=$(map /dev/testdisk)
}

# repeated BYTE COUNT
repeated() {
	head -c "$2" /dev/zero | tr '\0' "$1"
}

# range_operation BYTE BLKDISCARD_OPTION...: it must fill exactly its range with BYTE.
range_operation() {
	local range offset length expected

	srv 'head -c 4M /dev/zero | tr \\0 x >/mnt/pattern'
	for range in '512 512' '4096 8192' '1536 3146240'; do
		read -r offset length <<<"$range"
		srv dd if=/mnt/pattern of=/dev/testdisk bs=1M oflag=direct status=none
		clt "blkdiscard ${*:2} --offset $offset --length $length /dev/$disk"
		expected=$({
			repeated x "$offset"
			repeated "$1" "$length"
			repeated x $(((4 << 20) - offset - length))
		} | cksum)
		expect_eq "$(checksum srv /dev/testdisk count=4M)" "$expected" "the disk after '$range'"
	done
}

testcase block-discard
case_block_discard() {
	mapped_test_disk
	range_operation D
}

testcase block-secure-erase on=latest long=6.12,6.1
case_block_secure_erase() {
	ours_on clt || skip "mainline's client crashes on a secure erase"
	mapped_test_disk
	range_operation E --secure
}

testcase block-write-zeroes on=latest long=6.12,6.1
case_block_write_zeroes() {
	ours_on clt || [[ $KERNEL != 6.1 ]] || skip 'mainline 6.1 has no write-zeroes'
	mapped_test_disk
	# Without this, the block layer would write pages of zeroes.
	expect_file clt "/sys/block/$disk/queue/write_zeroes_max_bytes" '[1-9][0-9]*'
	range_operation '\0' --zeroout
}

testcase block-unsupported-operations
case_block_unsupported_operations() {
	load
	ram_disk disk0 8 discard=0
	disk=$(map /dev/disk0)
	expect_file clt "/sys/block/$disk/queue/write_cache" 'write through'
	expect_errno EOPNOTSUPP clt "blkdiscard /dev/$disk"
	expect_errno EOPNOTSUPP clt "blkdiscard --secure /dev/$disk"
}

testcase block-flush-and-fua on=latest long=6.12,6.1
case_block_flush_and_fua() {
	local write

	mapped_test_disk
	write="dd if=/dev/zero of=/dev/$disk count=1 status=none"
	expect_file clt "/sys/block/$disk/queue/write_cache" 'write back'
	expect_file clt "/sys/block/$disk/queue/fua" 1

	clt "$write bs=4k oflag=direct"
	expect_file srv $COUNTERS/flushes 0
	expect_file srv $COUNTERS/fua_writes 0
	clt "sync /dev/$disk"
	expect_file srv $COUNTERS/flushes 1
	clt "$write bs=4k oflag=direct,dsync"
	expect_file srv $COUNTERS/fua_writes 1
	clt "$write bs=64k oflag=direct,dsync"
	expect_file srv $COUNTERS/fua_writes 2
}

testcase block-io-priority
case_block_io_priority() {
	mapped_test_disk
	run_fio "$disk" --rw=write --size=4k --cmdprio_percentage=100 --cmdprio_class=2 --cmdprio=5
	expect_file srv $COUNTERS/last_ioprio $((2 << 13 | 5))
	run_fio "$disk" --rw=read --size=4k --cmdprio_percentage=100 --cmdprio_class=1 --cmdprio=3
	expect_file srv $COUNTERS/last_ioprio $((1 << 13 | 3))
}

testcase block-partitions
case_block_partitions() {
	load
	ram_disk disk0 16
	disk=$(map /dev/disk0)
	clt "printf '%s\n' 'label: gpt' start=2048,size=4096 start=8192,size=4096 | sfdisk -q /dev/$disk"
	fio_verify "${disk}p2"
	expect_eq "$(checksum clt "/dev/${disk}p2")" "$(checksum srv /dev/disk0 skip=4M count=2M)"

	# A new mapping finds them, and the server can export just one.
	unmap "$disk"
	disk=$(map /dev/disk0 access_mode=ro)
	expect_file clt "/sys/block/$disk/${disk}p2/start" 8192
	unmap "$disk"
	srv partx --update /dev/disk0
	disk=$(map /dev/disk0p2)
	expect_file clt "/sys/block/$disk/size" 4096
	expect_same_data "$disk" /dev/disk0p2
	expect_match "$(srv readlink /sys/class/rnbd-server/ctl/devices/disk0p2/block_dev)" '/disk0$'
}

# map_as SESSION MODE
map_as() {
	map /dev/disk0 "sessname=$1" "path=$(path 1)" "access_mode=$2"
}

testcase block-access-modes
case_block_access_modes() {
	local reader writer migrant

	load sess_queue_depth=32
	ram_disk disk0 8
	reader=$(map_as reader ro)
	expect_file clt "/sys/block/$reader/ro" 1
	expect_errno EPERM clt "dd if=/dev/zero of=/dev/$reader bs=4k count=1 oflag=direct"

	writer=$(map_as writer rw)
	expect_errno EPERM map_as second rw
	migrant=$(map_as migrant migration)
	expect_errno EPERM map_as third migration
	fio_verify "$writer" --size=256k
	fio_verify "$migrant" --size=256k --offset=1m
	expect_same_data "$reader" /dev/disk0 count=2M

	unmap "$writer"
	expect_errno EPERM map_as second rw
	unmap "$migrant"
	map_as second rw
}

testcase block-read-only-device
case_block_read_only_device() {
	load
	srv 'modprobe loop; head -c 1M /dev/urandom >/mnt/image; losetup -r /dev/loop0 /mnt/image'
	expect_errno EACCES map /dev/loop0
	disk=$(map /dev/loop0 access_mode=ro)
	expect_same_data "$disk" /dev/loop0
}

testcase block-resize-from-zero on= long=latest,6.12,6.1
case_block_resize_from_zero() {
	local resize

	load
	srv 'modprobe loop; : >/mnt/image; losetup /dev/loop0 /mnt/image'
	disk=$(map /dev/loop0)
	resize=/sys/block/$disk/rnbd/resize
	expect_file clt "/sys/block/$disk/size" 0

	srv 'truncate -s 4M /mnt/image; losetup --set-capacity /dev/loop0'
	put clt "$resize" 0x2000
	expect_file clt "/sys/block/$disk/size" 8192
	fio_verify "$disk" --offset=3m --size=1m
	expect_same_data "$disk" /dev/loop0

	put clt "$resize" 4096
	expect_errno EINVAL put clt "$resize" big
	expect_errno ERANGE put clt "$resize" 99999999999999999999
	expect_file clt "/sys/block/$disk/size" 4096
}

testcase block-remap
case_block_remap() {
	local control hold=''

	load
	ram_disk disk0 8
	srv ln -sf disk0 /dev/alias
	! ours_on clt || hold=hold_time=0
	disk=$(map /dev/alias "path=$(path 1)" $hold)
	control=/sys/block/$disk/rnbd
	expect_errno EALREADY put clt "$control/remap_device" 1

	put clt "$(path_dir clt 1)/disconnect" 1
	wait_until 10 reads clt "$control/state" closed
	expect_errno EIO clt "dd if=/dev/$disk of=/dev/null bs=4k count=1 iflag=direct"
	expect_errno ECONNABORTED put clt "$control/remap_device" 1
	expect_errno ENOENT put clt "$control/resize" 8

	# With its name gone from the server, the disk cannot reopen by itself.
	wait_until 30 srv test ! -e /sys/class/rnbd-server/ctl/devices/disk0
	srv rm /dev/alias
	put clt "$(path_dir clt 1)/reconnect" 1
	wait_until 10 remap_finds_nothing "$control"
	expect_file clt "$control/state" closed

	srv ln -s disk0 /dev/alias
	put clt "$control/remap_device" 1
	expect_file clt "$control/state" open
	fio_verify "$disk" --size=256k
}

remap_finds_nothing() {
	[[ $(put clt "$1/remap_device" 1 2>&1) == *"${ERRNO_TEXT[ENOENT]}" ]]
}

testcase block-force-close on=latest long=6.12,6.1
case_block_force_close() {
	local exported=/sys/class/rnbd-server/ctl/devices other reader

	load
	ram_disk disk0 8
	ram_disk disk1 8
	disk=$(map /dev/disk0)
	LIMIT=170 run_fio "$disk" --rw=randread --iodepth=16 --time_based --runtime=150 &>"$SCRATCH/fio" &
	reader=$!
	wait_until 90 disk_was_used "$disk" "$(get clt "/sys/block/$disk/stat")"
	put srv $exported/disk0/sessions/lab/force_close 1
	! wait $reader || fail "IO went on after the close"
	expect_match "$(<"$SCRATCH/fio")" "${ERRNO_TEXT[EIO]}"
	wait_until 10 srv test ! -e $exported/disk0

	other=$(map /dev/disk1)
	fio_verify "$other" --size=256k
	if ours_on srv; then
		# The new disk has not been given the closed one's id.
		expect_errno EIO clt "dd if=/dev/$disk of=/dev/null bs=4k count=1 iflag=direct"
		unmap "$disk"
		fio_verify "$other" --size=256k
	fi
}

testcase block-many-disks
case_block_many_disks() {
	local last=39

	load
	srv modprobe brd rd_nr=$((last + 1)) rd_size=1024 max_part=0
	map /dev/ram0
	clt "for n in {1..$last}; do echo sessname=lab device_path=/dev/ram\$n >$MAP_DEVICE; done
		for n in {0..$last}; do echo disk \$n >/dev/rnbd\$n; done"
	expect_eq "$(srv "for n in {0..$last}; do read -r line </dev/ram\$n; echo \$line; done")" \
		"$(seq -f 'disk %g' 0 $last)"

	# More disks than there are permits for reopening them all at once.
	put clt "$(path_dir clt 2)/remove_path" 1
	put clt "$(path_dir clt 1)/reconnect" 1
	wait_until 30 prints open clt 'sort -u /sys/block/rnbd*/rnbd/state'
	fio_verify rnbd$last --size=256k

	# The lowest free number is used again.
	unmap rnbd7
	wait_until 10 clt test ! -e /sys/block/rnbd7
	expect_eq "$(map /dev/ram7)" rnbd7
}
