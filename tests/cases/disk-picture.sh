# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The client knows which disk it has, and learns what happens to it on the server.

. "$LAB/faults.sh"
. "$LAB/two-hosts.sh"
. "$LAB/rtrsctl.sh"

TEST_DISK=/sys/module/test_disk/parameters

wwid_of() {
	get clt "/sys/block/$1/wwid"
}

testcase picture-id-does-not-overrule-hardware on= long=latest
case_picture_id_does_not_overrule_hardware() {
	local disk held parameter

	build_stamp
	load_client
	load_test_module srv tests/modules/test-disk hardware_id=1
	# A server that stores its claims refuses by itself; otherwise the client does.
	for parameter in "state_dir=$(state_dir)" state_dir=; do
		load_server "$parameter" require_exports=Y
		export_ctl add 'name=vm device=/dev/testdisk allow=any id=serial'
		disk=$(map_on a)
		# This is the name that release 1.0.0 makes of that id.
		expect_eq "$(wwid_of "$disk")" "rnbd.$(printf '\3serial' | sha256sum | head -c 32)"
		unload_server
		hold_write "$disk" 0 1
		put srv $TEST_DISK/hardware_id $((RANDOM + 2))
		load_server "$parameter" require_exports=Y
		export_ctl add 'name=vm device=/dev/testdisk allow=any id=serial'
		expect_job_fails "$held"
		await_stopped "$disk" '^not resumed: the name now leads to another disk'
		stamp srv check /dev/testdisk 0 1 0
		remap "$disk" force
		stamp clt check "/dev/$disk" 0 1 0
		unmap "$disk"
		unload_server
	done
}

# make_dm NUMBER UUID
make_dm() {
	srv "modprobe dm-mod; dmsetup remove_all
		dmsetup create volume -u LVM-$2 --major \$(awk '/device-mapper/ { print \$1 }' /proc/devices) \
			--minor $1 --table '0 8192 linear /dev/disk0 0'
		ln -sfn mapper/volume /dev/name"
}

# make_md NUMBER UUID
make_md() {
	truncate -s 4M "$SHARE/$2"
	"$ROOT/tests/tools/md-superblock.py" "$SHARE/$2" "$2"
	srv "modprobe -a loop raid1; guest remove_stacked_disks
		echo md$1 >/sys/module/md_mod/parameters/new_array; cd /sys/block/md$1/md
		echo 1.1 >metadata_version; stat -c %Hr:%Lr \$(losetup -f --show $SHARE/$2) >new_dev
		echo active >array_state; ln -sfn md$1 /dev/name"
}

# volume_is_recognised dm|md
volume_is_recognised() {
	local disk name uuid=0123456789abcdef0123456789abcde

	build_stamp
	ram_disk disk0 8
	"make_$1" 1 ${uuid}0
	serve /dev/name
	load_client
	disk=$(map_on a)
	name=$(wwid_of "$disk")
	expect_match "$name" '^rnbd\.[0-9a-f]{32}$'
	stamp clt fsync "/dev/$disk" 0 1 1

	unload_server
	"make_$1" 2 ${uuid}0
	serve /dev/name
	stamp clt check "/dev/$disk" 0 1 1
	expect_eq "$(wwid_of "$disk")" "$name"

	unload_server
	"make_$1" 3 ${uuid}1
	serve /dev/name
	await_stopped "$disk" 'another disk'
	srv rm /dev/name
}

testcase picture-dm-uuid on=latest long=6.12,6.1 run='volume_is_recognised dm'
testcase picture-md-uuid on= long=latest run='volume_is_recognised md'

testcase picture-shared-id
case_picture_shared_id() {
	local one two

	use_rtrsctl
	load
	ram_disk disk0 8
	ram_disk disk1 8
	printf '[export %s]\ndevice = /dev/%s\nallow = any\nid = %s\n' \
		one disk0 same two disk1 same alias disk0 same >"$SHARE/conf"
	expect_exit 0 "conf:5: exports one and two give the id same to different devices" \
		srv rtrsctl apply --config "$SHARE/conf"
	expect_match "$(srv rtrsctl doctor)" 'warning +exports .* give the id same'
	one=$(map one)
	two=$(map two)
	expect_eq "$(wwid_of "$one")$(wwid_of "$two")" '' 'the stable names'

	# Two names of one device may share its id.
	srv rtrsctl export change two --id other
	unmap "$one"
	expect_match "$(wwid_of "$(map one)")" '^rnbd\.'
	expect_exit 0 'warning: .* give the id other' srv rtrsctl export change alias --id other
}

# null_power NAME 0|1
null_power() {
	put srv "/sys/kernel/config/nullb/$1/power" "$2"
}

testcase picture-device-pulled long=debug,6.12,6.1
case_picture_device_pulled() {
	local disk held

	use_rtrsctl
	hosts_and_ram_disk
	srv ln -sfn disk0 /dev/name
	export_ctl change 'name=vm device=/dev/name id=serial'
	disk=$(map_on a)
	null_power disk0 0
	wait_until 15 disk_says "$disk" last_error "the export's device is missing"
	expect_file clt "$(disk_file state)" closed
	expect_eq "$(clt rtrsctl metrics | metric disk_up disk)" "$disk 0"
	expect_exit 5 'is missing' clt rtrsctl remap "$disk"
	expect_exit 1 'is stopped: .*missing' clt rtrsctl doctor
	hold_write "$disk" 0 1

	ram_disk disk1 8 cache_size=4
	srv ln -sfn disk1 /dev/name
	wait "$held"
	stamp srv check /dev/disk1 0 1 1
	expect_exit 0 'nothing was done' clt rtrsctl remap "$disk"

	# This time it goes under IO, and takes an acknowledged write with it.
	wait_until 10 reads clt "/sys/block/$disk/queue/write_cache" 'write back'
	put clt /sys/module/rnbd_client/parameters/check_interval 0
	stamp clt write "/dev/$disk" 1 1 1
	null_power disk1 0
	hold_write "$disk" 2 1
	null_power disk1 1
	expect_job_fails "$held"
	await_stopped "$disk" 'detached with acknowledged writes'
	clt rtrsctl remap --force "$disk"
	expect_working "$disk"
	srv rm /dev/name
}

testcase picture-device-returns-without-hold
case_picture_device_returns_without_hold() {
	local disk

	hosts_and_ram_disk
	export_ctl change 'name=vm id=serial'
	disk=$(map_on a hold_time=0)
	null_power disk0 0
	await_stopped "$disk" 'the server has closed the device|is missing'
	wait_until 15 disk_says "$disk" last_error 'is missing'
	null_power disk0 1
	await_disk "$disk" open
	expect_working "$disk"
}

# remap must not take a disk for open because nobody has looked.
testcase picture-remap-looks-first
case_picture_remap_looks_first() {
	local disk

	hosts_and_ram_disk
	put clt /sys/module/rnbd_client/parameters/check_interval 0
	disk=$(map_on a)
	null_power disk0 0
	null_power disk0 1
	expect_failure 'Wrong medium type' remap "$disk" 1
	remap "$disk" force
	expect_working "$disk"
}

events_are() {
	[[ $(jq -r 'select(.disk) | .event' "$SHARE/events" | xargs) == "$*" ]]
}

testcase picture-idle-client
case_picture_idle_client() {
	local disk events

	use_rtrsctl
	hosts_and_ram_disk
	disk=$(map_on a)
	clt "rtrsctl events --json --count 4 >$SHARE/events" &
	events=$!
	wait_until 10 test -e "$SHARE/events"
	sleep 1

	srv blockdev --setro /dev/disk0
	wait_until 15 reads clt "/sys/block/$disk/ro" 1
	expect_match "$(clt rtrsctl status)" 'rw, now read-only'
	expect_eq "$(clt rtrsctl metrics | metric disk_read_only disk)" "$disk 1"
	expect_exit 1 'has become read-only' clt rtrsctl doctor
	srv blockdev --setrw /dev/disk0
	wait_until 15 reads clt "/sys/block/$disk/ro" 0
	expect_working "$disk"

	export_ctl remove vm
	await_stopped "$disk" 'no such export'
	expect_eq "$(clt rtrsctl status --json | jq -c '.sessions[0].disks[0] | [.state, .io_state]')" \
		'["closed","failing"]'
	expect_eq "$(clt rtrsctl metrics | metric disk_up disk)" "$disk 0"
	expect_exit 1 "no such export.*'rtrsctl remap $disk'" clt rtrsctl doctor
	export_ctl add 'name=vm device=/dev/disk0 allow=any'
	clt rtrsctl remap "$disk"
	expect_working "$disk"
	wait $events
	events_are disk_read_only disk_writable disk_offline disk_online || fail "events: $(<"$SHARE/events")"
	expect_match "$(jq -r 'select(.event == "disk_offline") | .reason' "$SHARE/events")" 'no such export'
}

# topology SIDE NAME
topology() {
	on "$1" "cd /sys/block/$2; cat alignment_offset queue/{minimum_io_size,optimal_io_size,rotational}" | xargs
}

# load_table TABLE: swap that of the server's volume.
load_table() {
	srv "dmsetup load volume --table '$1'; dmsetup resume volume"
}

testcase picture-topology on=latest long=6.12,6.1
case_picture_topology() {
	local disk

	load_server
	load_client check_interval=1
	ram_disk disk0 16
	srv "modprobe dm-mod
		dmsetup create volume --table '0 12288 striped 3 512 /dev/disk0 0 /dev/disk0 4096 /dev/disk0 8192'"
	disk=$(map /dev/mapper/volume)
	expect_eq "$(topology clt "$disk")" '0 262144 786432 0'
	start_load "$disk"
	stop_load "$disk"
	load_table '0 12288 striped 2 128 /dev/disk0 0 /dev/disk0 8192'
	wait_until 15 prints '0 65536 131072 0' topology clt "$disk"
	expect_working "$disk"
}

testcase picture-old-disk
case_picture_old_disk() {
	local disk

	load
	load_test_module srv tests/modules/test-disk misaligned=Y
	disk=$(map /dev/testdisk)
	expect_match "$(topology clt "$disk")" '^3584 4096 [0-9]+ 1$'
}

testcase picture-zoned on=latest long=6.12,6.1
case_picture_zoned() {
	use_rtrsctl
	load
	null_disk zoned 64 zoned=1 zone_size=8 memory_backed=1
	expect_exit 5 'is zoned; ask for access ro' clt rtrsctl map /dev/zoned 10.0.1.1
	expect_errno EOPNOTSUPP map /dev/zoned access_mode=migration
	expect_same_data "$(map /dev/zoned access_mode=ro)" /dev/zoned count=1M
}
