# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Whatever is being set up, retried or waited for can be ended, and leaves nothing.

. "$LAB/faults.sh"

# Bounds what must not wait for a dead link or a stuck disk.
PROMPTLY=30

# until_stopped SIDE SCRIPT: repeat it in the background, and ignore its errors.
until_stopped() {
	LIMIT=600 on "$1" "set +e; until [[ -e $SHARE/stop ]]; do $2; done &>/dev/null; true" &
	disturbers+=($!)
}

# Readers of every file, writers of the paths' controls, and IO on any disk.
disturb() {
	local side

	for side in srv clt; do
		until_stopped $side "grep -r '' /sys/class/rtrs-*/lab/ /sys/block/rnbd*/rnbd/ \
			/sys/class/rnbd-server/ctl/devices/; sleep 0.2"
	done
	until_stopped srv "for path in $(session_dir srv)/paths/*; do echo 1 >\$path/disconnect; sleep 0.$((2 * SLOW)); done"
	until_stopped clt "for path in $(session_dir clt)/paths/*; do echo 1 >\$path/reconnect; sleep 0.$((2 * SLOW + 1)); done"
	until_stopped clt "for disk in /dev/rnbd*; do
		dd if=\$disk of=/dev/null bs=32k count=8 iflag=direct; done; sleep 0.2"
}

# The disturbers can make any one attempt fail.
map_disturbed() {
	wait_until 30 map /dev/disk0 hold_time=1 >"$SCRATCH/disk"
	disk=$(tail -n 1 "$SCRATCH/disk")
	sleep "0.$((RANDOM % 5))"
}

testcase teardown-races on=debug long=latest
case_teardown_races() {
	local disk disturbers=() job

	load sess_queue_depth=16
	ram_disk disk0 8
	disturb
	map_disturbed
	clt "for path in $(session_dir clt)/paths/*; do echo 1 >\$path/remove_path & done; wait"
	unmap "$disk" force

	map_disturbed
	put srv /sys/class/rnbd-server/ctl/devices/disk0/sessions/lab/force_close 1 || true
	unmap "$disk" force

	map_disturbed
	restart_server sess_queue_depth=16
	# An open disk holds the module, and the reader closes its disk now and then.
	clt 'until rmmod rnbd_client 2>/dev/null; do sleep 0.02; done'
	unload_client
	load_client

	touch "$SHARE/stop"
	for job in "${disturbers[@]}"; do
		wait "$job"
	done
	wait_until 30 srv "test ! -e $(session_dir srv)"
	disk=$(map /dev/disk0)
	expect_working "$disk"
}

# kill_after SECONDS FILE VALUE: kill a process that is writing VALUE to FILE.
kill_after() {
	LIMIT=$PROMPTLY clt "echo '$3' >$2 & sleep $1; kill -KILL \$! || true; wait" 2>/dev/null
}

testcase teardown-killed-writer on=debug long=latest
case_teardown_killed_writer() {
	local disk delay request

	load_server sess_queue_depth=8
	load_client connect_timeout_ms=60000
	gated_disk
	request="sessname=lab device_path=$GATED access_mode=ro path=$(path 1)"

	# Each exchange takes long enough for a kill to land in it.
	prepare_shaping srv
	shape srv 1 delay 40ms
	for delay in 0.02 0.08 0.14 0.2 0.3 0.4; do
		kill_after $delay "$MAP_DEVICE" "$request"
		clt "for file in /sys/block/rnbd*/rnbd/unmap_device; do
			[[ ! -e \$file ]] || echo force >\$file; done"
		expect_eq "$(clt ls /sys/class/rtrs-client)" '' 'the sessions'
	done
	cut_link 1
	kill_after 0.5 "$MAP_DEVICE" "$request"
	disk=$(map "$GATED" "path=$(path 2)")

	kill_after 0.5 "$(session_dir clt)/add_path" "$(path 1)"
	expect_eq "$(clt ls "$(session_dir clt)/paths")" "$(path 2)" 'the paths'
	heal_link 1
	for delay in 0.02 0.08 0.14 0.2; do
		kill_after $delay "$(session_dir clt)/add_path" "$(path 1)"
		clt "[[ ! -e $(path_dir clt 1) ]] || echo 1 >$(path_dir clt 1)/remove_path"
	done
	put clt "$(session_dir clt)/add_path" "$(path 1)"
	path_control clt 2 disconnect
	expect_working "$disk"
}

# hold_write REGION: sets "writer" to a job whose write is stuck in the disk.
hold_write() {
	close_gate 1 "$1"
	stamp clt write "/dev/$disk" $(($1 * REGION_BLOCKS)) 1 1 2>"$SCRATCH/error" &
	writer=$!
	await_held 1
}

testcase teardown-suspended-disk long=debug
case_teardown_suspended_disk() {
	local disk writer

	gated_session
	put clt "$(disk_file hold_time)" -1
	hold_write 1
	# A slow disk is no fault of a path, and by default a request waits for it.
	expect_blocked "$writer" 1
	expect_no_path_lost
	expect_errno EBUSY unmap "$disk"
	LIMIT=$PROMPTLY unmap "$disk" force
	expect_job_fails "$writer"
	LIMIT=$PROMPTLY unload_client

	open_gate 1
	wait_until 30 srv "test ! -e $(session_dir srv)"
	load_client
	disk=$(map "$GATED")
	expect_working "$disk"
}

testcase teardown-network-down long=debug
case_teardown_network_down() {
	local disk other writer

	plain_session
	ram_disk disk1 8
	other=$(map /dev/disk1)
	put clt "$(disk_file hold_time)" -1
	cut_links
	stamp clt write "/dev/$disk" 0 1 1 2>/dev/null &
	writer=$!
	wait_until 30 clt "grep -q '[1-9]' /sys/block/$disk/inflight"
	LIMIT=$PROMPTLY unmap "$disk" force
	expect_job_fails "$writer"
	LIMIT=$PROMPTLY unload_server
	LIMIT=$PROMPTLY unload_client
	clt "test ! -e /dev/$other"
}

# The client has dirty pages, and a write that would wait for ever. The server
# has a write stuck in its disk.
testcase teardown-reboot on= long=latest
case_teardown_reboot() {
	local disk dirty writer server

	gated_session
	tune last_path_ms=1000
	put clt "$(disk_file hold_time)" -1
	ram_disk disk1 8
	dirty=$(map /dev/disk1 hold_time=2)
	hold_write 1
	clt "exec 3>/dev/$dirty; head -c 4M /dev/zero >&3; : >$SHARE/dirty; sleep 600" 2>/dev/null &
	wait_until 30 test -e "$SHARE/dirty"
	cut_links

	reboot_guest srv &
	server=$!
	reboot_guest clt
	wait $server
}

# Each refused attempt to connect frees a completion queue just after its last use.
testcase teardown-late-rearm on= long=latest
case_teardown_late_rearm() {
	local parameters=/sys/module/slow_rearm_test/parameters

	# First in and last out: patching code that is running can crash an emulated guest.
	load_test_module clt tests/modules/slow-rearm-test
	load
	ram_disk disk0 8
	map /dev/disk0 >/dev/null
	tune max_backoff_ms=100
	unload_server
	put clt $parameters/stall_ms 50
	wait_until 60 clt "((\$(<$parameters/stalls) >= 60))"
	put clt $parameters/stall_ms 0
}
