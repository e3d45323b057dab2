# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# rtrsctl doctor against the ordinary mistakes of a storage network.

. "$LAB/rtrsctl-guests.sh"

# expect_fault CHECK REGEX ARGUMENTS: the client's doctor finds that problem.
expect_fault() {
	local found

	found=$(clt "rtrsctl doctor --json $3") && fail 'doctor has found no problem'
	expect_match "$(jq -r --arg check "$1" '.findings[] | select(.result == "problem" and .check == $check) |
		.text + " -> " + (.fix // "")' <<<"$found")" "$2" "the problems in the step $1"
	! jq -r '.findings[].fix' <<<"$found" | grep 'rtrsctl doctor' || fail 'doctor advises itself'
}

# follow_advice SIDE ARGUMENTS: run each command that doctor prints in quotes after "run".
follow_advice() {
	local commands

	commands=$(on "$1" "rtrsctl doctor $2 || :" | grep -oP -- "-> .*run '\K.*(?='\$)")
	on "$1" "$commands"
}

# drop_at_server RULE: on link 1.
drop_at_server() {
	srv "nft 'flush ruleset; add table inet drops; add chain inet drops input { type filter hook input priority 0; }
		add rule inet drops input iifname link1 $1 drop'"
}

testcase doctor-hosts on= long=latest
case_doctor_hosts() {
	prepare
	expect_fault connect 'cannot connect to 10.0.1.1.*start the server' 10.0.1.1
	load_server
	expect_exit 0 'warning +any client can map any block device' srv rtrsctl doctor
	expect_eq "$(query clt "doctor $BOTH fd00:1::1" '[.findings[].result] | unique[]')" ok
	expect_fault connect 'compare the ports' '10.0.1.1 --port 1235'

	remove_rdma_device clt 2
	expect_fault route 'link2, which has no RDMA device' "$BOTH"
	expect_exit 4 'link2, which has no RDMA device' clt "rtrsctl map vm1 $BOTH"
	follow_advice clt "$BOTH"
	clt "rtrsctl doctor $BOTH; rdma link delete rxe_link2"
	expect_exit 3 'no network interface named link3' clt rtrsctl doctor --soft-roce link3
	expect_exit 0 'ok +rxe_link2/1 is active' clt "rtrsctl doctor --soft-roce link2 $BOTH"
	clt rdma link delete rxe_link2
	restore_links clt

	give_key alice
	srv "rtrsctl set --server require_auth=yes; rtrsctl key generate $SHARE/other.key"
	expect_fault authenticate 'give --identity' 10.0.1.1
	expect_fault authenticate 'as alice \(fingerprint [0-9a-f]{16}\)' \
		"10.0.1.1 --identity alice --key-file $SHARE/other.key"
	expect_exit 0 'connects over RDMA as alice' clt "rtrsctl doctor 10.0.1.1 $(login alice)"

	# The path of an open session is tried as that session.
	clt "rtrsctl map /dev/disk0 $BOTH --session \"it's\" $(login alice); rtrsctl path disconnect \"it's\" 10.0.1.1"
	expect_exit 1 '10.0.1.1 connects over RDMA as alice.*is not connected' clt rtrsctl doctor
	follow_advice clt ''
	clt rtrsctl doctor
}

testcase doctor-network
case_doctor_network() {
	prepare
	load_server
	drop_at_server 'udp dport 4791'
	expect_fault connect 'cannot connect to 10.0.1.1.*UDP port 4791' 10.0.1.1
	drop_at_server 'meta length > 1500'
	expect_fault mtu 'answers small packets but not large.*cannot exchange full-size packets' 10.0.1.1
	# A firewall that bars only pings does no harm.
	drop_at_server 'ip protocol icmp'
	clt rtrsctl doctor 10.0.1.1
	drop_at_server ''
	expect_fault reach '10.0.1.1 does not answer pings' 10.0.1.1
}

testcase doctor-unequal-mtu
case_doctor_unequal_mtu() {
	prepare
	load_server
	srv ip link set link1 mtu 1500
	expect_fault mtu 'MTU' 10.0.1.1
	srv ip link set link1 mtu 9000
}

testcase doctor-stacked-export
case_doctor_stacked_export() {
	prepare
	srv "rtrsctl export add vm1 /dev/disk0 --allow any; modprobe dm-mod
		dmsetup create guest-root --table '0 2048 linear /dev/disk0 0'"
	expect_exit 6 'is in use on the server' clt rtrsctl map vm1 10.0.1.1
	expect_eq "$(query clt 'discover 10.0.1.1' '.exports[].state')" taken
	expect_exit 1 "guest-root on this server uses /dev/disk0.*run 'dmsetup remove guest-root'" srv rtrsctl doctor
	srv dmsetup remove guest-root
	clt rtrsctl map vm1 10.0.1.1
}
