# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A configuration that people and programs share: conf.d, [keep] and save. These run on the host.

. "$LAB/rtrsctl.sh"
. "$LAB/made-up-sysfs.sh"

# planned_maps [OPTION...]
planned_maps() {
	rtrsctl apply --dry-run --json "$@" | jq -r '.changes[] | select(.action == "map") | .name + "@" + .session' | xargs
}

testcase rtrsctl-drop-ins on=host
case_rtrsctl_drop_ins() {
	local dir=etc/rtrs/conf.d

	use_empty_sysfs
	mkdir -p $dir
	expect_exit 2 'neither .*/rtrs.conf nor' rtrsctl apply
	mv host1.key $dir
	write_lines $dir/b.conf '[disk two]|[session b]|path = 127.0.0.1|identity = b|key_file = host1.key'
	expect_eq "$(planned_maps)" two@b
	write_lines etc/rtrs/rtrs.conf '[session a]|path = 127.0.0.1|[disk one]'
	printf '\xef\xbb\xbf[Disk three]\r\n\tSession = a\r\n' >$dir/c.conf
	echo 'not read' | tee $dir/{.hidden.conf,d.conf~,d.conf.dpkg-old} >/dev/null
	expect_eq "$(planned_maps)" 'one@a three@a two@b'
	expect_eq "$(planned_maps --config etc/rtrs/rtrs.conf)" 'one@a three@a two@b'
	expect_exit 1 'conf.d/c.conf is valid' rtrsctl doctor --config etc/rtrs
	cp -a etc/rtrs copy
	expect_eq "$(planned_maps --config copy)" 'one@a three@a two@b'
	expect_eq "$(planned_maps --config copy/rtrs.conf)" one@a

	write_lines $dir/d.conf '[disk one]'
	expect_exit 2 'd.conf:1: \[disk one\] is already at .*/rtrs.conf:3' rtrsctl apply
	write_lines $dir/d.conf '[disk four]'
	expect_exit 2 'd.conf:1: \[disk four\] needs a session' rtrsctl apply
	write_lines $dir/d.conf 'hold_time = 5'
	expect_exit 2 'd.conf:1: hold_time stands before any' rtrsctl apply
	: >$dir/d.conf
	expect_exit 2 'd.conf:1: the file is empty' rtrsctl apply
	ln -sf missing $dir/d.conf
	expect_exit 2 'cannot read .*/d.conf' rtrsctl apply
	rm -r $dir
	ln -s missing $dir
	expect_exit 2 'cannot read .*/conf.d' rtrsctl apply
}

testcase rtrsctl-keep on=host
case_rtrsctl_keep() {
	local keep='[keep]|disk = *@job-*|Disk = vg/*|[Keep]|export = pvc-*, other|identity = csi-?' name

	use_empty_sysfs
	make_up_modules
	make_up_keyrings
	make_up_session client job-1 '' 127.0.0.1@127.0.0.1
	make_up_session client lab '' 127.0.0.1@127.0.0.1
	make_up_disk rnbd0 vm1 job-1
	make_up_disk rnbd1 vg/a/b lab
	make_up_disk rnbd2 vm1 lab
	make_up_export pvc-1 any
	make_up_export vm1 any
	for name in csi-1 csi-10; do
		rtrsctl key add $name host1.key
		rtrsctl key add --client $name host1.key
		make_up sys/kernel/rtrs-server/identities/id:$name max_sessions=1
	done
	expect_eq "$(apply_lines "$keep" --dry-run)" "would remove the server's key rtrs:csi-10
would remove export vm1
would give identity csi-10 no limits
would unmap /dev/rnbd2 (vm1@lab), as it is not in the file
would remove the client's key rtrs:csi-10"
	expect_eq "$(apply_lines "$keep|[export pvc-1]|device = /dev/vg0/pvc-1|allow = id:csi-1" --dry-run --json |
		jq -c '[.warnings, (.changes[] | select(.action == "change_export").name)]')" '[[],"pvc-1"]'
	expect_exit 2 "rtrs.conf:2: \[keep\] has no key 'session'" apply_lines '[keep]|session = a'
}

testcase rtrsctl-save on=host
case_rtrsctl_save() {
	local line saved

	use_empty_sysfs
	rtrsctl save >saved.conf
	expect_eq "$(rtrsctl apply --config saved.conf)" 'Nothing to change.'

	make_up_modules
	make_up_keyrings
	make_up sys/module/rnbd_server/parameters listen_addrs=192.0.2.1,ip:fd00::1 state_dir=/var/lib/rtrs
	rtrsctl key add host1 host1.key
	rtrsctl key add --old host1 host1.key
	rtrsctl key add --client host1 host1.key
	make_up sys/kernel/rtrs-server/identities/id:host1 max_sessions=max max_memory=67108864
	make_up_export vg/a id:host1,ip:192.0.2.0/24 access_mode=ro 'id="7"' allow_take_over=0
	make_up_export '#2' none
	make_up_session client a host1 127.0.0.1@127.0.0.2 0.0.0.0@127.0.0.3
	make_up_session client ';b' '' 127.0.0.1@127.0.0.2
	make_up sys/class/rtrs-client/a port=4321 dead_path_ms=900 'mpath_policy=round-robin (RR: 0)'
	make_up_disk rnbd0 vm1 a
	make_up_disk rnbd1 vm1 ';b'
	make_up_disk rnbd2 vm2 a
	make_up sys/block/rnbd2/rnbd access_mode=ro hold_time=-1

	expect_exit 0 'warning: [^ ]*/etc/rtrs/host1.old.key does not exist' rtrsctl save
	mkdir -p etc/rtrs
	cp -p host1.key etc/rtrs/host1.key
	cp -p host1.key etc/rtrs/host1.old.key
	rtrsctl save >saved.conf 2>&1
	expect_eq "$(rtrsctl apply --dry-run --config saved.conf 2>&1)" 'Nothing to change.'
	saved=$(<saved.conf)
	for line in 'interface = lo' 'listen = ip:192.0.2.1' 'max_paths = 128' 'state_dir = /var/lib/rtrs' \
		'path = 127.0.0.1@127.0.0.2' 'path = 127.0.0.3' '[disk vm2]'; do
		grep -qxF "$line" saved.conf || fail "no line '$line' in: $saved"
	done
	[[ $saved$(rtrsctl save --json) != *"$(<host1.key)"* ]] || fail 'the output has the secret'
	expect_eq "$(rtrsctl save --client --json | jq -r '[.sections[].type] | unique[]' | xargs)" 'disk session soft-roce'

	make_up "$(made_up_path a 127.0.0.1@127.0.0.2)" tos=104
	make_up_disk rnbd3 $'x\n[server]' a
	expect_exit 0 "tos of path .* is left out.*the disk 'x.x0a.server.' is left out" rtrsctl save --client
}
