# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Loading and unloading the modules, and their parameters.

testcase module-parameters
case_module_parameters() {
	local rtrs=/sys/module/rtrs_server/parameters rnbd=/sys/module/rnbd_server/parameters bad

	load_server
	expect_file srv $rtrs/always_invalidate Y
	expect_file srv $rtrs/max_chunk_size 131072
	expect_file srv $rtrs/sess_queue_depth 512
	expect_file srv $rnbd/port_nr 1234
	expect_file srv $rnbd/dev_search_path /
	expect_eq "$(srv stat -c %a $rtrs/{always_invalidate,max_chunk_size,sess_queue_depth} \
		$rnbd/{port_nr,dev_search_path} | sort -u)" 444
	unload_server

	for bad in max_chunk_size={4096,100000,0} sess_queue_depth={0,-1,65536} always_invalidate=maybe \
		'sess_queue_depth=2049 max_chunk_size=131072'; do
		expect_errno EINVAL srv modprobe rtrs-server "$bad"
	done
	expect_errno ERANGE srv modprobe rtrs-server sess_queue_depth=99999999999
	expect_failure 'could not insert' srv modprobe rnbd-server port_nr=65536
}

testcase module-port-and-depth
case_module_port_and_depth() {
	local disk

	load port_nr=4321 sess_queue_depth=24
	ram_disk disk0 8
	disk=$(map /dev/disk0 dest_port=0x10e1 "path=$(path 1)")
	expect_file clt "/sys/block/$disk/mq/0/nr_tags" 24
	put clt "$(session_dir clt)/add_path" "$(path 2)"
	fio_verify "$disk" --iodepth=64 --size=1m
}

testcase module-search-path
case_module_search_path() {
	local disk

	load dev_search_path=/mnt/%SESSNAME%
	ram_disk disk0 8
	srv 'mkdir /mnt/lab; ln -s /dev/disk0 /mnt/lab/data'
	expect_errno ENOENT map /dev/disk0
	expect_errno ENOENT map data sessname=other
	expect_errno EINVAL map ../lab/data sessname=other
	disk=$(map data)
	expect_file srv /sys/class/rnbd-server/ctl/devices/disk0/sessions/lab/mapping_path data
	fio_verify "$disk" --size=256k
}

testcase repeated-map on= long=latest
case_repeated_map() {
	local round disk

	load sess_queue_depth=64
	ram_disk disk0 8
	for ((round = 0; round < 12 / SLOW; round++)); do
		disk=$(map /dev/disk0)
		clt "echo round $round >/dev/$disk"
		unmap "$disk"
		expect_eq "$(srv "dd if=/dev/disk0 bs=512 count=1 iflag=direct status=none | head -n 1")" "round $round"
		wait_until 30 srv test ! -e "$(session_dir srv)"
	done
}

# Each end in turn goes first, with a disk still mapped.
testcase repeated-reload on= long=latest,debug,6.12,6.1
case_repeated_reload() {
	local order disk

	ram_disk disk0 8
	for order in 'client server' 'server client' 'client server'; do
		load sess_queue_depth=64
		disk=$(map /dev/disk0)
		clt "dd if=/dev/urandom of=/dev/$disk bs=64k count=4 oflag=direct status=none"
		expect_same_data "$disk" /dev/disk0 count=256K
		"unload_${order% *}"
		"unload_${order#* }"
		expect_silent on_both "awk '/^(rtrs|rnbd)/' /proc/modules"
		clt test ! -e "/dev/$disk"
	done
}

testcase server-before-device
case_server_before_device() {
	local disk

	remove_rdma_device srv 1
	remove_rdma_device srv 2
	srv 'for link in link1 link2; do ip address flush dev $link scope global; done'
	load
	ram_disk disk0 8
	restore_links srv
	disk=$(map /dev/disk0)
	fio_verify "$disk" --size=1m
}

testcase unequal-cpus on= long=latest cpus=1,3
case_unequal_cpus() {
	local disk

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	fio_verify "$disk" --numjobs=3 --cpus_allowed=0-2 --cpus_allowed_policy=split \
		--size=1m --offset_increment=1m
	expect_same_data "$disk" /dev/disk0 count=3M
}
