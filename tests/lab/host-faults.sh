# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Seeded random faults among three hosts that take one disk from each other, for
# tests/soak and a short case. It needs faults.sh and two-hosts.sh.
#
# Each host that has the disk runs "stamp own", and is never told to stop unless it
# migrates. That program finds any write that is not its own. This file checks that
# each writer has found the last write that its predecessor had acknowledged.

. "$LAB/random-faults.sh"

# Each kind, and its share of a hundred faults.
HOST_FAULT_KINDS=(take_over:14 replace:14 evict:8 migrate:18 return:12 blip:10 outage:6
	reload:12 reload_in_take_over:5 power_cut:1)

declare -gA HOST_NUMBER=([a]=1 [b]=2 [c]=3) DISK_OF=() WRITER_OF=() SUCCESSOR_FOUND=()

# Sets "found" and "acked" to the numbers of the writes in the status of host $1.
read_writer_status() {
	read -r found acked <"$SHARE/$1.status"
}

writer_has_passed() {
	local found acked

	is_running "${WRITER_OF[$1]}" || fail "the writer of $1 has ended: $(<"$SHARE/$1.errors")"
	read_writer_status "$1"
	((acked > $2))
}

await_owner() {
	local found acked

	read_writer_status "$OWNER"
	wait_until 60 writer_has_passed "$OWNER" $((acked + 2))
}

# Host $1 has been given the disk.
start_owner() {
	local found acked

	echo 0 0 >"$SHARE/$1.status"
	LIMIT=86400 clt "echo \$\$ >/run/lab/$1.pid
		exec $STAMP own /dev/${DISK_OF[$1]} $SHARE/$1.status ${HOST_NUMBER[$1]}" 2>"$SHARE/$1.errors" &
	WRITER_OF[$1]=$!
	wait_until 60 writer_has_passed "$1" 0
	read_writer_status "$1"
	[[ -z $OWNER ]] || SUCCESSOR_FOUND[$OWNER]=$found
	OWNER=$1
	HAND_OVERS=$((HAND_OVERS + 1))
}

# The writer of host $1 has ended. One more write than it knows of may have landed.
expect_nothing_lost() {
	local found acked

	read_writer_status "$1"
	expect_that "$acked <= ${SUCCESSOR_FOUND[$1]} && ${SUCCESSOR_FOUND[$1]} <= $acked + 1" \
		"what the successor of $1 found"
	unset "DISK_OF[$1]"
}

# Host $1 has lost the disk. It returns, and must be refused.
retire_host() {
	come_back "$1"
	expect_job_fails "${WRITER_OF[$1]}"
	expect_match "$(<"$SHARE/$1.errors")" 'Input/output error' "the end of the writer of $1"
	await_stopped "${DISK_OF[$1]}" '^not resumed: (another host|evicted)'
	unmap "${DISK_OF[$1]}"
	expect_nothing_lost "$1"
}

# Sets "next" to a host that is not the owner, and has no disk.
pick_next_host() {
	next=$OWNER
	while [[ $next == "$OWNER" ]]; do
		pick_from a b c
		next=$picked
	done
	[[ -z ${DISK_OF[$next]:-} ]] || retire_host "$next"
}

# map_next OPTION...
map_next() {
	DISK_OF[$next]=$(map_on "$next" hold_time=-1 "$@")
}

host_fault_take_over() {
	pick_next_host
	map_next take_over=1
	start_owner "$next"
}

# The server does not expect the owner back, as that has been seen since its start.
host_fault_replace() {
	pick_next_host
	go_away "$OWNER"
	pick_from rw migration
	map_next "access_mode=$picked"
	start_owner "$next"
}

host_fault_evict() {
	pick_next_host
	put srv "$SERVER_CTL/evict" name=vm
	map_next
	start_owner "$next"
}

host_fault_migrate() {
	local source=$OWNER

	pick_next_host
	map_next access_mode=migration
	pick_from : "come_back $source" "come_back $next" host_fault_reload
	$picked
	await_owner
	clt "kill \$(</run/lab/$source.pid)"
	wait "${WRITER_OF[$source]}" || fail "the source failed: $(<"$SHARE/$source.errors")"
	unmap "${DISK_OF[$source]}"
	start_owner "$next"
	expect_nothing_lost "$source"
}

host_fault_return() {
	pick_next_host
}

host_fault_blip() {
	leave "$OWNER"
	sleep "$pause"
	come_back "$OWNER"
}

host_fault_outage() {
	on_both "$(cut_script link1,link2 "$pause")"
}

start_host_server() {
	srv "modprobe rnbd-server state_dir=$SHARE/state require_exports=Y
		echo name=vm device=/dev/loop0 allow=any access_mode=migration >$SERVER_CTL/add_export"
}

host_fault_reload() {
	srv rmmod rnbd_server
	start_host_server
}

# The old owner is the first that could return.
host_fault_reload_in_take_over() {
	local old=$OWNER

	pick_next_host
	leave "$old"
	map_next take_over=1
	start_owner "$next"
	leave "$next"
	host_fault_reload
	retire_host "$old"
	come_back "$next"
}

# Without a cache, the disk keeps each write that it has acknowledged.
attach_image() {
	srv "modprobe loop; losetup --direct-io=on /dev/loop0 $SHARE/image
		echo 'write through' >/sys/block/loop0/queue/write_cache"
}

host_fault_power_cut() {
	check_consoles
	power_cycle srv
	use_modules srv
	attach_image
	prepare_cuts srv
	start_host_server
}

random_host_fault() {
	local kind next pause

	pick_pause
	pick 100
	for kind in "${HOST_FAULT_KINDS[@]}"; do
		(((picked -= ${kind#*:}) >= 0)) || break
	done
	kind=${kind%:*}
	[[ $kind != power_cut || $2 != no-power-cuts ]] || kind=reload
	[[ $kind != power_cut ]] || ((++POWER_CUTS))
	note "fault $1: $kind (owner $OWNER, $pause s)"
	"host_fault_$kind"
	await_owner
}

# random_host_faults SEED COUNT [no-power-cuts]
random_host_faults() {
	local OWNER='' HAND_OVERS=-1 POWER_CUTS=0 count picked next=a found acked

	echo "Seed $1"
	RANDOM=$1
	build_stamp
	truncate -s 1M "$SHARE/image"
	attach_image
	serve /dev/loop0
	load_client last_path_ms=$((1000 * SLOW))
	prepare_cuts
	map_next
	start_owner a
	for ((count = 1; count <= $2; count++)); do
		random_host_fault $count "${3:-}"
		((count % 50)) || { check_consoles; echo "$count faults"; }
	done
	for next in "${!DISK_OF[@]}"; do
		[[ $next == "$OWNER" ]] || retire_host "$next"
	done
	await_owner
	clt "kill \$(</run/lab/$OWNER.pid)"
	wait "${WRITER_OF[$OWNER]}"
	read_writer_status "$OWNER"
	echo "$2 faults, $HAND_OVERS changes of writer, $POWER_CUTS power cuts, $acked writes, none lost"
}
