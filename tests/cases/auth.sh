# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Authentication between our modules. Forged handshakes are in peer.sh.

. "$LAB/peer.sh"
. "$LAB/rtrsctl.sh"

# expect_unseen SIDE TEXT: in neither the kernel's log nor our files in sysfs.
expect_unseen() {
	local shown

	# Some of the files cannot be read, so the status of grep says nothing.
	shown=$(on "$1" 'dmesg; cat /proc/keys; grep -rs . /sys/class/r{trs,nbd}-*/*/ \
		/sys/module/r{trs,nbd}_*/parameters || :')
	[[ $shown == */parameters/require_auth:* ]] || fail "the files of $1 were not read"
	[[ $shown != *"$2"* ]] || fail "$1 shows a secret"
}

expect_authenticated() {
	expect_file srv "$(session_dir srv)/identity" alice
	expect_file srv "$(path_dir srv "$1")/features" 'ext auth'
	expect_file clt "$(path_dir clt "$1")/features" 'ext auth'
}

testcase auth-required on=latest long=6.12,6.1
case_auth_required() {
	load require_auth=Y sess_queue_depth=12
	ram_disk disk0 8
	set_secret srv rtrs:alice "${SECRET[alice]}"

	mark_log srv
	expect_errno ENOKEY map /dev/disk0
	expect_errno ENOKEY map /dev/disk0 identity=alice
	peer_client required-auth
	set_secret clt rtrs:alice "${SECRET[bob]}"
	expect_errno EKEYREJECTED map /dev/disk0 identity=alice
	set_secret clt rtrs:bob "${SECRET[bob]}"
	expect_errno EKEYREJECTED map /dev/disk0 identity=bob
	wait_until 10 has_logged srv "path $(path '[12]') refused: authentication is required"
	wait_until 10 has_logged srv "session lab: path $(path '[12]') refused: wrong secret"
	wait_until 10 has_logged srv "session lab: path $(path '[12]') refused: no secret for"
	set_secret srv rtrs:bob fifteen-letters
	set_secret clt rtrs:bob fifteen-letters
	expect_errno ENOKEY map /dev/disk0 identity=bob
	expect_eq "$(srv ls /sys/class/rtrs-server)" '' "the server's sessions"

	put srv "$(parameters srv)/require_auth" N
	put clt "$(parameters clt)/require_auth" Y
	expect_errno ENOKEY map /dev/disk0
	set_secret clt rtrs:alice "${SECRET[alice]}"
	disk=$(map /dev/disk0 identity=alice)
	expect_authenticated 1
	fio_verify "$disk" --size=256k
	expect_unseen srv "${SECRET[alice]}"
	expect_unseen clt "${SECRET[alice]}"
	expect_failure 'not supported|denied' srv "keyctl read \$(keyctl rlist \$(<$(parameters srv)/keyring) | cut -d' ' -f1)"
}

reconnect_both() {
	path_control clt 1 reconnect
	path_control clt 2 reconnect
	expect_authenticated 2
	await_io "$disk"
}

testcase auth-new-secret on=latest long=debug
case_auth_new_secret() {
	local new=the-new-secret-of-alice

	load sess_queue_depth=12
	give_secrets srv
	give_secrets clt
	ram_disk disk0 8 irqmode=2 completion_nsec=20000000
	disk=$(map /dev/disk0 identity=alice hold_time=-1 nr_io_cons=1)
	start_load "$disk" 2

	set_secret srv rtrs-old:alice "${SECRET[alice]}"
	set_secret srv rtrs:alice $new
	reconnect_both
	set_secret clt rtrs:alice $new
	srv "keyctl clear \$(<$(parameters srv)/keyring)"
	set_secret srv rtrs:alice $new
	reconnect_both

	note "a path cannot come back with the old secret; the other one carries on"
	set_secret clt rtrs:alice "${SECRET[alice]}"
	expect_errno ENOTCONN path_control clt 1 reconnect
	expect_file clt "$(path_dir clt 1)/last_connect_error" '.*(secret|EKEYREJECTED).*'
	await_io "$disk"
	set_secret clt rtrs:alice $new
	path_control clt 1 reconnect

	note "a server that comes back without the secret is not trusted"
	restart_server sess_queue_depth=12
	wait_until 30 clt "grep -qE 'secret|EKEYREJECTED' $(path_dir clt 2)/last_connect_error"
	expect_file clt "$(disk_file state)" closed
	set_secret srv rtrs:alice $new
	await_paths connected
	expect_authenticated 1
	stop_load "$disk"
}

# The commands of the security page.
testcase auth-closed-server
case_auth_closed_server() {
	local prompt command

	use_rtrsctl
	load sess_queue_depth=12
	ram_disk vdb 8
	on_both mkdir -p /etc/rtrs
	while read -r -u 3 prompt command; do
		if [[ $command == scp* ]]; then
			srv "cp -p /etc/rtrs/host1.key $SHARE"
			clt "cp -p $SHARE/host1.key /etc/rtrs"
		else
			on "$([[ $prompt == server# ]] && echo srv || echo clt)" "$command"
		fi
	done 3< <(grep -E '^ +(server|client)# ' Documentation/security.rst)
	fio_verify rnbd0 --size=256k
	expect_errno ENOKEY map vm1
	expect_errno ENOENT map /dev/vdb identity=host1
	on_both rm -r /etc/rtrs
}

testcase auth-mainline-server
case_auth_mainline_server() {
	load_server mainline sess_queue_depth=8
	load_client ours
	give_secrets clt
	ram_disk disk0 8
	expect_errno ENOPROTOOPT map /dev/disk0 identity=alice
}
