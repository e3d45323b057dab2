# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Against mainline's modules, and under mainline's block driver.

# interop CLIENT SERVER [SERVER_PARAMETER...]: "ours" follows RTRS_FLAVOUR.
interop() {
	local disk

	load_server "${2/ours/$(default_flavour)}" "${@:3}"
	load_client "${1/ours/$(default_flavour)}"
	if [[ $KERNEL == 6.1 ]]; then
		# A needless retransmission would hang mainline's end; these links lose nothing.
		load_test_module srv tests/modules/no-retransmit-test
		load_test_module clt tests/modules/no-retransmit-test
	fi
	ram_disk disk0 6
	disk=$(map /dev/disk0)
	verify_sizes "$disk"
	expect_same_data "$disk" /dev/disk0

	start_writer "$disk" --bsrange=4k-64k --iodepth=64 --size=1m
	put clt "$(path_dir clt 1)/reconnect" 1
	stop_writer
	other_operations
	unmap "$disk"
	wait_until 30 srv test ! -e "$(session_dir srv)"
}

other_operations() {
	local disk

	load_test_module srv tests/modules/test-disk
	disk=$(map /dev/testdisk)
	clt "blkdiscard --offset 4096 --length 8192 /dev/$disk
		blkdiscard --zeroout --offset 8192 --length 4096 /dev/$disk; sync /dev/$disk"
	expect_eq "$(srv 'dd if=/dev/testdisk bs=16k count=1 iflag=direct status=none | tr -d \\0 | wc -c')" 4096
	expect_file srv /sys/module/test_disk/parameters/flushes '[1-9][0-9]*'
	if ours_on srv && ! ours_on clt; then
		# A secure erase would crash that client, so it is not offered one.
		expect_errno EOPNOTSUPP clt "blkdiscard --secure /dev/$disk"
	fi
	unmap "$disk"
}

testcase interop-mainline-server long=6.12,6.1 run='interop ours mainline always_invalidate=Y'
testcase interop-mainline-server-fixed-keys on= long=latest \
	run='interop ours mainline always_invalidate=N'
testcase interop-mainline-client long=6.12,6.1 run='interop mainline ours always_invalidate=Y'
testcase interop-mainline-client-fixed-keys on= long=latest \
	run='interop mainline ours always_invalidate=N'

testcase interop-mainline-rnbd on= long=latest limit=300 run='interop hybrid hybrid'
testcase interop-mainline-rnbd-client on= long=latest limit=300 run='interop hybrid ours'
testcase interop-mainline-rnbd-server on= long=latest limit=300 run='interop ours hybrid'
