# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# rtrsctl selftest: its report, and that it leaves both hosts as it has found them.

. "$LAB/rtrsctl.sh"

BOTH_LINKS='10.0.1.1 10.0.2.1'

prepare_hosts() {
	use_rtrsctl
	use_modules srv ours
	use_modules clt ours
}

# Prints all that a test could change or leave behind.
host_state() {
	on "$1" 'shopt -s nullglob; cut -d" " -f1 /proc/modules | sort
		echo /* /run/* /dev/{loop,rnbd}* /sys/block/* /sys/class/rtrs-*/*/paths/* /etc/rtrs/*
		cat /dev/null /etc/rtrs/* /sys/module/r{trs,nbd}_*/parameters/* \
			/sys/class/rnbd-server/ctl/{exports_required,exports/*/{name,device,allow,writers}} \
			/sys/class/rtrs-client/*/{mpath_policy,paths/*/stats/reconnects} 2>/dev/null || :
		rtrsctl key list'
}

remember_hosts() {
	host_state srv >"$SCRATCH/srv.state"
	host_state clt >"$SCRATCH/clt.state"
}

expect_hosts_unchanged() {
	host_state srv | diff "$SCRATCH/srv.state" -
	host_state clt | diff "$SCRATCH/clt.state" -
}

# start SIDE ARGUMENT...: a self-test in the background, for signal and finish.
start() {
	rm -f "$SHARE/$1".*
	LIMIT=2400 on "$1" "rtrsctl selftest ${*:2} >$SHARE/$1.report 2>$SHARE/$1.progress &
		echo \$! >$SHARE/$1.pid; status=0; wait \$! || status=\$?; echo \$status >$SHARE/$1.status" &
}

await_progress() {
	wait_until 120 grep -qs "$2" "$SHARE/$1.progress"
}

start_server() {
	start srv serve --json "${@:---allow=10.0.0.0/16}"
	await_progress srv 'Now run on the client'
}

signal() {
	on "$1" "kill -$2 $(<"$SHARE/$1.pid")"
}

# finish SIDE STATUS
finish() {
	wait_until 2400 test -s "$SHARE/$1.status"
	cat "$SHARE/$1.report" >>"$LOG"
	expect_eq "$(<"$SHARE/$1.status")" "$2" "the status on $1"
}

# expect_report SIDE JQ_FILTER VALUES: the results, on one line.
expect_report() {
	local step='def step(name): .steps[] | select(.name == name);'

	expect_eq "$(jq -r "$step [$2] | map(tostring) | join(\" \")" "$SHARE/$1.report")" "$3" "$2"
}

expect_report_text() {
	expect_match "$(<"$SHARE/clt.report")" "$1" 'the report'
}

# A tenant with a key, an export, a disk with data on it, and configuration files.
add_neighbour() {
	ram_disk disk0 8
	(umask 077 && echo 5ecret5ecret5ecret5ecret >"$SHARE/tenant.key")
	srv "rtrsctl key add tenant $SHARE/tenant.key; rtrsctl set --server require_auth=yes
		rtrsctl export add precious /dev/disk0 --allow id:tenant"
	clt "rtrsctl map precious $BOTH_LINKS --session neighbour --identity tenant --key-file $SHARE/tenant.key
		dd if=/dev/urandom of=/dev/rnbd0 bs=64k count=4 oflag=direct status=none"
}

testcase selftest-beside-neighbour
case_selftest_beside_neighbour() {
	local data

	prepare_hosts
	add_neighbour
	data=$(get srv /sys/block/disk0/stat)
	remember_hosts
	start_server --allow id:tenant
	start clt run "$BOTH_LINKS" --quick --json --identity tenant
	await_progress clt 'map it for writing'
	expect_exit 6 'another self-test is running' srv rtrsctl selftest serve --allow any
	# Both kernels log these names, which the report must leave out. One session stays open.
	expect_exit 5 'no export named' clt rtrsctl map private --session neighbour
	expect_exit 4 'no RTRS server listens' clt rtrsctl map private 10.0.1.1 --port 9 --session passer-by
	finish clt 0
	finish srv 0

	expect_report clt '.result, .note, step("verify each size").sizes' 'passed null 28'
	expect_report clt 'step("failover").paths[] | .name, .requests_taken_over > 0' \
		"$(path 1) true $(path 2) true"
	expect_report clt 'step("read-4k-32", "write-4k-32") | .iops > 0 and .p99_ns > 0' 'true true'
	expect_report clt '.client, .server | (.kernel | split(" ")[0]), (.modules | length),
		(.adapters[0] | .name, .iommu, (.ports[0] | .link_layer, .mtu.link1)),
		.sessions[0].paths[0].features, .counter_changes["rxe1/1 sent_pkts"] > 0,
		any(.kernel_log[]; test("rtrs-selftest"))' \
		"$(echo "$RELEASE 3 rxe1 none Ethernet 9000 ext auth true true"{,})"
	expect_silent sed -En '/5ecret|neighbour|precious|private|passer-by/p' "$SHARE"/{clt,srv}.report
	expect_hosts_unchanged
	expect_eq "$(get srv /sys/block/disk0/stat)" "$data" "the IO on the neighbour's disk"
	expect_same_data rnbd0 /dev/disk0
}

testcase selftest-wrong-peer on= long=latest
case_selftest_wrong_peer() {
	prepare_hosts
	ram_disk disk0 128
	srv rtrsctl export add rtrs-selftest /dev/disk0 --allow any
	remember_hosts
	expect_exit 2 'say who may run the test' srv rtrsctl selftest serve
	expect_exit 2 'seconds must be a whole number' clt rtrsctl SelfTest RUN 10.0.1.1 --seconds 0

	start clt run 10.0.1.1
	finish clt 5
	expect_report_text 'self-test on the client: failed.*failed +find the scratch disk.*nothing was written'
	expect_report_text "Send the server's report too.*kernel: ${RELEASE%%+*}.*link_layer: Ethernet"
	expect_eq "$(srv "awk '{ print \$5 }' /sys/block/disk0/stat")" 0 'the count of writes'
	expect_hosts_unchanged
}

testcase selftest-no-server on= long=latest
case_selftest_no_server() {
	prepare_hosts
	remember_hosts
	start clt run 10.0.1.1
	finish clt 4
	expect_report_text 'failed +find the scratch disk.*no RTRS server listens.*kernel_log:.*rtrs-selftest'
	expect_hosts_unchanged
}

# The label of a test that has ended proves nothing about the disk that it is on.
testcase selftest-copied-label on= long=latest
case_selftest_copied_label() {
	local writes

	prepare_hosts
	ram_disk disk0 128
	start_server
	srv 'dd if=/dev/loop4000 of=/dev/disk0 bs=1M count=1 oflag=direct status=none'
	signal srv INT
	finish srv 1
	expect_report srv '.result, step("clean up").result' 'interrupted passed'
	srv rtrsctl export add rtrs-selftest /dev/disk0 --allow any
	expect_exit 6 "exists, and is not the test's" srv rtrsctl selftest serve --allow any
	writes=$(srv "awk '{ print \$5 }' /sys/block/disk0/stat")
	expect_exit 5 'nothing was written' clt rtrsctl selftest run 10.0.1.1
	expect_eq "$(srv "awk '{ print \$5 }' /sys/block/disk0/stat")" "$writes" 'the count of writes'
}

testcase selftest-corruption on= long=latest
case_selftest_corruption() {
	local spoiler

	prepare_hosts
	remember_hosts
	start_server
	srv "until [[ -e $SHARE/stop-spoiling ]]; do
		dd if=/dev/zero of=/dev/loop4000 bs=1M seek=1 count=8 oflag=direct conv=nocreat status=none || break
	done" &
	spoiler=$!
	start clt run "$BOTH_LINKS" --quick
	await_progress clt ': failed'
	touch "$SHARE/stop-spoiling"
	wait $spoiler
	finish clt 1
	finish srv 0
	expect_report_text 'failed +verify .*verify(:| failed).*server:.*counter_changes'
	expect_hosts_unchanged
}

testcase selftest-interrupted on= long=latest
case_selftest_interrupted() {
	prepare_hosts
	remember_hosts
	start_server
	start clt run "$BOTH_LINKS" --json
	await_progress clt 'map it for writing'
	wait_until 60 clt '(($(awk "{ print \$5 }" /sys/block/rnbd0/stat) > 10))'
	signal clt INT
	finish clt 1
	finish srv 0
	expect_report clt '.result, step("verify each size").result, (.server.sessions | length)' \
		'interrupted interrupted 1'
	expect_hosts_unchanged
}

testcase selftest-hang on= long=latest
case_selftest_hang() {
	prepare_hosts
	remember_hosts
	start_server
	start clt run "$BOTH_LINKS" --json --timeout 15
	await_progress clt 'map it for writing'
	cut_link 1
	cut_link 2
	finish clt 1
	expect_report clt '.result, (step("verify each size") | .result, (.stacks | length > 0)),
		(.client.sessions | length), (.server.adapters | length), .note != null' 'hung hung true 1 2 true'
	signal srv INT
	finish srv 1
	expect_hosts_unchanged
}

testcase selftest-killed on= long=latest
case_selftest_killed() {
	prepare_hosts
	load require_exports=1
	srv modprobe loop
	remember_hosts
	start_server
	start clt run "$BOTH_LINKS"
	await_progress clt 'map it for writing'
	signal clt KILL
	signal srv KILL
	finish clt 137
	finish srv 137
	start_server
	start clt run 10.0.1.1 --quick
	finish clt 0
	finish srv 0
	expect_hosts_unchanged
}

# An export would close this server to its clients. The client has one link, and a key file.
testcase selftest-open-server on= long=latest
case_selftest_open_server() {
	prepare_hosts
	load
	ram_disk disk0 8
	map /dev/disk0
	(umask 077 && echo 5ecret5ecret5ecret5ecret >"$SHARE/tenant.key")
	srv "rtrsctl key add tenant $SHARE/tenant.key"
	remember_hosts
	start_server
	start clt run 10.0.2.1 --quick --identity tenant --key-file "$SHARE/tenant.key"
	finish clt 0
	finish srv 0
	expect_report_text 'client: passed.*passed +failover.*with one path.*read-4k-32 .* IOPS'
	expect_hosts_unchanged
}

testcase selftest-in-full on= long=latest limit=2700
case_selftest_in_full() {
	prepare_hosts
	remember_hosts
	start_server
	start clt run "$BOTH_LINKS" --json --seconds 1
	finish clt 0
	finish srv 0
	expect_report clt 'step("verify each size").sizes' 2049
	expect_report clt '.steps[] | select(.iops > 0).name' \
		"$(sed -n '/^\[global/d; s/^\[\(.*\)\]$/\1/p' "$ROOT/tests/bench/jobs.fio" | xargs)"
	expect_hosts_unchanged
}
