# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A big-endian host with 64 KiB pages, as client and as server of an x86 host.

. "$LAB/faults.sh"
. "$LAB/peer.sh"

OTHER_PAGE=65536

x86_side() {
	[[ $OTHER == srv ]] && echo clt || echo srv
}

# Sizes on both sides of the transport's limits and of a page, with no alignment.
exchange_data() {
	if [[ $OTHER == clt ]]; then
		clt verify-sizes "/dev/$1" 512 4096 4608 7680 8192 8704 32768 65024 65536 66048 \
			126976 127488 131072 1048576 1049088
	else
		verify_sizes "$1"
	fi
	expect_same_data "$1" /dev/disk0
}

share_secret() {
	set_secret "$(x86_side)" rtrs:alice "${SECRET[alice]}"
	on "$OTHER" "add-secret rtrs:alice ${SECRET[alice]} \$(cat $(parameters "$OTHER")/keyring)"
}

# The x86 guest has the packet filter. Each link in turn falls silent under load.
fail_over() {
	local link

	[[ $OTHER == srv ]] || STAMP=stamp
	tune mpath_policy=round-robin
	start_load "$1" 4 64
	for link in 1 2; do
		cut_link $link "to-$(x86_side)"
		wait_for_path $link disconnected
		await_io "$1" 60
		heal_link $link "to-$(x86_side)"
		wait_for_path $link connected
	done
	stop_load "$1"
	expect_that "$(path_stat 1 rdma 6) + $(path_stat 2 rdma 6) > 0" 'the requests that failed over'
	expect_same_data "$1" /dev/disk0 count=1M
}

other_host_io() {
	local disk

	load require_auth=Y
	share_secret
	ram_disk disk0 12
	disk=$(map /dev/disk0 identity=alice)
	expect_file clt "$(path_dir clt 1)/features" 'ext auth'
	expect_file clt "/sys/block/$disk/size" $((12 * 2048))
	exchange_data "$disk"
	fail_over "$disk"
	unmap "$disk"
}

# with_mainline CLIENT SERVER [SERVER_PARAMETER...]: the legacy protocol.
with_mainline() {
	local disk

	load_server "${@:2}"
	load_client "$1"
	ram_disk disk0 12
	disk=$(map /dev/disk0)
	exchange_data "$disk"
	unmap "$disk"
}

# The other host's free bytes. Each CPU keeps some pages that "pages free" leaves out.
free_memory() {
	get "$OTHER" /proc/zoneinfo |
		awk -v page=$OTHER_PAGE '/^  pages free|^ +count:/ { pages += $NF } END { print pages * page }'
}

# expect_less_than_pages BYTES BUFFERS WHAT: well below a page for each buffer.
expect_less_than_pages() {
	note "$3: $1 bytes for $2 buffers"
	expect_that "$1 > 0 && $1 < $2 * $OTHER_PAGE * 3 / 4" "$3"
}

client_memory() {
	local free used slots=512

	load sess_queue_depth=$slots
	null_disk disk0 8
	free=$(free_memory)
	map /dev/disk0 >/dev/null
	used=$((free - $(free_memory)))
	expect_less_than_pages $used $((2 * slots)) 'the memory of two paths'
	remark "$((used / 2 / slots / 1024)) KiB per slot and path"
}

server_holds() {
	(($(get srv /sys/block/disk0/inflight | awk '{ print $1 + $2 }') >= $1))
}

# Each small write that waits in a slow disk holds a receive buffer.
server_memory() {
	local disk free used charged writer writes=200

	load
	null_disk disk0 64 irqmode=2 completion_nsec=2000000000 hw_queue_depth=512
	disk=$(map /dev/disk0 "path=$(path 1)")
	clt "cd /sys/block/$disk/queue; echo none >scheduler; echo 2 >nomerges"
	srv 'echo 2 >/sys/block/disk0/queue/nomerges'
	free=$(free_memory)
	run_fio "$disk" --rw=randwrite --bs=4k --iodepth=$writes --number_ios=$((6 * writes)) \
		--cpus_allowed=0 >/dev/null &
	writer=$!
	wait_until 30 server_holds $writes
	used=$((free - $(free_memory)))
	charged=$(get srv "$(session_dir srv)/memory")
	wait $writer
	remark "$((used / 1024)) KiB used and $((charged / 1024)) KiB charged for $writes writes"
	expect_less_than_pages $used $writes 'the memory that the writes took'
	expect_less_than_pages "$charged" $writes "the session's charge"
}

testcase other-host-client on= long=latest other=clt limit=400 run=other_host_io
testcase other-host-client-of-mainline on= long=latest other=clt run='with_mainline ours mainline'
testcase other-host-client-memory on= long=latest other=clt run=client_memory
testcase other-host-server on= long=latest other=srv limit=400 run=other_host_io
testcase other-host-server-of-mainline on= long=latest other=srv run='with_mainline mainline ours'
testcase other-host-server-small-chunks on= long=latest other=srv \
	run='with_mainline mainline ours max_chunk_size=32768'
testcase other-host-server-memory on= long=latest other=srv run=server_memory
