# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The lab itself: its faults must bite, and its checks must be able to fail.

testcase lab-commands on= long=latest
case_lab_commands() {
	local status=0 sleeper

	expect_eq "$(srv 'echo $HOSTNAME; echo noise >&2')" srv
	expect_eq "$(clt seq 100000 | cksum)" "$(seq 100000 | cksum)"
	clt 'exit 7' || status=$?
	expect_eq $status 7
	LIMIT=1 clt sleep 100 || status=$?
	expect_eq $status 124

	clt "until [[ -e $SHARE/go ]]; do sleep 0.1; done" &
	sleeper=$!
	srv "touch $SHARE/go"
	wait $sleeper
}

reaches_server() {
	clt busybox ping -c 1 -W 1 "$(address srv "$@")"
}

testcase lab-links on= long=latest
case_lab_links() {
	local direction

	for direction in both to-srv to-clt; do
		cut_link 1 $direction
		expect_failure '100% packet loss' reaches_server 1
		reaches_server 2 ipv6
		heal_link 1
		reaches_server 1
	done
	netem clt 2 loss 100%
	expect_failure '100% packet loss' reaches_server 2
	netem_off clt 2
	wait_until 10 reaches_server 2
}

testcase lab-power on= long=latest
case_lab_power() {
	pause_guest srv
	expect_failure '100% packet loss' reaches_server 1
	resume_guest srv
	wait_until 10 reaches_server 1

	srv touch /run/marker
	power_cycle srv
	srv test ! -e /run/marker
	wait_until 10 reaches_server 1
}

testcase lab-checks
case_lab_checks() {
	put srv /dev/kmsg '<4>WARNING: provoked by the case'
	expect_failure 'provoked by the case' check_consoles

	load
	null_disk disk0 1
	map /dev/disk0
	expect_failure 'RDMA resources are left' srv guest no_rdma_resources
}
