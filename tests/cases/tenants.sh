# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The limits that keep one tenant of a server from costing another: sessions and
# memory for each identity, and IO for each export.

. "$LAB/rtrsctl.sh"

TENANT_FILES=/sys/kernel/rtrs-server

# tenant_keys IDENTITY...: gives both ends a secret for each.
tenant_keys() {
	on_both "umask 077; echo 0123456789abcdef0123456789abcdef >/tmp/tenant.key"
	srv "for name in $*; do rtrsctl key add \$name /tmp/tenant.key; done"
	clt "for name in $*; do rtrsctl key add --client \$name /tmp/tenant.key; done"
}

# tenant_map IDENTITY SESSION: maps the export "shared" over link 1, and prints the disk.
tenant_map() {
	clt rtrsctl map shared 10.0.1.1 --access ro --identity "$1" --session "$2"
}

tenant_logged() {
	wait_until 10 srv "dmesg | grep -F '$1'"
}

testcase tenants-identity-limits on=latest long=debug,6.1
case_tenants_identity_limits() {
	local dir=$TENANT_FILES/identities/id:one disk each limit

	use_rtrsctl
	load
	ram_disk disk0 32
	srv rtrsctl export add shared /dev/disk0 --allow any --access ro
	tenant_keys one two

	# A limit that is set later finds the present use counted, queues included.
	disk=$(tenant_map one a)
	put srv $TENANT_FILES/add_identity one
	expect_file srv $dir/sessions 1
	each=$(get srv $dir/memory)
	expect_that "$each > $(get srv /sys/class/rtrs-server/a/memory)"
	srv "cd $TENANT_FILES; echo .. >add_identity; printf ' ..\\r\\n' >remove_identity"
	expect_errno EEXIST put srv $TENANT_FILES/add_identity one
	expect_errno EINVAL put srv $TENANT_FILES/add_identity 'one two'
	expect_errno EINVAL put srv $dir/max_sessions -1

	put srv $dir/max_sessions 1
	expect_failure 'too many sessions' tenant_map one b
	tenant_logged 'max_sessions of identity one is reached'
	tenant_map two c
	put srv $dir/max_sessions max

	# The limits fall on the queues, and on the receive buffers.
	for limit in $((each * 5 / 4)) $((each * 2 - 32768)); do
		srv "dmesg -C; echo $limit >$dir/max_memory"
		expect_failure 'out of memory' tenant_map one b
		tenant_logged 'max_memory of identity one is reached'
		wait_until 10 reads srv $dir/memory "$each"
	done
	tenant_map two d

	# Load stops at three quarters, beyond one borrowed request, and leaves room for a session.
	limit=$((each * 5))
	put srv $dir/max_memory $limit
	run_fio "${disk#/dev/}" --rw=read --bs=1m --iodepth=32 --size=32m --readonly
	expect_that "$(get srv $dir/memory) <= $limit * 3 / 4"
	tenant_map one b

	# Lowered limits throw nobody out, and IO goes on with borrowed buffers.
	srv "echo 0 >$dir/max_memory; echo 0 >$dir/max_sessions"
	run_fio "${disk#/dev/}" --rw=read --bs=1m --iodepth=8 --size=8m --readonly
	expect_file srv $dir/sessions 2
	clt rtrsctl unmap --all
	wait_until 10 reads srv $dir/memory 0
	expect_file srv $dir/sessions 0
}
