# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A disk has one rightful writer (guarantee 9): claims, take-overs and migrations.

. "$LAB/faults.sh"
. "$LAB/two-hosts.sh"
. "$LAB/rtrsctl.sh"
. "$LAB/host-faults.sh"
. "$ROOT/tests/package/manual.sh"

TAKEN_BY_B='^not resumed: another host has had the disk: session b took it at 20[0-9-]+ [0-9:]+ UTC$'

# Sets a, b and held: host a is away with a write, and b has written that block since.
replace_host_a() {
	a=$(map_on a hold_time=-1)
	stamp clt write "/dev/$a" 0 1 1
	go_away a
	hold_write "$a" 0 2
	b=$(map_on b)
	stamp clt fsync "/dev/$b" 0 1 3
}

# expect_a_refused DEVICE [REGEX]
expect_a_refused() {
	come_back a
	expect_job_fails "$held"
	await_stopped "$a" "${2:-$TAKEN_BY_B}"
	stamp srv check "$1" 0 1 3
}

testcase claims-replaced-host long=debug,6.12,6.1
case_claims_replaced_host() {
	local a b held

	hosts_and_ram_disk
	replace_host_a
	unmap "$b"
	expect_a_refused /dev/disk0

	# Neither a reconnect nor a plain remap gives it the disk.
	come_back a
	expect_failure 'Identifier removed' remap "$a" 1
	expect_errno EIO stamp clt write "/dev/$a" 0 1 4

	# A forced one does, and what was cached before does not come with it.
	clt "exec 3</dev/$a; dd if=/dev/urandom of=/dev/$a bs=4k count=1 status=none
		echo force >/sys/block/$a/rnbd/remap_device; sync"
	stamp clt check "/dev/$a" 0 1 3
	expect_working "$a"
}

# The export comes to lead to a second device for the disk, as a multipath link can.
testcase claims-second-way-to-disk
case_claims_second_way_to_disk() {
	local a b

	hosts_and_ram_disk
	srv "modprobe dm-mod; dmsetup create one --table '0 8192 linear /dev/disk0 0'
		dmsetup create two --table '0 8192 linear /dev/disk0 0'; ln -sfn mapper/one /dev/name"
	export_ctl change 'name=vm device=/dev/name id=serial'
	a=$(map_on a)
	srv ln -sfn mapper/two /dev/name
	expect_errno EPERM map_on b
	b=$(map_on b take_over=1)
	await_stopped "$a" "$TAKEN_BY_B"
	srv rm /dev/name
}

testcase claims-outlast-reload on=latest long=debug
case_claims_outlast_reload() {
	local a b held

	hosts_and_ram_disk
	replace_host_a
	leave b
	serve_again
	expect_file srv "$SERVER_CTL/exports/vm/writers" 'rw away b'
	expect_a_refused /dev/disk0
	# The writer has time to return before a third host is believed.
	expect_errno EPERM map_on c
	come_back b
	stamp clt check "/dev/$b" 0 1 3
	expect_file srv "$SERVER_CTL/exports/vm/writers" 'rw open b'
}

testcase claims-outlast-power-cut on= long=latest limit=400
case_claims_outlast_power_cut() {
	local a b held attach="modprobe loop; losetup /dev/loop0 $SHARE/image"

	truncate -s 1M "$SHARE/image"
	srv "$attach"
	serve /dev/loop0
	load_client
	replace_host_a
	put clt "/sys/block/$b/rnbd/hold_time" -1
	leave b
	power_cycle srv
	srv "$attach"
	serve /dev/loop0
	expect_a_refused /dev/loop0
	come_back b
	stamp clt check "/dev/$b" 0 1 3
}

# Bare modules remember for as long as they are loaded, and believe the first to return.
testcase claims-without-state-dir
case_claims_without_state_dir() {
	local a b held

	hosts_and_ram_disk state_dir=
	expect_match "$(srv dmesg | tail)" 'no state_dir'
	replace_host_a
	serve_again
	stamp clt check "/dev/$b" 0 1 3
	expect_a_refused /dev/disk0
	expect_silent ls "$SHARE/state"
}

# lose_state REGEX COMMAND...: the only writer cannot resume once that has happened.
lose_state() {
	unload_server
	hold_write "$a" 0 2
	"${@:2}"
	mark_log srv
	serve /dev/disk0
	expect_logged srv "$1"
	expect_job_fails "$held"
	await_stopped "$a" 'the server has no record'
	remap "$a" force
	stamp clt check "/dev/$a" 0 1 0
}

# poke OFFSET BYTES: into the claims file, in printf's notation.
poke() {
	# shellcheck disable=SC2059
	printf "$2" | dd of="$SHARE/state/claims" bs=1 seek="$1" conv=notrunc status=none
}

# A gzip file ends with the same CRC-32 that a slot has.
make_slot_newer() {
	poke 8 '\2'
	head -c 1024 "$SHARE/state/claims" | tail -c +9 | gzip | tail -c 8 | head -c 4 |
		dd of="$SHARE/state/claims" bs=1 seek=4 conv=notrunc status=none
}

testcase claims-damaged-state on=latest long=debug
case_claims_damaged_state() {
	local a held file=$SHARE/state/claims

	hosts_and_ram_disk
	a=$(map_on a)
	lose_state 'claims has 1 damaged claim' poke 600 x
	lose_state 'claims has 1 damaged claim' truncate -s 300 "$file"
	lose_state 'claims is missing or empty' rm "$file"
	unmap "$a"

	unload_server
	make_slot_newer
	cp "$file" "$SHARE/newer"
	serve /dev/disk0
	expect_logged srv 'claims is from a newer release'
	expect_failure 'No locks available' map_on a
	cmp "$file" "$SHARE/newer"
	map_on a access_mode=ro
	# The server tries again without a reload.
	rm "$file"
	map_on b
}

testcase claims-unwritable-state
case_claims_unwritable_state() {
	local a b held

	hosts_and_ram_disk
	a=$(map_on a)
	mv "$SHARE"/{state,moved}
	come_back a
	expect_working "$a"
	mark_log srv
	expect_failure 'No locks available' map_on b take_over=1
	expect_logged srv 'cannot write .*/claims'
	mv "$SHARE"/{moved,state}
	b=$(map_on b)
	serve_again
	expect_working "$b"
	await_stopped "$a" "$TAKEN_BY_B"
}

# The file is one that an earlier build wrote: host "a" lost /dev/disk0 to host "b".
testcase claims-stored-format
case_claims_stored_format() {
	ram_disk disk0 8
	cp "$ROOT/tests/release/claims-v1" "$(state_dir)/claims"
	mark_log srv
	serve /dev/disk0
	expect_file srv "$SERVER_CTL/exports/vm/writers" 'rw away b'
	[[ $(log_since_mark srv) != *claims* ]] || fail 'the server found fault with the file'
}

# earlier_io_leaves_first OPTION: with which host b maps while a's write is in the disk.
earlier_io_leaves_first() {
	local a held mapper

	build_stamp
	gated_disk
	serve "$GATED"
	load_client
	a=$(map_on a hold_time=-1)
	close_gate 1 3
	hold_write "$a" $((3 * REGION_BLOCKS)) 1
	await_held 1
	bypass_gate 3
	leave a
	map_on b "$1" >"$SHARE/b" &
	mapper=$!
	expect_blocked $mapper 4
	open_gate 1
	wait $mapper
	stamp clt write "/dev/$(<"$SHARE/b")" $((3 * REGION_BLOCKS)) 1 2

	come_back a
	expect_job_fails "$held"
	await_stopped "$a" "$TAKEN_BY_B"
	stamp srv check /dev/backing $((3 * REGION_BLOCKS)) 1 2
}

testcase claims-stuck-write-take-over on=debug run='earlier_io_leaves_first take_over=1'
testcase claims-stuck-write-migration on=latest long=debug run='earlier_io_leaves_first access_mode=migration'

testcase claims-take-over on=latest long=6.12,6.1
case_claims_take_over() {
	local a b held started events

	use_rtrsctl
	hosts_and_ram_disk
	a=$(map_on a hold_time=-1)
	cut_link 1
	hold_write "$a" 0 2
	expect_exit 6 'another client has vm' clt rtrsctl map vm 10.0.2.1 --session b
	srv rtrsctl export change vm --allow-take-over no
	expect_exit 5 'forbids a take-over' clt rtrsctl map vm 10.0.2.1 --session b --take-over
	expect_exit 2 'only for a writer' clt rtrsctl map vm 10.0.2.1 --take-over --access ro
	srv rtrsctl export change vm --allow-take-over yes

	started=$EPOCHREALTIME
	b=$(clt rtrsctl map vm 10.0.2.1 --session b --take-over)
	remark "$(((${EPOCHREALTIME/./} - ${started/./}) / 1000)) ms"
	# The server has not even noticed yet that the host is silent.
	srv "test -e $(session_dir srv a)"
	stamp clt write "$b" 0 1 3

	clt "timeout 50 rtrsctl events a --json >$SHARE/events" &
	events=$!
	wait_until 10 test -e "$SHARE/events"
	sleep 1
	heal_link 1
	expect_job_fails "$held"
	await_stopped "$a" "$TAKEN_BY_B"
	stamp srv check /dev/disk0 0 1 3
	wait_until 10 grep -q '"disk_offline".*session b took it at' "$SHARE/events"
	clt 'pkill -x rtrsctl'
	wait $events || true
	expect_match "$(clt rtrsctl status a)" 'failing .*session b took it at'
	expect_exit 5 'session b took it at.*--force' clt rtrsctl remap "$a"
	expect_exit 6 'another client has vm' clt rtrsctl remap --force "$a"

	# The refused remap has left nothing by which a reconnect could get the disk.
	go_away b
	come_back a
	expect_errno EIO stamp clt write "/dev/$a" 0 1 4
	come_back b
	stamp clt check "$b" 0 1 3
	clt rtrsctl remap --take-over "$a"
	expect_working "$a"
	await_stopped "${b#/dev/}" 'session a took it'
}

testcase claims-evict on=latest long=debug
case_claims_evict() {
	local a b reader held

	use_rtrsctl
	hosts_and_ram_disk
	reader=$(map_on c access_mode=ro)
	expect_exit 3 'no such writer' srv rtrsctl export evict vm
	expect_exit 3 'no export named other' srv rtrsctl export evict other
	a=$(map_on a hold_time=-1)
	b=$(map_on b access_mode=migration)
	go_away a
	hold_write "$a" 0 1
	expect_match "$(srv rtrsctl export list)" 'a \(away\)'
	expect_exit 3 'no such writer' srv rtrsctl export evict vm --session c
	srv rtrsctl export evict vm --session a
	expect_eq "$(srv rtrsctl export list --json | jq -c '.exports[0].writers')" \
		'[{"access_mode":"rw","state":"open","session":"b"}]'

	serve_again
	come_back a
	expect_job_fails "$held"
	await_stopped "$a" "evicted by the server's operator at 20"
	stamp clt check "/dev/$b" 0 1 0
	srv rtrsctl export evict vm
	await_stopped "$b" evicted
	stamp clt check "/dev/$reader" 0 1 0
}

# Each fault must leave both hosts of a migration with their disks.
migration_faults() {
	local host

	for host in a b; do
		go_away $host
		come_back $host
	done
	leave a
	leave b
	serve_again
	come_back "$1"
	await_disk "${!1}" open
	come_back "$2"
}

testcase claims-migration long=debug,6.12,6.1 limit=300
case_claims_migration() {
	local a b

	hosts_and_ram_disk
	a=$(map_on a)
	start_load "$a"
	b=$(map_on b access_mode=migration)
	expect_errno EPERM map_on c access_mode=migration
	migration_faults a b
	migration_faults b a
	stop_load "$a"

	expect_file clt "/sys/block/$b/rnbd/access_mode" migration
	unmap "$a"
	expect_file clt "/sys/block/$b/rnbd/access_mode" rw
	start_load "$b"
	export_ctl change 'name=vm access_mode=rw'
	come_back b
	stop_load "$b"
	expect_errno EPERM map_on a
}

# The host that is unmapped last is the only writer by then, and may keep its claim.
testcase claims-migration-ends-at-unload
case_claims_migration_ends_at_unload() {
	local writers

	hosts_and_ram_disk
	map_on a
	map_on b access_mode=migration
	sleep 2
	unload_client
	writers=$(srv cat "$SERVER_CTL/exports/vm/writers")
	expect_match "writers: $writers" '^writers: (rw away [ab])?$'
}

# keep_open DEVICE: the page cache lasts only while someone has the device open.
keep_open() {
	clt "setsid -f sleep 300 <$1 >/dev/null 2>&1"
}

cached_sum() {
	clt "dd if=$1 bs=4k count=1 status=none | cksum"
}

testcase claims-migration-drops-caches on=latest long=6.12,6.1
case_claims_migration_drops_caches() {
	local a b device before=()

	build_stamp
	ram_disk disk0 8
	truncate -s 8M "$SHARE/image"
	echo 2048, | sfdisk -q "$SHARE/image"
	srv "dd if=$SHARE/image of=/dev/disk0 bs=4k count=1 conv=fsync status=none"
	serve /dev/disk0
	load_client
	a=$(map_on a)
	b=$(map_on b access_mode=migration)
	keep_open "/dev/${b}p1"
	for device in "$b" "${b}p1"; do
		before+=("$(cached_sum "/dev/$device")")
	done

	# The destination reads each block just before the source's last write to it.
	clt "cat /dev/$b /dev/${b}p1 >/dev/null; $STAMP write /dev/$a 0 257 1
		echo normal >/sys/block/$a/rnbd/unmap_device
		for device in $b ${b}p1; do dd if=/dev/\$device bs=4k count=1 status=none | cksum; done" >"$SHARE/seen"
	expect_eq "$(<"$SHARE/seen")" "$(checksum srv /dev/disk0 count=4k; checksum srv /dev/disk0 skip=1M count=4k)"
	[[ $(<"$SHARE/seen") != *@("${before[0]}"|"${before[1]}")* ]] || fail 'the write changed nothing'
}

testcase claims-migration-narrowed
case_claims_migration_narrowed() {
	local a b

	hosts_and_ram_disk
	a=$(map_on a access_mode=migration)
	start_load "$a"
	export_ctl change 'name=vm access_mode=rw'
	wait_until 10 disk_says "$a" access_mode rw
	export_ctl change 'name=vm access_mode=migration'
	b=$(map_on b access_mode=migration)
	export_ctl change 'name=vm access_mode=rw'
	await_stopped "$b" 'not resumed: evicted'
	export_ctl change 'name=vm access_mode=migration'
	expect_failure 'Identifier removed' remap "$b" 1
	stop_load "$a"
}

testcase claims-force-close on=latest long=debug
case_claims_force_close() {
	local host
	local -A disks

	hosts_and_ram_disk
	disks[a]=$(map_on a)
	disks[b]=$(map_on b access_mode=ro)
	# Neither has noticed when it loses its path.
	put clt /sys/module/rnbd_client/parameters/check_interval 0
	for host in a b; do
		put srv "$SERVER_CTL/devices/disk0/sessions/$host/force_close" 1
	done
	serve_again
	for host in a b; do
		await_stopped "${disks[$host]}" 'the server has closed the device by force at 20'
		come_back $host
		expect_errno EIO stamp clt check "/dev/${disks[$host]}" 0 1 0
		remap "${disks[$host]}" 1
		stamp clt check "/dev/${disks[$host]}" 0 1 0
	done
	expect_working "${disks[a]}"
}

# anchor_session HOST: a second disk keeps its session when the first is unmapped.
anchor_session() {
	ram_disk disk1 8
	export_ctl add 'name=anchor device=/dev/disk1 allow=any'
	map anchor "sessname=$1"
}

testcase claims-unmap-in-outage
case_claims_unmap_in_outage() {
	local a

	hosts_and_ram_disk
	a=$(map_on a)
	anchor_session a
	SESSION=a tune last_path_ms=500
	cut_link 1
	stamp clt check "/dev/$a" 0 1 0 &
	await_disk "$a" closed
	unmap "$a" force
	expect_job_fails $!
	expect_file srv "$SERVER_CTL/exports/vm/writers" 'rw open a'
	heal_link 1
	wait_until 20 reads srv "$SERVER_CTL/exports/vm/writers" ''
	map_on b
}

# The first mapping's end is on its way for longer than the client waits for it.
testcase claims-late-release
case_claims_late_release() {
	local a old

	hosts_and_ram_disk
	old=$(map_on a)
	anchor_session a
	SESSION=a tune last_path_ms=60000
	cut_link 1
	unmap "$old"
	put clt "$(session_dir clt a)/add_path" "$(path 2)"
	a=$(map vm sessname=a)
	heal_link 1
	wait_for_path 1 connected 60 a
	mark_log clt
	put clt "$(path_dir clt 2 a)/reconnect" 1
	sleep 3
	expect_working "$a"
	expect_file clt "/sys/block/$a/rnbd/last_error" ''
	expect_file srv "$SERVER_CTL/exports/vm/writers" 'rw open a'
}

# legacy_client FLAVOUR: the server alone keeps out a client that knows no claims.
legacy_client() {
	local a b

	[[ $1 != 1.0.0 ]] || needs_release
	build_stamp
	ram_disk disk0 8
	serve /dev/disk0 sess_queue_depth=8
	load_client "$1"
	a=$(map_on a)
	go_away a
	serve_again
	come_back a
	await_disk "$a" open
	go_away a
	put srv "$SERVER_CTL/evict" name=vm
	b=$(map_on b)
	stamp clt write "/dev/$b" 0 1 3
	unmap "$b"

	serve_again
	mark_log srv
	come_back a
	wait_until 30 has_logged srv 'session a: refused vm .*lost its claim'
	expect_file clt "/sys/block/$a/rnbd/state" closed
	unmap "$a"
	a=$(map_on a)
	stamp clt check "/dev/$a" 0 1 3
}

testcase claims-mainline-client run='legacy_client mainline'
testcase claims-release-client on= long=6.12 run='legacy_client 1.0.0'

testcase claims-release-server on=6.12
case_claims_release_server() {
	local a

	needs_release
	use_rtrsctl
	ram_disk disk0 8
	load_server 1.0.0
	export_ctl add 'name=vm device=/dev/disk0 allow=any'
	load_client ours check_interval=1
	a=$(map_on a)
	expect_exit 5 'too old to hand over vm' clt rtrsctl map vm 10.0.2.1 --session b --take-over
	put srv "$SERVER_CTL/devices/disk0/sessions/a/force_close" 1
	await_stopped "$a" 'the server has closed the device'
	come_back a
	expect_errno EIO stamp clt write "/dev/$a" 0 1 1
	remap "$a" 1
	expect_working "$a"
}

# The same modules with another state directory stand for another machine at that address.
testcase claims-session-keeps-its-server
case_claims_session_keeps_its_server() {
	local a held

	hosts_and_ram_disk
	a=$(map_on a hold_time=-1)
	unload_server
	hold_write "$a" 0 1
	mkdir "$SHARE/other"
	serve /dev/disk0 "state_dir=$SHARE/other"
	wait_until 30 clt "grep 'another server' $(path_dir clt 1 a)/last_connect_error"
	expect_blocked "$held" 2
	expect_file clt "/sys/block/$a/rnbd/io_state" holding
	unload_server
	serve /dev/disk0
	wait "$held"
}

# The client guest runs a second server, which the session's second path leads to.
testcase claims-stray-path-never-serves
case_claims_stray_path_never_serves() {
	local disk stray held

	stray=ip:$(address clt 2)@ip:$(address clt 2)
	build_stamp
	ram_disk disk0 8
	load
	disk=$(map /dev/disk0 "path=$(path 1)" "path=$stray" allow_partial=1 hold_time=-1)
	load_modules clt server
	wait_until 30 clt "grep 'another server' $(session_dir clt)/paths/$stray/last_connect_error"
	path_control clt 1 disconnect
	hold_write "$disk" 0 1
	expect_blocked "$held" 4
	expect_file clt "$(session_dir clt)/paths/$stray/state" disconnected
	path_control clt 1 reconnect
	wait "$held"
	stamp srv check /dev/disk0 0 1 1
}

testcase claims-manual
case_claims_manual() {
	use_rtrsctl
	use_modules clt
	ram_disk disk0 8
	load_server "state_dir=$(state_dir)"
	srv 'rtrsctl export add vm1 /dev/disk0 --allow any'
	follow_page Documentation/moving-disks.rst
	expect_manual_was_right
}

testcase claims-random-faults on= long=latest limit=400 run='random_host_faults 1 25 no-power-cuts'
