# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Draining and restoring a network link for all sessions, on the host.

. "$LAB/rtrsctl.sh"
. "$LAB/made-up-sysfs.sh"

# written_paths FILE: prints "SESSION:SERVER" for each path that was told so, and forgets it.
written_paths() {
	local file paths=()

	for file in sys/class/rtrs-*/*/paths/*/"$1"; do
		[[ $(<"$file") == 1 ]] || continue
		[[ $file =~ /([^/]+)/paths/.*@ip:(.*)/ ]]
		paths+=("${BASH_REMATCH[1]}:${BASH_REMATCH[2]}")
		: >"$file"
	done
	echo "${paths[*]}"
}

# The interface lo rests on base0. No interface has the address of the path over hca1.
testcase rtrsctl-link on=host
case_rtrsctl_link() {
	local far=203.0.113.2@203.0.113.1 link name

	use_empty_sysfs
	make_up_modules
	mkdir -p sys/class/net/{lo/lower_base0,base0,far0,idle0} sys/class/infiniband/hca1/ports/1
	make_up sys/class/infiniband/hca1 parent=far0
	make_up_session client a '' 127.0.0.1@127.0.0.2 $far
	make_up_session client b '' 127.0.0.1@127.0.0.{2,3} $far
	for name in a b; do
		make_up "$(made_up_path $name $far)" hca_name=hca1 hca_port=1
	done

	for link in lo base0 127.0.0.1 127.0.0.0/8; do
		rtrsctl link drain $link
		expect_eq "$(written_paths disconnect)" 'a:127.0.0.2 b:127.0.0.2 b:127.0.0.3' "what $link drains"
	done
	for link in far0 hca1 hca1/1 203.0.113.1; do
		rtrsctl link drain $link
		expect_eq "$(written_paths disconnect)" 'a:203.0.113.1 b:203.0.113.1' "what $link drains"
	done
	expect_eq "$(rtrsctl link drain idle0)" 'Nothing to change.'
	expect_exit 0 '^would disconnect path 127.0.0.1@127.0.0.3 of session b$' rtrsctl link drain 127.0.0.3 --dry-run
	expect_exit 3 'hca is no interface' rtrsctl link drain lo hca
	expect_exit 3 'no path has the address 127.0.0.9' rtrsctl link drain lo 127.0.0.9
	expect_exit 6 'session a has no other.*session b has no other' rtrsctl link drain lo far0
	make_up "$(made_up_path b $far)" detailed_state=waiting
	expect_exit 6 '^rtrsctl: session b has no other connected path[^:]*$' rtrsctl link drain lo
	expect_eq "$(written_paths disconnect)" '' 'what the dry run and the refusals drained'
	expect_eq "$(rtrsctl link drain lo --force --json | jq -r '.changes[].session' | xargs)" 'a b b'
	expect_eq "$(written_paths disconnect)" 'a:127.0.0.2 b:127.0.0.2 b:127.0.0.3'

	make_up_session server c '' 127.0.0.9@127.0.0.1
	expect_exit 6 "serves c; run 'rtrsctl link drain 127.0.0.1'" rtrsctl link drain 127.0.0.9
	expect_eq "$(written_paths disconnect)" '' 'what the server dropped'

	make_up "$(made_up_path a 127.0.0.1@127.0.0.2)" detailed_state=down
	make_up "$(made_up_path b 127.0.0.1@127.0.0.3)" detailed_state=down
	rtrsctl link restore lo
	expect_eq "$(written_paths reconnect)" 'a:127.0.0.2 b:127.0.0.3'
	make_up "$(made_up_path a $far)" 'last_connect_error=it leads to another server than the session had (-ESTALE)'
	expect_exit 1 'session a finds another server' rtrsctl link restore lo
	expect_eq "$(written_paths reconnect)" b:127.0.0.3
}
