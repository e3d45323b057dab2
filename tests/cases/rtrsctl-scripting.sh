# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What scripts rely on in rtrsctl: help, JSON and exit codes. These run on the host.

. "$LAB/rtrsctl.sh"
. "$LAB/made-up-sysfs.sh"

testcase rtrsctl-help on=host
case_rtrsctl_help() {
	local commands command group help name names

	use_empty_sysfs
	commands=$(rtrsctl --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  )')
	while read -r command; do
		# shellcheck disable=SC2086 # a command can be two words
		expect_match "$(rtrsctl $command --help)" "^Usage: rtrsctl $command .*  --json "
	done <<<"$commands"
	for group in $(grep ' ' <<<"$commands" | cut -d' ' -f1 | uniq); do
		expect_eq "$(rtrsctl "${group^}" --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  )')" \
			"$(grep "^$group " <<<"$commands")" "the commands in the help of $group"
	done
	help=$(rtrsctl set --help)
	names=$(grep -oP '^\t\{ "\K[a-z_]+(?=", OF_)' "$ROOT/tools/rtrsctl/setting.c")
	for name in $names; do
		expect_match "$help" $'\n'"  $name +[a-z]"
	done
	expect_match "$(rtrsctl get --help)" 'of a disk:.  hold_time [^(]*\(-1 to 604800\)'
}

# expect_changes CHANGES ARGUMENT...: each change is its action, name and session.
expect_changes() {
	expect_eq "$(rtrsctl --json "${@:2}" | jq -r '[.exit_status, (.changes[] | .action, .name, .session)] |
		map(values) | join(" ")')" "0 $1" "the changes of '${*:2}'"
}

testcase rtrsctl-json on=host
case_rtrsctl_json() {
	local path=ip:127.0.0.1@ip:127.0.0.2 status=0

	use_empty_sysfs
	make_up_modules
	make_up_keyrings
	make_up_session client lab '' 127.0.0.1@127.0.0.{2,3}
	make_up_disk rnbd0 vm1 lab
	make_up_export vm1 any
	make_up sys/kernel/rtrs-server/identities/id:one max_sessions=max max_memory=max

	expect_changes 'unmap rnbd0 lab' unmap vm1
	expect_changes 'resize rnbd0 lab' resize vm1 1M
	expect_changes 'remap rnbd0 lab' remap vm1
	expect_changes 'set rnbd0 lab' set vm1 hold_time=5
	expect_changes 'set lab' set lab dead_path_ms=500
	expect_changes 'add_path ip:127.0.0.1@ip:127.0.0.4 lab' path add lab 127.0.0.4
	expect_changes "remove_path $path lab" path remove lab 127.0.0.2
	expect_changes "disconnect_path $path lab" path disconnect lab 127.0.0.2
	expect_changes "reconnect_path $path lab" path reconnect lab 127.0.0.2
	expect_changes 'change_export vm1' export change vm1 --access ro
	expect_changes 'evict vm1 lab' export evict vm1 --session lab
	expect_changes 'remove_export vm1' export remove vm1
	expect_changes 'limit_identity one' identity limit one --max-sessions 2
	expect_changes 'generate_key new.key' key generate new.key
	expect_changes 'add_key rtrs:one' key add one new.key
	expect_changes 'remove_key rtrs:one' key remove one
	expect_match "$(rtrsctl key generate - --json | jq -r .secret)" '^[0-9a-f]{64}$'
	expect_eq "$(rtrsctl export refresh --json)" \
		'{"exit_status":0,"dry_run":false,"changes":[],"warnings":[],"errors":[]}'

	write_lines rtrs.conf '[session lab]|path = 127.0.0.2 127.0.0.3|[disk vm2]'
	expect_changes 'unmap rnbd0 lab set lab map vm2 lab' apply --client --dry-run --config rtrs.conf
	expect_eq "$(apply_lines '[session lab]|path = 127.0.0.2 127.0.0.3|dead_path_ms = 500|[disk vm1]|hold_time = 5' \
		--client --json | jq -c .changes)" '[]'

	# The interface gets its RDMA device after the first round.
	write_lines rtrs.conf '[soft-roce]|interface = late0'
	rtrsctl apply --server --retry --config rtrs.conf --json >rounds 2>err &
	wait_until 20 test -s rounds
	make_up sys/class/infiniband/rxe0 parent=late0
	wait $!
	expect_eq "$(jq -sc '[.[0], .[-1]] | map([.exit_status, (.errors | length)])' rounds)" '[[3,1],[0,0]]'

	rtrsctl unmap $'a"\e' --json >out 2>err || status=$?
	expect_eq "$status $(jq -c '[.exit_status, .changes, .errors]' out)" '3 [3,[],["no mapped disk named a\"\\x1b"]]'
	expect_eq "$(<err)" 'rtrsctl: no mapped disk named a"\x1b'
	expect_eq "$(rtrsctl status none --json 2>/dev/null || echo $?)" 3 'the output of a reader that fails'
}

testcase rtrsctl-exit-codes on=host
case_rtrsctl_exit_codes() {
	local dir status reason

	use_empty_sysfs
	make_up_modules
	make_up_session client lab '' 127.0.0.1@127.0.0.2
	dir=$(made_up_path lab 127.0.0.1@127.0.0.2)
	ln -sf /dev/full "$dir/reconnect"
	while read -r status reason; do
		echo "$reason" >"$dir/last_connect_error"
		expect_exit "$status" 'cannot connect 127.0.0.1@127.0.0.2: ' rtrsctl path reconnect lab 127.0.0.2
	done <<-'END'
		5 server refused: wrong identity or secret (-EKEYREJECTED)
		5 the server does not know the secret (-129)
		5 no secret for this identity in the keyring (-ENOKEY)
		5 server refused: it does not serve this address (-EADDRNOTAVAIL)
		6 server refused: another client has this session name (-EADDRINUSE)
		4 no answer from the server: connecting (-ETIMEDOUT)
		4
	END
	mkdir "${dir%/*}"/ip:127.0.0.1@ip:127.0.1.{1..127}
	expect_exit 1 'session lab has 128 paths' rtrsctl path add lab 127.0.0.3
	expect_exit 2 'rtrs.conf:1: a session has at most 128' apply_lines "[session a]|path = $(echo 127.0.1.{1..129})"
}

testcase rtrsctl-stable-path on=host
case_rtrsctl_stable_path() {
	local map=(rtrsctl map vg/é 127.0.0.1 --session 'a,b' --json) link=dev/disk/by-path/rnbd-vg_é@a_b job

	use_empty_sysfs
	make_up_modules
	make_up_disk rnbd1 vg/é a,b
	make_up sys/block/rnbd1 'mapping=vg!é@a,b'
	expect_eq "$("${map[@]}" 2>&1 | jq -c .)" '{"device":"/dev/rnbd1","session":"a,b","stable_path":null}'

	# udev is busy, and has yet to remove the link of an earlier disk.
	make_up run/udev control queue
	mkdir -p "${link%/*}"
	ln -s ../../rnbd0 $link
	: >"$MADE_UP_CLIENT/map_device"
	"${map[@]}" >out &
	job=$!
	wait_until 20 test -s "$MADE_UP_CLIENT/map_device"
	sleep 0.2
	expect_eq "$(<out)" '' 'the output before the link exists'
	ln -sfn ../../rnbd1 $link
	wait $job
	expect_eq "$(jq -r .stable_path out)" "/$link"

	rm $link run/udev/queue
	expect_exit 0 'udev has not made /dev/disk/by-path/.*"stable_path": null' "${map[@]}"
}
