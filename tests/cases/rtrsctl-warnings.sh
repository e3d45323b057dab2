# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# rtrsctl says what a change costs, and what it has not done. These run on the host.

. "$LAB/rtrsctl.sh"
. "$LAB/made-up-sysfs.sh"

# closed_by ARGUMENT...: the sessions whose mappings that command names, with '?' for "perhaps".
closed_by() {
	rtrsctl "$@" | sed -nE 's/^(would )?close the mapping of vm1 by session (\w+),.*/\2/p
		s/^would perhaps close the mapping of vm1 by session (\w+),.*/\1?/p' | xargs
}

testcase rtrsctl-closed-mappings on=host
case_rtrsctl_closed_mappings() {
	local options expected

	use_empty_sysfs
	make_up_modules
	make_up_export vm1 ip:192.0.2.0/24,ip:fd00::/16,id:one access_mode=migration
	make_up_session server a one 198.51.100.1@192.0.2.200
	make_up_session server b '' 192.0.2.{2,130}@192.0.2.200 198.51.100.2@192.0.2.200
	make_up_session server c '' fd00:1::2@fd00:1::1
	make_up_mapping vm1 a rw
	make_up_mapping vm1 b migration
	make_up_mapping vm1 c ro
	while IFS='|' read -r options expected; do
		# shellcheck disable=SC2086 # several words
		expect_eq "$(closed_by export change vm1 --dry-run $options)" "$expected" "what $options closes"
	done <<-'END'
		--allow any|
		--id serial|
		--allow id:one,192.0.0.0/22,fd00:1::/64|
		--allow none|a b c
		--allow id:one|b c
		--allow id:one,192.0.2.0/25,fd00:2::/64|b? c
		--allow ::/0|a b
		--allow 0.0.0.0/0|c
		--access ro|a b
		--access rw|b
	END
	expect_eq "$(<"$MADE_UP_SERVER/change_export")" '' 'what the dry runs wrote'
	expect_eq "$(rtrsctl export change vm1 --access ro --json | jq -c '[.changes[] | [.action, .session]]')" \
		'[["change_export",null],["close","a"],["close","b"]]'
	expect_eq "$(closed_by export remove vm1 --force)" 'a b c'

	write_lines rtrs.conf '[export vm1]|device = /dev/vg0/vm1|allow = 192.0.2.0/24 fd00::/16|access = migration'
	expect_eq "$(closed_by apply --config rtrs.conf --dry-run)" a
	sed -i s/vg0/vg1/ rtrs.conf
	expect_eq "$(closed_by apply --config rtrs.conf --force)" 'a b c'
	write_lines rtrs.conf '[server]'
	expect_eq "$(closed_by apply --config rtrs.conf --force --dry-run)" 'a b c'

	# The outcome counts where it was in doubt. Here the write itself ends b's mapping.
	expect_eq "$(closed_by export change vm1 --allow id:one,192.0.2.2,fd00::/16)" ''
	echo vm1 >"$MADE_UP_SERVER/change_export"
	ln -f "$MADE_UP_SERVER"/{change_export,devices/vm1/sessions/b/mapping_path}
	expect_eq "$(closed_by export change vm1 --allow id:one,192.0.2.2,fd00::/16)" b
}

loaded_keys() {
	rtrsctl key list --json | jq -r '.keys[] | .identity + if .old then "/old" else "" end' | xargs
}

testcase rtrsctl-needed-keys on=host
case_rtrsctl_needed_keys() {
	local name vm2='[export vm2]|device = /dev/vg0/vm2|allow = id:away'

	use_empty_sysfs
	make_up_modules
	make_up_keyrings
	for name in away busy idle; do
		rtrsctl key add $name host1.key
	done
	rtrsctl key add --old busy host1.key
	make_up sys/kernel/rtrs-server/identities/id:busy max_sessions=1 max_memory=max
	make_up_export vm1 id:busy
	make_up_export vm2 id:away 'writers=rw away gone'
	make_up_session server lab busy 192.0.2.2@192.0.2.1
	make_up_mapping vm1 lab

	expect_exit 6 'key rtrs:busy stays, as session lab maps vm1' apply_lines "$vm2"
	expect_eq "$(loaded_keys)" 'busy/old away busy'
	expect_eq "$(<sys/kernel/rtrs-server/remove_identity)" '' 'the identity that lost its limits'
	expect_exit 6 'key rtrs:away stays, as session gone may return to vm2' \
		apply_lines "$vm2|[export vm1]|device = /dev/vg0/vm1|allow = any" --force
	expect_eq "$(loaded_keys)" 'busy/old away busy'

	expect_exit 0 "would close .*would remove the server's key rtrs:busy" apply_lines '[server]' --force --dry-run
	apply_lines '[server]' --force
	expect_eq "$(loaded_keys)" ''
	expect_eq "$(<sys/kernel/rtrs-server/remove_identity)" busy 'the identity that lost its limits'

	rtrsctl key add --old busy host1.key
	expect_exit 6 'export vm1 is mapped' apply_lines '[identity busy]|key_file = host1.key'
	expect_eq "$(loaded_keys)" busy 'the keys after a change of keys'
	expect_exit 0 'no longer be able to reconnect: lab' rtrsctl key remove busy
}

testcase rtrsctl-warnings on=host
case_rtrsctl_warnings() {
	local one='[export one]|device = /dev/vg0/one|allow = any' command

	use_empty_sysfs
	expect_exit 1 'warning: starting the server, which listens.*give --client' rtrsctl key add one host1.key
	expect_exit 1 'warning: starting the server' rtrsctl identity limit one --max-sessions 1
	for command in --client --server; do
		expect_exit 1 '^rtrsctl: cannot load the module' rtrsctl key add $command one host1.key
	done

	make_up_modules
	make_up_keyrings
	expect_exit 0 '^$' rtrsctl key add one host1.key
	expect_exit 0 'warning: rtrs.conf:4: exports one and two offer the same device' \
		apply_lines "$one|${one/one/two}" --dry-run
	expect_exit 0 'warning: rtrs.conf:1: export one allows the identity one, which has no key' \
		apply_lines "${one/any/id:one}" --dry-run
	make_up_export one id:two
	make_up_export two id:one device=/dev/vg0/one
	expect_exit 0 '^rtrsctl: warning: export two allows the identity tow, which has no key$' \
		rtrsctl export change two --allow id:one,id:tow
	expect_exit 0 'exports one and two offer the same device' rtrsctl export change two --id serial
	expect_exit 1 'offer the same device.*export one allows the identity two' rtrsctl doctor

	make_up_disk rnbd0 vm1 new
	command='rtrsctl map vm1 127.0.0.1 --session new --identity one --key-file host1.key'
	expect_exit 0 '^/dev/rnbd0$' eval "$command"
	make_up_session client lab one 127.0.0.1@127.0.0.1
	rtrsctl key generate other.key
	expect_exit 0 "warning: other.key is not used.*'rtrsctl key add --client one other.key'" \
		eval "${command/host1.key/other.key}"
	make_up sys/class/rtrs-client/lab nr_io_cons=4
	expect_exit 1 'warning: --connections is not used' rtrsctl map vm2 --session lab --connections 2

	expect_exit 4 '^rtrsctl: 203.0.113.9 is not an address.*with --allow-partial, one is enough' \
		rtrsctl map vm1 127.0.0.1 203.0.113.9@127.0.0.2
	expect_exit 4 '^[^-]*$' rtrsctl map vm1 203.0.113.9@127.0.0.2
}
