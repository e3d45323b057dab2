# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A wait that the client makes for a user's process can be killed (guarantee 8).

. "$LAB/faults.sh"

# start_waiter NAME COMMAND: a process in the client runs the command, and has to
# block in it. The file $SHARE/NAME.ended appears when the process has gone.
start_waiter() {
	clt "$2 & echo \$! >$SHARE/$1.pid; wait; : >$SHARE/$1.ended" 2>/dev/null &
	wait_until 30 test -s "$SHARE/$1.pid"
	expect_still_waiting "$1"
}

expect_still_waiting() {
	sleep 1
	[[ ! -e $SHARE/$1.ended ]] || fail "the process '$1' has ended, but should be waiting"
}

kill_waiter() {
	clt "kill -KILL $(<"$SHARE/$1.pid")"
}

# The limit is well below the 50 s after which Soft-RoCE stops waiting for its packets.
expect_waiter_ends() {
	wait_until $((20 / SLOW)) test -e "$SHARE/$1.ended"
}

prepare_pause() {
	clt ": >/run/lab/shaped
		tc qdisc add dev link1 root handle 1: plug limit 8000000
		tc qdisc change dev link1 root handle 1: plug release_indefinite"
}

# pause_link SESSION: hold the client's packets on network link 1, as a switch does that
# has paused the port, until the session's path there has given up. Soft-RoCE cannot
# destroy a queue pair that has packets queued, so the path's worker is then stuck.
pause_link() {
	SESSION=$1 tune heartbeat_interval_ms=100 last_path_ms=$((1000 * SLOW))
	clt tc qdisc change dev link1 root handle 1: plug block
	wait_for_path 1 disconnected 30 "$1"
}

unpause_link() {
	clt tc qdisc change dev link1 root handle 1: plug release_indefinite
}

testcase killable-remove-path on=latest long=debug
case_killable_remove_path() {
	local disk folder

	prepare_pause
	plain_session
	pause_link lab
	folder=$(path_dir clt 1)
	start_waiter remove "echo 1 >$folder/remove_path"
	kill_waiter remove
	expect_waiter_ends remove

	unpause_link
	wait_until 30 clt "test ! -e $folder"
	wait_until 30 put clt "$(session_dir clt)/add_path" "$(path 1)"
	path_control clt 2 disconnect
	expect_working "$disk"
}

# The module closes its session in the process that unloads it.
testcase killable-close on=latest long=debug
case_killable_close() {
	prepare_pause
	load_server
	load_test_module clt tests/modules/permit-wait-test "path=$(path 1)"
	pause_link permits
	start_waiter rmmod 'rmmod permit_wait_test'
	kill_waiter rmmod
	expect_waiter_ends rmmod

	# The transport has to outlast the teardown that the process has left behind.
	clt 'test ! -e /sys/module/permit_wait_test'
	start_waiter transport 'rmmod rtrs_client'
	unpause_link
	expect_waiter_ends transport
	clt 'test ! -e /sys/module/rtrs_client'
}

testcase killable-permit on=latest long=debug
case_killable_permit() {
	local file=/sys/kernel/rtrs_permit nowait=0 wait=1 wait_killable=2

	load_server
	load_test_module clt tests/modules/permit-wait-test "path=$(path 1)"
	expect_errno EAGAIN put clt $file $nowait
	start_waiter killed "echo $wait_killable >$file"
	start_waiter spared "echo $wait_killable >$file"
	start_waiter unkillable "echo $wait >$file"

	# Callers of RTRS_PERMIT_WAIT do not expect NULL, so that wait outlasts the signal.
	kill_waiter unkillable
	kill_waiter killed
	expect_waiter_ends killed
	expect_still_waiting unkillable
	expect_still_waiting spared

	# One permit is enough for all who are left, as each passes it on.
	put clt $file free
	expect_waiter_ends unkillable
	expect_waiter_ends spared
}
