# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What was acknowledged is on the disk that it was meant for, and nothing else is.

. "$LAB/faults.sh"

# null_blk forgets its write cache, and only that, when it is switched off.
testcase durable-flush on=latest long=6.12,6.1
case_durable_flush() {
	local disk

	load_server
	load_client check_interval=0
	ram_disk disk0 64 cache_size=16
	disk=$(map /dev/disk0)
	stamp clt fsync "/dev/$disk" 0 33 1

	# An empty flush covers writes that came over a path that is now gone.
	path_control clt 2 disconnect
	stamp clt write "/dev/$disk" 100 33 1
	path_control clt 2 reconnect
	path_control clt 1 disconnect
	clt "sync /dev/$disk"

	stamp clt fua "/dev/$disk" 200 1 1
	stamp clt fua "/dev/$disk" 201 32 1
	stamp clt write "/dev/$disk" 300 1 1
	unload_server
	srv 'cd /sys/kernel/config/nullb/disk0; echo 0 >power; echo 1 >power'
	stamp srv check /dev/disk0 0 33 1
	stamp srv check /dev/disk0 100 33 1
	stamp srv check /dev/disk0 200 33 1
	stamp srv check /dev/disk0 300 1 0
}

# expect_range_cleared FIRST COUNT COMMAND: in blocks of 4 KiB.
expect_range_cleared() {
	local first=$1 end=$(($1 + $2)) beyond=$(($1 + (1 << 20))) block inside

	# The blocks at both ends, and those where a count of 32 bits would stop.
	inside="$first $((first + $2 % (1 << 20))) $((beyond - 1)) $beyond $((end - 1))"
	srv "for block in $((first - 1)) $inside $end; do $STAMP write /dev/loop0 \$block 1 1; done"
	clt "$3 -o $((first * 4096)) -l $(($2 * 4096)) /dev/$disk"
	srv "for block in $inside; do $STAMP check /dev/loop0 \$block 1 0; done
		for block in $((first - 1)) $end; do $STAMP check /dev/loop0 \$block 1 1; done"
}

testcase durable-huge-ranges on=latest long=6.12,6.1
case_durable_huge_ranges() {
	local disk

	build_stamp
	load
	srv 'modprobe loop; truncate -s 20G /run/sparse; losetup /dev/loop0 /run/sparse'
	disk=$(map /dev/loop0)
	expect_range_cleared 3 $(((1 << 20) + 5)) 'blkdiscard -f'
	# On a block device this is write-zeroes, with no falling back to writes.
	expect_range_cleared $(((2 << 20) + 7)) $(((2 << 20) + 9)) 'fallocate --punch-hole'
	srv rm /run/sparse
}

# A disk of 4 GiB and 2 MiB whose first and last MiB are the test disk's first
# two. All in between leads to the four after those.
testcase durable-huge-erase
case_durable_huge_erase() {
	local disk mib=2048

	load
	load_test_module srv tests/modules/test-disk
	{
		echo 0 $mib linear /dev/testdisk 0
		seq -f "%.0f $((4 * mib)) linear /dev/testdisk $((2 * mib))" $mib $((4 * mib)) $((4096 * mib))
		echo $((4097 * mib)) $mib linear /dev/testdisk $mib
	} >"$SHARE/table"
	srv "modprobe dm-mod; dmsetup create huge $SHARE/table"
	disk=$(map /dev/mapper/huge)
	clt "blkdiscard -f --secure -o $(((1 << 20) - 512)) -l $(((4 << 30) + 1536)) /dev/$disk"
	expect_eq "$(checksum srv /dev/testdisk count=2M)" "$({
		head -c $(((1 << 20) - 512)) /dev/zero
		printf 'E%.0s' {1..1536}
		head -c $(((1 << 20) - 1024)) /dev/zero
	} | cksum)" 'the checksum of the two ends'
}

# The disks are files of the host, and so outlive the server.
export_files() {
	srv "modprobe loop
		for name in flushed unflushed; do
			echo name=\$name id=\$name allow=any device=\$(losetup -f --show $SHARE/\$name) \
				>/sys/class/rnbd-server/ctl/add_export
		done"
}

testcase durable-power-loss limit=400
case_durable_power_loss() {
	local disk flushed syncer reader

	truncate -s 1M "$SHARE"/{flushed,unflushed}
	load_server
	load_client check_interval=0 last_path_ms=1000
	export_files
	disk=$(map unflushed)
	flushed=$(map flushed)
	stamp clt write "/dev/$disk" 0 1 1
	stamp clt fsync "/dev/$flushed" 0 1 1

	power_off srv
	LIMIT=300 clt "sync /dev/$disk" &
	syncer=$!
	LIMIT=300 stamp clt check "/dev/$flushed" 0 1 1 &
	reader=$!
	put clt "$(disk_file hold_time)" -1
	put clt "/sys/block/$flushed/rnbd/hold_time" -1
	power_on srv
	load_server
	export_files

	wait $reader
	expect_job_fails $syncer
	expect_match "$(get clt "$(disk_file last_error)")" '^not resumed: .*(cache|writes)'
	expect_failure 'Stale file handle' put clt "$(disk_file remap_device)" 1
	put clt "$(disk_file remap_device)" force
	stamp clt fsync "/dev/$disk" 0 1 2
}

# refuse_replacement SERVER_FLAVOUR DEVICE REASON: the name that $disk was mapped
# by leads to DEVICE after a restart. A held write must not reach it.
refuse_replacement() {
	local writer

	disk=$(map /dev/name)
	unload_server
	await_disk "$disk" closed
	stamp clt write "/dev/$disk" 0 1 1 &
	writer=$!
	srv "ln -sfn $2 /dev/name"
	mark_log clt
	load_server "$1"

	expect_job_fails $writer
	expect_match "$(get clt "$(disk_file last_error)")" "^not resumed: .*($3)"
	expect_logged clt "$3"
	expect_failure 'Wrong medium type' put clt "$(disk_file remap_device)" 1
	stamp srv check "$2" 0 1 0
	unmap "$disk"
	srv 'ln -sfn /dev/disk0 /dev/name'
}

replaced_disk() {
	local disk

	load_server "$1"
	load_client
	ram_disk disk0 8
	ram_disk twin 8
	ram_disk small 4
	ram_disk coarse 8 blocksize=4096
	srv 'ln -sfn /dev/disk0 /dev/name'
	refuse_replacement "$1" /dev/coarse 'block size|another disk'
	refuse_replacement "$1" /dev/small 'shrunk|smaller|another disk'
	# A mainline server does not tell one disk from its twin.
	! ours_on srv || refuse_replacement "$1" /dev/twin 'another disk'
	srv 'rm /dev/name'
}

testcase durable-replaced-disk run='replaced_disk ours'
testcase durable-replaced-disk-mainline-server on= long=latest run='replaced_disk mainline'

testcase durable-closed-id
case_durable_closed_id() {
	local flavour old new

	load_server
	ram_disk old 8
	ram_disk new 8
	for flavour in "$(default_flavour)" mainline; do
		load_client "$flavour"
		old=$(map /dev/old)
		put srv /sys/class/rnbd-server/ctl/devices/old/sessions/lab/force_close 1
		new=$(map /dev/new)
		expect_errno EIO stamp clt write "/dev/$old" 0 1 1
		stamp clt check "/dev/$new" 0 1 0
		stamp srv check /dev/old 0 1 0
		unload_client
		wait_until 30 srv "test ! -e $(session_dir srv)"
	done
}

TEST_DISK=/sys/module/test_disk/parameters

# idle_flush_error CLIENT SERVER: the device reports lost writes to one flush only.
idle_flush_error() {
	local disk

	[[ $* != *1.0.0* ]] || needs_release
	load_server "$2"
	load_client "$1" check_interval=1
	load_test_module srv tests/modules/test-disk failing_flushes=1
	disk=$(map /dev/testdisk)
	stamp clt write "/dev/$disk" 0 1 1
	wait_until 15 reads srv $TEST_DISK/failing_flushes 0
	sleep 3
	expect_errno EIO clt "sync /dev/$disk"
	clt "sync /dev/$disk"
}

testcase durable-idle-flush-error run='idle_flush_error ours ours'
testcase durable-idle-flush-error-release-client on= long=6.12 run='idle_flush_error 1.0.0 ours'
testcase durable-idle-flush-error-release-server on= long=6.12 run='idle_flush_error ours 1.0.0'

testcase durable-flush-error-reaches-all on=latest long=debug
case_durable_flush_error_reaches_all() {
	local a b reader syncer

	mkdir "$SHARE/state"
	load_server "state_dir=$SHARE/state"
	load_client idle_flush=N
	load_test_module srv tests/modules/test-disk
	a=$(map /dev/testdisk sessname=a)
	b=$(map /dev/testdisk sessname=b access_mode=migration)
	reader=$(map /dev/testdisk sessname=c access_mode=ro)
	put srv $TEST_DISK/failing_flushes 1
	clt "sync /dev/$reader"
	expect_errno EIO clt "sync /dev/$b"
	clt "sync /dev/$b"
	restart_server "state_dir=$SHARE/state"
	await_paths connected
	expect_errno EIO clt "sync /dev/$a"
	clt "sync /dev/$a"
	unmap "$b"

	# The answer is lost, and the flush that is sent again succeeds on the device.
	put clt /sys/module/rnbd_client/parameters/check_interval 0
	put clt "$(path_dir clt 2 a)/disconnect" 1
	put srv $TEST_DISK/failing_flushes 1
	cut_link 1 to-clt
	clt "sync /dev/$a" &
	syncer=$!
	wait_until 15 reads srv $TEST_DISK/failing_flushes 0
	put clt "$(path_dir clt 2 a)/reconnect" 1
	expect_job_fails $syncer
	clt "sync /dev/$a"
}

# cache_appears CLIENT_FLAVOUR: a volume moves to a disk with a cache, unknown to the client.
cache_appears() {
	local disk quiet=()

	[[ $1 != ours ]] || quiet=(check_interval=0)
	load_server
	load_client "$1" "${quiet[@]}"
	load_test_module srv tests/modules/test-disk
	put srv /sys/block/testdisk/queue/write_cache 'write through'
	disk=$(map /dev/testdisk)
	put srv /sys/block/testdisk/queue/write_cache 'write back'
	clt "fallocate --punch-hole -o 0 -l 4096 /dev/$disk"
	expect_file srv $TEST_DISK/flushes 1

	ram_disk plain 8
	ram_disk cached 8 cache_size=4
	srv "modprobe dm-mod; dmsetup create volume --table '0 16384 linear /dev/plain 0'"
	disk=$(map /dev/mapper/volume)
	expect_file clt "/sys/block/$disk/queue/write_cache" 'write through'
	srv "dmsetup load volume --table '0 16384 linear /dev/cached 0'; dmsetup resume volume"
	stamp clt fsync "/dev/$disk" 0 4 1
	if [[ $1 == ours ]]; then
		put clt /sys/module/rnbd_client/parameters/check_interval 1
		wait_until 15 reads clt "/sys/block/$disk/queue/write_cache" 'write back'
		sleep 2
	fi
	stamp clt fsync "/dev/$disk" 4 4 1
	unload_server
	srv 'dmsetup remove volume; cd /sys/kernel/config/nullb/cached; echo 0 >power; echo 1 >power'
	stamp srv check /dev/cached 0 8 1
}

testcase durable-cache-appears on=latest long=6.12,6.1 run='cache_appears ours'
testcase durable-cache-appears-mainline-client run='cache_appears mainline'
