# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The block driver's files that mainline has too, in mainline's formats.

EXPORTED=/sys/class/rnbd-server/ctl/devices

testcase sysfs-disk-files on=latest long=6.12,6.1
case_sysfs_disk_files() {
	local disk dir

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 access_mode=migration)
	dir=/sys/block/$disk/rnbd
	expect_eq "$disk" rnbd0
	expect_eq "$(clt "realpath '${MAP_DEVICE%/*}/devices/!dev!disk0@lab'")" /sys/devices/virtual/block/rnbd0
	expect_eq "$(clt "cd $dir; stat -c %a state session mapping_path access_mode nr_poll_queues \
		unmap_device resize remap_device $MAP_DEVICE" | xargs)" '444 444 444 444 444 644 644 644 644'
	expect_file clt "$dir/state" open
	expect_file clt "$dir/session" lab
	expect_file clt "$dir/mapping_path" /dev/disk0
	expect_file clt "$dir/access_mode" migration
	expect_file clt "$dir/nr_poll_queues" 0
	expect_file clt "$dir/unmap_device" 'Usage: echo <normal\|force> > unmap_device'
	expect_file clt "$dir/resize" 'Usage: echo <new size in sectors> > resize'
	expect_file clt "$dir/remap_device" 'Usage: echo <1> > remap_device'
	expect_errno EINVAL put clt "$dir/remap_device" 0

	dir=$EXPORTED/disk0/sessions/lab
	expect_eq "$(srv realpath $EXPORTED/disk0/block_dev)" "$(srv realpath /sys/block/disk0)"
	expect_eq "$(srv "cd $dir; stat -c %a read_only access_mode mapping_path force_close" | xargs)" \
		'444 444 444 644'
	expect_file srv "$dir/read_only" 0
	expect_file srv "$dir/access_mode" migration
	expect_file srv "$dir/mapping_path" /dev/disk0
	expect_file srv "$dir/force_close" 'Usage: echo 1 > force_close'
	expect_errno EINVAL put srv "$dir/force_close" 0

	unmap "$disk"
	wait_until 10 srv test ! -e $EXPORTED/disk0
	map /dev/disk0 access_mode=ro
	expect_file srv "$dir/read_only" 1
	expect_file srv "$dir/access_mode" ro
}

testcase sysfs-queue-limits on=latest long=6.12,6.1
case_sysfs_queue_limits() {
	local disk queue largest=124

	load
	ram_disk disk0 8
	ram_disk disk1 8
	map /dev/disk0
	disk=$(map /dev/disk1)
	queue=/sys/block/$disk/queue
	! ours_on clt || largest=1024
	expect_file clt "$queue/max_hw_sectors_kb" $largest
	expect_file clt "$queue/virt_boundary_mask" 4095
	expect_file clt "$queue/max_discard_segments" 1
	expect_file clt "$queue/rotational" 0
	expect_file clt "$queue/logical_block_size" 512
	expect_file clt "/sys/block/$disk/size" 16384
	expect_file clt "/sys/block/$disk/range" 64
	expect_file clt "/sys/block/$disk/dev" "$(clt "sed -n 's/ rnbd$//p' /proc/devices" | xargs):64"
	expect_eq "$(clt ls "/sys/block/$disk/mq" | xargs)" '0 1'
	expect_match "$(clt sfdisk --show-geometry "/dev/$disk")" '256 cylinders, 4 heads, 16 sectors'
}

# refused ERRNO OPTIONS
refused() {
	expect_errno "$1" put clt "$MAP_DEVICE" "$2"
}

testcase sysfs-map-errors
case_sysfs_map_errors() {
	local route good long option

	load sess_queue_depth=32
	ram_disk disk0 8
	route=path=$(path 1)
	good="sessname=lab $route device_path=/dev/disk0"
	printf -v long 'x%.0s' {1..256}
	expect_match "$(get clt "$MAP_DEVICE")" '^Usage: echo "\[dest_port=server port number\] sessname='

	refused EINVAL "$route device_path=/dev/disk0"
	refused EINVAL "sessname=lab $route"
	for option in colour=red sessname= sessname=a/b sessname=a.b "sessname=$long" "device_path=$long" \
		access_mode=wo dest_port=65536 dest_port=x nr_poll_queues=-2 nr_poll_queues=3 \
		path=ip:10.0.1 device_path=/dev/../dev/disk0; do
		refused EINVAL "$good $option"
	done
	refused EPROTONOSUPPORT "$good path=$(address srv 2)"
	refused ENXIO 'sessname=lab device_path=/dev/disk0'
	refused EEXIST "$good $route"
	refused ENOENT "$good device_path=/dev/absent"
	refused ENOTBLK "$good device_path=/dev/null"
	expect_failure 'write error' put clt "$MAP_DEVICE" "dest_port=4321 $good"
	wait_until 10 clt test ! -e "$(session_dir clt)"
	wait_until 30 srv test ! -e "$(session_dir srv)"
	expect_eq "$(clt ls "${MAP_DEVICE%/*}/devices")" ''

	put clt "$MAP_DEVICE" "  sessname=other   $good "
	expect_file clt /sys/block/rnbd0/rnbd/session lab
	refused EEXIST "$good"
	refused EINVAL "$good device_path=/dev/disk1 nr_poll_queues=1"
}

testcase sysfs-unmap on=latest long=6.12,6.1
case_sysfs_unmap() {
	local disk holder

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	expect_errno EINVAL unmap "$disk" gently
	clt "exec </dev/$disk; : >$SHARE/open; until [[ -e $SHARE/gone ]]; do sleep 0.1; done
		[[ \$(dd bs=4k count=1 status=none | wc -c) == 0 ]]" &
	holder=$!
	wait_until 10 test -e "$SHARE/open"
	expect_errno EBUSY unmap "$disk"
	expect_file clt "/sys/block/$disk/rnbd/state" open

	unmap "$disk" force
	clt test ! -e "/sys/block/$disk"
	wait_until 10 srv test ! -e $EXPORTED/disk0
	touch "$SHARE/gone"
	wait $holder
	# The session ends with the last user of its last disk.
	wait_until 10 clt test ! -e "$(session_dir clt)"
	wait_until 30 srv test ! -e "$(session_dir srv)"
}

# The actions of the uevents so far from the device path that ends in $1.
actions_of() {
	sed -n "s|^\([a-z]*\)@.*/$1\$|\1|p" "$SCRATCH/uevents" | grep -v "${2:-^$}" | xargs
}

listener_is_up() {
	put clt /sys/class/mem/null/uevent change
	[[ $(actions_of mem/null) ]]
}

session_has_ended() {
	[[ $(actions_of rtrs-client/lab change) == 'add remove' ]]
}

testcase sysfs-uevents
case_sysfs_uevents() {
	local disk

	load
	ram_disk disk0 8
	clt "busybox uevent /bin/bash -c 'echo \$ACTION@\$DEVPATH'" >"$SCRATCH/uevents" &
	wait_until 10 listener_is_up
	disk=$(map /dev/disk0 "path=$(path 1)")
	put clt "$(path_dir clt 1)/disconnect" 1
	wait_until 10 reads clt "/sys/block/$disk/rnbd/state" closed
	put clt "$(path_dir clt 1)/reconnect" 1
	wait_until 10 reads clt "/sys/block/$disk/rnbd/state" open
	put clt "/sys/block/$disk/rnbd/resize" 4096
	unmap "$disk"
	wait_until 10 session_has_ended
	expect_eq "$(actions_of "block/$disk")" 'add online offline online change remove'
}
