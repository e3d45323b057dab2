# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What users of earlier releases have must keep working: their modules as peers, their
# rtrsctl, the files that they stored, and programs written against their API.

. "$LAB/peer.sh"
. "$LAB/rtrsctl.sh"

# release_peer CLIENT SERVER: authenticate, lose each path in turn, then the server.
release_peer() {
	local disk link

	needs_release
	load_server "$2" require_auth=Y
	load_client "$1"
	set_secret srv rtrs:alice "${SECRET[alice]}"
	set_secret clt rtrs:alice "${SECRET[bob]}"
	ram_disk disk0 8
	expect_errno EKEYREJECTED map /dev/disk0 identity=alice
	set_secret clt rtrs:alice "${SECRET[alice]}"
	disk=$(map /dev/disk0 identity=alice)
	expect_file srv "$(path_dir srv 1)/features" 'ext auth.*'
	verify_sizes "$disk"
	fio_verify "$disk" --iodepth_batch=16 --size=1m
	expect_same_data "$disk" /dev/disk0
	expect_no_path_lost

	tune mpath_policy=round-robin
	start_load "$disk"
	for link in 1 2; do
		cut_link $link
		wait_for_path $link disconnected
		await_io "$disk"
		heal_link $link
		wait_for_path $link connected
	done
	# The server's modules are upgraded under IO.
	restart_server ours
	set_secret srv rtrs:alice "${SECRET[alice]}"
	await_io "$disk" 60
	stop_load "$disk"
	unmap "$disk"
}

testcase release-client on=6.12 limit=300 run='release_peer 1.0.0 ours'
testcase release-server on=6.12 limit=300 run='release_peer ours 1.0.0'
testcase release-1.1-client on= long=latest limit=300 run='release_peer 1.1.0 ours'
testcase release-1.1-server on= long=latest limit=300 run='release_peer ours 1.1.0'

# The key files are made by that release too.
prepare_release_files() {
	needs_release
	use_rtrsctl
	use_release_rtrsctl
	use_modules srv ours
	use_modules clt ours
	ram_disk disk0 8
	ram_disk disk1 8
	cp "$ROOT"/tests/release/*.conf "$SHARE"
	srv "cd $SHARE; rtrsctl-1.0.0 key generate host1.key; rtrsctl-1.0.0 key generate old.key"
}

# apply_release_files TOOL
apply_release_files() {
	srv "$1 apply --config $SHARE/server.conf"
	clt "$1 apply --config $SHARE/client.conf"
}

# Both machines' settings as the kernel has them.
applied_settings() {
	srv 'cd /sys/module/rtrs_server/parameters; grep . require_auth *_mb max_{sessions,paths,connections,handshakes}
		cd /sys/class/rnbd-server/ctl/exports; grep . */{device,access_mode,allow,id}'
	clt "cd $(session_dir clt); grep . *_ms *_s mpath_policy max_reconnect_attempts ack_timeout retry_count identity
		ls paths; cd /sys/block; grep . rnbd*/rnbd/{mapping_path,access_mode,hold_time,io_timeout}"
}

# Release 1.0.0's own tool shows what the files mean.
testcase release-configuration
case_release_configuration() {
	local meant applied

	prepare_release_files
	apply_release_files rtrsctl-1.0.0
	meant=$(applied_settings)
	expect_match "$meant" 'max_paths:8.*serial-1.*dead_path_ms:2000.*hold_time:300'
	unload_client
	unload_server

	apply_release_files rtrsctl
	applied=$(applied_settings)
	expect_eq "$applied" "$meant" "the settings that today's rtrsctl applied"
	expect_eq "$(on_both "rtrsctl save | sed 's|/etc/rtrs/host1.old|$SHARE/old|; s|/etc/rtrs|$SHARE|' >/tmp/saved.conf
		rtrsctl apply --dry-run --config /tmp/saved.conf" | uniq)" 'Nothing to change.' 'the plan for the saved state'
	fio_verify rnbd0 --size=256k
}

testcase release-rtrsctl
case_release_rtrsctl() {
	local tool=rtrsctl-1.0.0 side old new

	prepare_release_files
	srv "$tool key add host1 $SHARE/host1.key; $tool export add vm1 /dev/disk0 --allow id:host1"
	expect_exit 5 'no export named vm2' clt "$tool map vm2 10.0.1.1 --identity host1 --key-file $SHARE/host1.key"
	expect_eq "$(clt "$tool map vm1 10.0.1.1 --session lab --identity host1 --key-file $SHARE/host1.key")" /dev/rnbd0
	clt "$tool path add lab 10.0.2.1; $tool path reconnect lab 10.0.1.1; $tool set vm1 hold_time=7
		$tool resize vm1 4M --force; $tool top --count 1; $tool doctor 10.0.1.1"
	fio_verify rnbd0 --size=256k
	expect_match "$(clt "$tool metrics")" 'rtrs_disk_up\{[^}]*\} 1'
	expect_match "$(srv "$tool export list")" 'vm1 +/dev/disk0 +rw +id:host1 +lab'
	expect_eq "$(clt "$tool status --json" | jq -c '.sessions[0] | [.paths[].state, .disks[0].hold_time, .disks[0].size_bytes]')" \
		'["connected","connected",7,4194304]'

	# Today's JSON has every member of that release's, with a value of the same type.
	for side in srv clt; do
		old=$(on $side "$tool status --json")
		new=$(on $side 'rtrsctl status --json')
		expect_eq "$(jq -nc --argjson old "$old" --argjson new "$new" \
			'[$old | paths as $p | select(getpath($p) != null and (getpath($p) | type) != ($new | getpath($p) | type)) | $p]')" \
			'[]' "the members that $side's status lost"
	done
	expect_exit 6 'mapped by lab' srv "$tool export remove vm1"
	clt "$tool unmap vm1"
	srv "$tool export remove vm1"
}

testcase release-api-example
case_release_api_example() {
	local dir

	needs_release
	use_modules srv ours
	use_modules clt ours
	dir=$(release_example)
	srv "modprobe rtrs-server; insmod $dir/example-server.ko"
	clt "modprobe rtrs-client; insmod $dir/example-client.ko path=$(path 1)"
	put clt /sys/kernel/rtrs_note hello
	expect_file clt /sys/kernel/rtrs_note 'note of example: hello'
	put clt "$(path_dir clt 1 example)/reconnect" 1
	wait_until 10 put clt /sys/kernel/rtrs_note again
	expect_file clt /sys/kernel/rtrs_note 'note of example: again'
}
