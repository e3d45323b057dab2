# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The transport's files that mainline has too, in mainline's formats.

# The client's periodic check of its disks would show in the statistics.
load_without_checks() {
	load
	! ours_on clt || put clt /sys/module/rnbd_client/parameters/check_interval 0
}

mapped_session() {
	load_without_checks
	ram_disk disk0 8
	disk=$(map /dev/disk0 "$@")
	session=$(session_dir clt)
}

# expect_modes SIDE DIR MODE FILE...
expect_modes() {
	expect_eq "$(on "$1" "cd $2; stat -c %a ${*:4}" | sort -u)" "$3" "the mode of ${*:4}"
}

# expect_trigger SIDE FILE: it explains itself, and takes nothing but 1.
expect_trigger() {
	expect_file "$1" "$2" "Usage: echo 1 > ${2##*/}"
	expect_errno EINVAL put "$1" "$2" 0
	expect_errno EINVAL put "$1" "$2" 11
}

testcase sysfs-session
case_sysfs_session() {
	local attempts value

	mapped_session
	attempts=$session/max_reconnect_attempts
	expect_modes clt "$session" 644 max_reconnect_attempts mpath_policy add_path
	expect_eq "$(clt realpath "$session")" /sys/devices/virtual/rtrs-client/lab
	expect_eq "$(srv realpath "$(session_dir srv)")" /sys/devices/virtual/rtrs-server/lab

	expect_file clt "$attempts" -1
	for value in 0 9999 -1 5; do
		put clt "$attempts" $value
		expect_file clt "$attempts" $value
	done
	for value in -2 10000 many; do
		expect_errno EINVAL put clt "$attempts" $value
	done
	expect_errno ERANGE put clt "$attempts" 99999999999
	expect_file clt "$attempts" 5
}

testcase sysfs-policy
case_sysfs_policy() {
	local shown=('round-robin \(RR: 0\)' 'min-inflight \(MI: 1\)' 'min-latency \(ML: 2\)')
	local value count=0

	mapped_session
	expect_file clt "$session/mpath_policy" "${shown[1]}"
	for value in 0 1 2 rr MI ml Round-Robin min-inflight 'min-latency (ML: 2)'; do
		put clt "$session/mpath_policy" "$value"
		expect_file clt "$session/mpath_policy" "${shown[count++ % 3]}"
	done
	for value in 3 -1 r fastest; do
		expect_errno EINVAL put clt "$session/mpath_policy" $value
	done
	expect_file clt "$session/mpath_policy" "${shown[2]}"
}

testcase sysfs-path-files on=latest long=6.12,6.1
case_sysfs_path_files() {
	local side dir

	mapped_session
	for side in clt srv; do
		dir=$(path_dir $side 2)
		expect_modes $side "$dir" 444 src_addr dst_addr hca_name hca_port
		expect_modes $side "$dir" 644 disconnect stats/rdma
		expect_file $side "$dir/src_addr" "ip:$(address clt 2)"
		expect_file $side "$dir/dst_addr" "ip:$(address srv 2)"
		expect_file $side "$dir/hca_name" rxe2
		expect_file $side "$dir/hca_port" 1
		expect_trigger $side "$dir/disconnect"
	done

	dir=$(path_dir clt 2)
	expect_modes clt "$dir" 444 state cur_latency
	expect_modes clt "$dir" 644 reconnect remove_path stats/{reconnects,cpu_migration_{from,to},reset_all}
	expect_trigger clt "$dir/reconnect"
	expect_trigger clt "$dir/remove_path"
	expect_file clt "$dir/state" connected
	expect_file clt "$dir/cur_latency" '[0-9]+ ns'
	wait_until 20 clt "grep -qx '[1-9][0-9]* ns' $dir/cur_latency"
}

testcase sysfs-add-and-remove-path
case_sysfs_add_and_remove_path() {
	local form

	mapped_session "path=$(path 1)"
	expect_eq "$(get clt "$session/add_path")" \
		$'Usage: echo [<source addr>@]<destination addr> > add_path\n\n*addr ::= [ ip:<ipv4|ipv6> | gid:<gid> ]'
	for form in "$(path 2)" "$(path 2 | tr @ ,)" "ip:$(address srv 2)"; do
		put clt "$session/add_path" "$form"
		expect_file clt "$(path_dir clt 2)/state" connected
		expect_errno EEXIST put clt "$session/add_path" "$(path 2)"
		put clt "$(path_dir clt 2)/remove_path" 1
		clt test ! -e "$(path_dir clt 2)"
		wait_until 30 srv test ! -e "$(path_dir srv 2)"
	done

	expect_errno EINVAL put clt "$session/add_path" ip:10.0.2
	expect_errno EINVAL put clt "$session/add_path" nowhere
	# The client has no such source address.
	expect_failure 'write error' put clt "$session/add_path" "ip:10.0.2.77@ip:$(address srv 2)"
	expect_eq "$(clt ls "$session/paths")" "$(path 1)"

	# Even the last path can go, and another then takes its place.
	put clt "$(path_dir clt 1)/remove_path" 1
	expect_eq "$(clt ls "$session/paths")" ''
	wait_until 30 srv test ! -e "$(session_dir srv)"
	put clt "$session/add_path" "$(path 2)"
	wait_until 10 reads clt "/sys/block/$disk/rnbd/state" open
	fio_verify "$disk" --size=256k
}

testcase sysfs-disconnect-and-reconnect on= long=latest limit=240
case_sysfs_disconnect_and_reconnect() {
	local dir

	mapped_session
	dir=$(path_dir clt 1)
	put clt "$dir/disconnect" 1
	expect_file clt "$dir/state" disconnected
	wait_until 30 srv test ! -e "$(path_dir srv 1)"
	fio_verify "$disk" --size=256k
	sleep 2
	expect_file clt "$dir/state" disconnected

	put clt "$dir/reconnect" 1
	expect_file clt "$dir/state" connected
	expect_file clt "$dir/stats/reconnects" '1 0'

	# A path that the server drops comes back by itself.
	put srv "$(path_dir srv 1)/disconnect" 1
	wait_until 90 clt "grep -q '^2 ' $dir/stats/reconnects"
	wait_for_path 1 connected
}

testcase sysfs-failed-reconnect
case_sysfs_failed_reconnect() {
	local dir

	mapped_session
	dir=$(path_dir clt 1)
	put clt "$session/max_reconnect_attempts" 0
	put srv "$(path_dir srv 1)/disconnect" 1
	wait_for_path 1 disconnected
	sleep 2
	expect_file clt "$dir/state" disconnected
	expect_file clt "$dir/stats/reconnects" '0 0'

	put clt "$session/max_reconnect_attempts" -1
	put clt "$dir/disconnect" 1
	unload_server
	expect_errno ENOTCONN put clt "$dir/reconnect" 1
	expect_file clt "$dir/stats/reconnects" '0 [1-9][0-9]*'
}

testcase sysfs-statistics
case_sysfs_statistics() {
	local client server file

	mapped_session "path=$(path 1)"
	client=$(path_dir clt 1)/stats
	server=$(path_dir srv 1)/stats
	put clt "$client/rdma" 1
	put srv "$server/rdma" 1
	clt "dd if=/dev/$disk of=/dev/null bs=4k count=3 iflag=direct status=none
		dd if=/dev/zero of=/dev/$disk bs=64k count=5 oflag=direct status=none"
	# Each request's bytes include RNBD's message of 32.
	expect_file clt "$client/rdma" "3 $((3 * (4096 + 32))) 5 $((5 * (65536 + 32))) 0 0"
	expect_file srv "$server/rdma" "3 $((3 * (4096 + 32))) 5 $((5 * (65536 + 32)))"

	expect_file clt "$client/reconnects" '0 0'
	expect_file clt "$client/cpu_migration_from" '([0-9]+ ){2}'
	expect_file clt "$client/cpu_migration_to" '([0-9]+ ){2}'
	expect_file clt "$client/reset_all" 'echo 1 to reset all statistics'
	for file in rdma reconnects cpu_migration_from cpu_migration_to reset_all; do
		expect_errno EINVAL put clt "$client/$file" 0
	done
	expect_errno EINVAL put srv "$server/rdma" 0

	put srv "$server/rdma" 1
	expect_file srv "$server/rdma" '0 0 0 0'
	put clt "$client/cpu_migration_to" 1
	expect_file clt "$client/cpu_migration_from" '0 0 '
	expect_file clt "$client/rdma" '3 .*'
	put clt "$client/reset_all" 1
	expect_file clt "$client/rdma" '0 0 0 0 0 0'

	put clt "$(path_dir clt 1)/reconnect" 1
	expect_file clt "$client/reconnects" '1 [0-9]+'
	put clt "$client/reconnects" 1
	expect_file clt "$client/reconnects" '0 0'
}

# in_flight LINK: as stats/rdma has it.
in_flight() {
	get clt "$(path_dir clt "$1")/stats/rdma" | cut -d' ' -f5
}

one_in_flight() {
	(($(in_flight 1) == 1))
}

testcase sysfs-in-flight-and-failovers
case_sysfs_in_flight_and_failovers() {
	local reader

	load_without_checks
	ram_disk disk0 8
	srv "dmsetup create slow --table '0 16384 linear /dev/disk0 0'"
	disk=$(map /dev/mapper/slow "path=$(path 1)")
	srv dmsetup suspend --nolockfs slow
	clt "dd if=/dev/$disk of=/dev/null bs=4k count=1 iflag=direct" &
	reader=$!
	wait_until 10 one_in_flight

	put clt "$(session_dir clt)/add_path" "$(path 2)"
	put clt "$(path_dir clt 1)/disconnect" 1 &
	wait_for_path 1 disconnected
	srv dmsetup resume slow
	wait $!
	wait $reader
	expect_file clt "$(path_dir clt 2)/stats/rdma" '([0-9]+ ){4}0 1'
	# Mainline goes on counting the request on the path that lost it.
	! ours_on clt || expect_eq "$(in_flight 1)" 0
}
