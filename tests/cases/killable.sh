# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A wait that the client makes for a user's process can be killed (guarantee 8).

. "$LAB/faults.sh"

# start_waiter NAME FILE VALUE: a process in the client writes VALUE to FILE, and has to
# block there. The file $SHARE/NAME.ended appears when the process has gone.
start_waiter() {
	clt "echo '$3' >$2 & echo \$! >$SHARE/$1.pid; wait; : >$SHARE/$1.ended" 2>/dev/null &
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
	wait_until $((15 / SLOW + 1)) test -e "$SHARE/$1.ended"
}

# Sets "disk", and holds the client's packets on network link 1, as a switch does
# that has paused the port. Soft-RoCE cannot destroy a queue pair that has packets
# queued, so the path's worker is stuck until unpause_link.
session_with_stuck_path() {
	clt ": >/run/lab/shaped
		tc qdisc add dev link1 root handle 1: plug limit 8000000
		tc qdisc change dev link1 root handle 1: plug release_indefinite"
	plain_session
	tune heartbeat_interval_ms=100
	clt tc qdisc change dev link1 root handle 1: plug block
	wait_for_path 1 disconnected
}

unpause_link() {
	clt tc qdisc change dev link1 root handle 1: plug release_indefinite
}

testcase killable-remove-path on=latest long=debug
case_killable_remove_path() {
	local disk folder

	session_with_stuck_path
	folder=$(path_dir clt 1)
	start_waiter remove "$folder/remove_path" 1
	kill_waiter remove
	expect_waiter_ends remove

	unpause_link
	wait_until 30 clt "test ! -e $folder"
	wait_until 30 put clt "$(session_dir clt)/add_path" "$(path 1)"
	path_control clt 2 disconnect
	expect_working "$disk"
}

# Unmapping a session's last disk closes the session.
testcase killable-close on=latest long=debug
case_killable_close() {
	local disk

	session_with_stuck_path
	start_waiter unmap "$(disk_file unmap_device)" normal
	kill_waiter unmap
	expect_waiter_ends unmap

	# The module has to outlast the teardown that the process has left behind.
	unpause_link
	unload_client
	load_client
	disk=$(map /dev/disk0)
	expect_working "$disk"
}

testcase killable-permit on=latest long=debug
case_killable_permit() {
	local file=/sys/kernel/rtrs_permit nowait=0 wait=1 wait_killable=2

	load_server
	load_test_module clt tests/modules/permit-wait-test "path=$(path 1)"
	expect_errno EAGAIN put clt $file $nowait
	start_waiter killed $file $wait_killable
	start_waiter spared $file $wait_killable
	start_waiter unkillable $file $wait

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
