# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What a client can find out about a server, and what it cannot.

. "$LAB/faults.sh"
. "$LAB/rtrsctl-guests.sh"

OFFERS='.exports[] | .name, .size_bytes, .access_mode, .state'

expect_no_probe_left() {
	wait_until 20 on_both '[[ $(ls /sys/class/rtrs-*) != *probe-* ]]'
}

testcase discovery-exports long=debug
case_discovery_exports() {
	prepare
	null_disk disk1 16
	srv modprobe rnbd-server
	expect_exit 0 'serves any block device by its path' clt rtrsctl discover 10.0.1.1
	give_key alice
	give_key bob
	srv "rtrsctl export add a /dev/disk0 --allow id:alice --access migration
		rtrsctl export add alias /dev/disk0 --allow 10.0.2.2
		rtrsctl export add b /dev/disk1 --allow id:bob
		blockdev --setro /dev/disk1"
	put srv /sys/class/rnbd-server/ctl/add_export 'name=gone device=/dev/none allow=id:alice'
	expect_exit 0 'No export allows this client' clt rtrsctl discover 10.0.1.1
	expect_eq "$(query clt "discover 10.0.1.1 $(login alice)" "$OFFERS")" \
		'a 67108864 migration free gone null rw missing'
	expect_eq "$(query clt "discover 10.0.1.1 $(login bob)" "$OFFERS")" 'b 16777216 ro free'
	expect_exit 5 'same secret' clt "rtrsctl discover 10.0.1.1 --identity bob --key-file $SHARE/alice.key"
	expect_eq "$(clt rtrsctl key list)" 'No keys.'
	expect_exit 137 '' clt "timeout -s KILL $SLOW rtrsctl discover 10.0.1.9 $(login bob)"
	wait_until 20 prints 'No keys.' clt rtrsctl key list

	clt "rtrsctl map a 10.0.1.1 --session lab $(login alice)"
	expect_eq "$(query clt 'discover 10.0.2.1' "$OFFERS")" 'alias 67108864 rw taken'
	expect_eq "$(query clt 'discover --session lab' '.exports[].state')" 'taken missing'
	expect_eq "$(query clt 'discover fd00:1::1' '.addresses | sort[]')" '10.0.1.1 10.0.2.1 fd00:1::1 fd00:2::1'
	expect_working rnbd0
	expect_no_probe_left
	expect_eq "$(clt 'find /dev/rnbd* -type c')" '' 'devices that scripts would take for disks'
	expect_errno ENOTCONN clt 'cat /dev/rtrs-discover'
	expect_errno EINVAL put clt /dev/rtrs-discover 'path=ip:10.0.1.1'
}

# Most of them are another client's, so some replies have none, and others are full.
testcase discovery-many
case_discovery_many() {
	prepare
	load_server
	srv "for n in {1..700}; do
		((n > 40 && n < 690)) && allow=id:other || allow=any
		echo name=vm\$n device=/dev/disk0 allow=\$allow >/sys/class/rnbd-server/ctl/add_export
	done"
	expect_eq "$(query clt 'discover 10.0.1.1' '[.exports[].name[2:] | tonumber] | sort[]')" \
		"$(echo {1..40} {690..700})"
}

testcase discovery-hung-disk long=debug
case_discovery_hung_disk() {
	local hung=/sys/module/test_disk/parameters/hung round

	prepare
	load_server
	load_test_module srv tests/modules/test-disk
	srv 'rtrsctl export add sick /dev/testdisk --allow any; rtrsctl export add well /dev/disk0 --allow any'
	put srv $hung Y
	for round in 1 2; do
		expect_eq "$(query clt 'discover 10.0.1.1' '.exports[].state')" 'unknown free' "round $round"
	done
	expect_eq "$(srv 'grep -ls rnbd_srv_probe_work /proc/[0-9]*/stack || :' | wc -l)" 1 'the probes that hang'
	put srv $hung N
	wait_until 20 prints 'free free' query clt 'discover 10.0.1.1' '.exports[].state'
}

testcase discovery-paths
case_discovery_paths() {
	local paths='.sessions[0].paths[].dst_addr'

	prepare
	give_key alice
	srv 'rtrsctl export add vm1 /dev/disk0 --allow id:alice; rtrsctl identity limit alice --max-sessions 1
		ip address add 10.0.1.7/24 dev link1'
	clt "rtrsctl map vm1 10.0.2.1 --discover $(login alice)"
	srv 'ip address delete 10.0.1.7/24 dev link1'
	expect_eq "$(query clt status "$paths")" 'ip:10.0.1.1 ip:10.0.2.1'
	clt rtrsctl unmap vm1
	srv 'rtrsctl export change vm1 --allow 10.0.2.2'
	expect_exit 0 '10.0.1.1 gets no path: export vm1 does not allow' clt rtrsctl map vm1 10.0.2.1 --discover
	expect_eq "$(query clt status "$paths")" ip:10.0.2.1
	expect_exit 5 'no export named vm2' clt rtrsctl map vm2 10.0.1.1 --discover

	restart_server ours listen_addrs=10.0.2.1
	expect_eq "$(query clt 'discover 10.0.2.1' '.addresses[]')" 10.0.2.1
}

# old_server FLAVOUR
old_server() {
	[[ $1 == mainline ]] || needs_release
	prepare "$1"
	load_server "$1"
	expect_exit 5 'too old for discovery' clt rtrsctl discover 10.0.1.1
	expect_exit 0 '10.0.1.1 connects over RDMA, but is too old.*answers through link1' clt rtrsctl doctor 10.0.1.1
}

testcase discovery-mainline-server run='old_server mainline'
testcase discovery-release-server on=6.12 run='old_server 1.0.0'
