# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Paths between GIDs, on the test adapter with InfiniBand's ports and subnet administrator.

. "$LAB/adapter.sh"
. "$LAB/faults.sh"
. "$LAB/rtrsctl.sh"

# gid SIDE LINK: as sysfs prints it.
gid() {
	printf 'gid:fd00:%04d:0000:0000:0000:0000:0000:%04d' "$2" "$([[ $1 == srv ]] && echo 1 || echo 2)"
}

gid_path() {
	echo "$(gid clt "$1")@$(gid srv "$1")"
}

gid_path_is() {
	reads clt "$(session_dir clt)/paths/$(gid_path "$1")/state" "$2"
}

# infiniband_hosts [SERVER_FLAVOUR] [CLIENT_FLAVOUR]
infiniband_hosts() {
	use_adapters mlx5 infiniband=1
	load_server "${1:-ours}" sess_queue_depth=32
	load_client "${2:-ours}"
	ram_disk disk0 16
}

# The second path leaves its source to the RDMA core.
testcase infiniband-failover long=debug "$ADAPTER_GUESTS"
case_infiniband_failover() {
	local disk

	infiniband_hosts
	disk=$(map /dev/disk0 "path=$(gid_path 1)" "path=$(gid srv 2)")
	expect_eq "$(adapter srv route_queries)" 2 'the count of queries for two paths'
	expect_eq "$(srv "ls $(session_dir srv)/paths")" "$(gid_path 1; gid_path 2)" "the server's paths"
	tune mpath_policy=round-robin
	fio_verify "$disk" --bsrange=4k-256k

	start_load "$disk" 4 16
	cut_link 1
	wait_until 30 gid_path_is 1 disconnected
	await_io "$disk"
	heal_link 1
	wait_until 60 gid_path_is 1 connected
	stop_load "$disk" 20
}

# Without IPoIB no interface has these addresses for RDMA, so the tool must need none.
testcase infiniband-rtrsctl "$ADAPTER_GUESTS"
case_infiniband_rtrsctl() {
	infiniband_hosts
	use_rtrsctl
	expect_exit 0 'gid:fd00.* connects over RDMA' clt 'rtrsctl doctor gid:fd00:1::1'
	clt 'rtrsctl map /dev/disk0 gid:fd00:1::1 --session lab --discover'
	gid_path_is 1 connected
	gid_path_is 2 connected
	expect_working rnbd0
}

testcase infiniband-slow-routes on= long=latest "$ADAPTER_GUESTS"
case_infiniband_slow_routes() {
	local disk

	infiniband_hosts
	adapter srv route_refusals 2
	disk=$(map /dev/disk0 "path=$(gid_path 1)")
	expect_eq "$(adapter srv route_queries)" 3 'the count of queries'
	unmap "$disk"

	adapter srv route_refusals 100
	expect_errno EHOSTUNREACH map /dev/disk0 "path=$(gid_path 1)"

	adapter srv route_refusals 0
	adapter srv route_ms 2500
	disk=$(map /dev/disk0 "path=$(gid_path 1)")
	expect_working "$disk"

	# The administrator is still busy with repeats of that query, and its device must not go
	# under them. It answers in order, so one more route shows that it has finished.
	adapter srv route_ms 0
	unmap "$disk"
	map /dev/disk0 "path=$(gid_path 1)" >/dev/null
}

gids_with_mainline() {
	local disk

	infiniband_hosts "$@"
	disk=$(map /dev/disk0 "path=$(gid_path 1)")
	fio_verify "$disk" --bsrange=4k-128k
}

testcase infiniband-mainline-server on= long=latest "$ADAPTER_GUESTS" run='gids_with_mainline mainline ours'
testcase infiniband-mainline-client on= long=latest "$ADAPTER_GUESTS" run='gids_with_mainline ours mainline'
