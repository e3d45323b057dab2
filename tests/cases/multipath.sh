# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Several paths: addresses, policies, and the loss and return of one.

. "$LAB/faults.sh"

two_path_disk() {
	load
	ram_disk disk0 32
	disk=$(map /dev/disk0)
}

# with_policy POLICY: and with links whose delay can be changed.
with_policy() {
	prepare_shaping clt
	two_path_disk
	put clt "$(session_dir clt)/mpath_policy" "$1"
	fio_verify "$disk" --size=512k
}

# Read for a while, and set "first" and "second" to what each path carried. A
# path that is slow to answer a probe is avoided whatever the policy, so put that off.
measure_shares() {
	! ours_on clt || put clt "$(session_dir clt)/probe_interval_ms" 10000
	clt "echo 1 | tee $(session_dir clt)/paths/*/stats/rdma >/dev/null"
	run_fio "$disk" --rw=randread --iodepth=8 --number_ios=600 "$@" >/dev/null ||
		fail 'the reads failed'
	first=$(path_requests 1) || fail 'path 1 has no statistics'
	second=$(path_requests 2) || fail 'path 2 has no statistics'
	note "the paths carried $first and $second requests"
}

testcase policy-round-robin
case_policy_round_robin() {
	with_policy round-robin
	# Even a slow path gets its turn.
	shape clt 1 delay 10ms
	measure_shares
	expect_that "$first >= 290 && $second >= 290" 'an even split'
}

# prefers_faster_path POLICY
prefers_faster_path() {
	with_policy "$1"
	shape clt 1 delay 100ms
	wait_until 40 favours 2
	shape clt 1
	shape clt 2 delay 100ms
	wait_until 40 favours 1
}

favours() {
	measure_shares --runtime=3
	(($1 == 1 ? first > 2 * second : second > 2 * first))
}

testcase policy-min-inflight on= long=latest run='prefers_faster_path min-inflight'
testcase policy-min-latency on= long=latest run='prefers_faster_path min-latency'

testcase address-ipv6
case_address_ipv6() {
	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1 ipv6)" "path=ip:$(address srv 2 ipv6)")
	fio_verify "$disk" --size=512k
	expect_paths "$(path 1 ipv6)" "$(path 2 ipv6)"
}

testcase address-link-local
case_address_link_local() {
	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1 link-local | sed 's/@/%link1@/')%link1")
	fio_verify "$disk" --size=512k
	expect_paths "$(path 1 link-local)"
}

testcase address-mixed-families
case_address_mixed_families() {
	ours_on srv || skip "mainline's server keeps a session to one address family"
	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1 | tr @ ,)" "path=$(path 2 ipv6)")
	put clt "$(session_dir clt)/mpath_policy" round-robin
	fio_verify "$disk" --size=512k
	expect_paths "$(path 1)" "$(path 2 ipv6)"
}

# Both sides name a path in the same way.
expect_paths() {
	expect_eq "$(clt ls "$(session_dir clt)/paths" | xargs)" "$*" "the client's paths"
	expect_eq "$(srv ls "$(session_dir srv)/paths" | xargs)" "$*" "the server's paths"
}

testcase multipath-link-cut limit=300
case_multipath_link_cut() {
	two_path_disk
	put clt "$(session_dir clt)/mpath_policy" round-robin
	start_writer "$disk" --bsrange=4k-128k --size=1m
	cut_link 1
	wait_for_path 1 disconnected
	expect_file clt "$(path_dir clt 2)/state" connected
	heal_link 1
	wait_for_path 1 connected 90
	stop_writer
	expect_file clt "$(path_dir clt 1)/stats/reconnects" '1 [0-9]+'
	measure_shares
	expect_that "$first >= 290" 'requests on the path that came back'
}

testcase multipath-controls-under-io on=latest long=6.12,6.1
case_multipath_controls_under_io() {
	local link

	two_path_disk
	start_writer "$disk" --bsrange=4k-128k --size=1m
	for link in 1 2; do
		put clt "$(path_dir clt $link)/reconnect" 1
		put clt "$(path_dir clt $link)/remove_path" 1
		wait_until 30 srv test ! -e "$(path_dir srv $link)"
		put clt "$(session_dir clt)/add_path" "$(path $link)"
	done
	stop_writer
	expect_same_data "$disk" /dev/disk0 count=1M
}

testcase multipath-reopen
case_multipath_reopen() {
	local before

	two_path_disk
	fio_verify "$disk" --size=512k
	before=$(checksum clt "/dev/$disk" count=1M)
	put clt "$(path_dir clt 1)/disconnect" 1
	put clt "$(path_dir clt 2)/disconnect" 1
	wait_until 10 reads clt "/sys/block/$disk/rnbd/state" closed
	wait_until 30 srv test ! -e "$(session_dir srv)"

	put clt "$(path_dir clt 2)/reconnect" 1
	wait_until 10 reads clt "/sys/block/$disk/rnbd/state" open
	expect_eq "$(checksum clt "/dev/$disk" count=1M)" "$before"
	fio_verify "$disk" --size=512k
}
