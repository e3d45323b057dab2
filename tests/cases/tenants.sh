# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The limits that keep one tenant of a server from costing another: sessions and
# memory for each identity, and IO for each export.

. "$LAB/gate.sh"
. "$LAB/rtrsctl.sh"
. "$ROOT/tests/package/debian.sh"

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

# tenant_iops DISK read|write: the rate of a second of IO.
tenant_iops() {
	run_fio "$1" "--rw=$2" --iodepth=4 --time_based --runtime=1 --output-format=json |
		jq ".jobs[0].$2.iops | floor"
}

# expect_limits DISK DIRECTION:iops|bw_bytes:LIMIT...: all at once, for two seconds.
expect_limits() {
	local spec direction measure limit jobs=() results rate

	for spec in "${@:2}"; do
		jobs+=("--name=$spec" "--rw=${spec%%:*}")
		[[ $spec == *:iops:* ]] || jobs+=(--bs=64k)
	done
	results=$(run_fio "$1" --iodepth=4 --time_based --runtime=2 --output-format=json "${jobs[@]}")
	for spec in "${@:2}"; do
		IFS=: read -r direction measure limit <<<"$spec"
		rate=$(jq "[.jobs[].$direction.$measure] | add | floor" <<<"$results")
		expect_that "$rate <= $limit * 3 / 2 && $rate >= $limit / 4" "the rate under $spec"
	done
}

# expect_export NAME JQ_FILTER VALUE
expect_export() {
	expect_eq "$(srv rtrsctl export list --json |
		jq -r --arg name "$1" "[.exports[] | select(.name == \$name) | $2] | map(tostring) | join(\" \")")" \
		"$3" "$2 of export $1"
}

tenant_has_inflight() {
	(($(clt "awk '{ print \$1 + \$2 }' /sys/block/$1/inflight") >= $2))
}

export_cgroups() {
	srv "find /sys/fs/cgroup/rtrs -mindepth 1 -type d -printf '%f\\n' | sort | xargs"
}

# The tenants have two partitions of one disk, which the IO controller knows only as a whole.
testcase tenants-io-limits on=latest long=6.12,6.1
case_tenants_io_limits() {
	local slow near far alone disk reader

	use_rtrsctl
	load
	ram_disk disk0 64
	srv 'printf ",16M\n,16M\n,16M\n" | sfdisk -q /dev/disk0'
	srv 'rtrsctl export add io.max /dev/disk0p1 --allow any --max-read-iops 30 --max-write-bandwidth 1MiB/s
		rtrsctl export add near /dev/disk0p2 --allow any; rtrsctl export add far /dev/disk0p3 --allow any'
	slow=$(map io.max)
	near=$(map near)
	far=$(clt rtrsctl map far 10.0.1.1 --session other)
	far=${far#/dev/}
	expect_limits "$slow" read:iops:30 write:bw_bytes:1048576

	expect_exit 6 exists srv rtrsctl export add io.max /dev/disk0p1 --allow any --max-read-iops 9
	srv rtrsctl export change io.max --max-write-iops 20 --max-read-bandwidth 500kB
	expect_export io.max '.max_read_iops, .max_write_iops, .max_read_bytes_per_second,
		.max_write_bytes_per_second, .limits_in_force' '30 20 500000 1048576 true'
	expect_export near '.max_read_iops, .limits_in_force' 'null null'
	expect_limits "$slow" write:iops:20 read:bw_bytes:500000

	# This reader would take eight minutes. Its queue alone lasts half a minute.
	alone=$(tenant_iops "$near" read)
	srv rtrsctl export change io.max --max-read-iops 2
	run_fio "$slow" --rw=randread --iodepth=64 --size=4m >/dev/null &
	reader=$!
	wait_until 20 tenant_has_inflight "$slow" 60
	for disk in "$near" "$far"; do
		expect_that "$(tenant_iops "$disk" read) > $alone / 5" "the reads of $disk beside a throttled disk"
	done
	tenant_has_inflight "$slow" 32 || fail 'the throttled reader did not last'
	srv rtrsctl export change io.max --max-read-iops 1M --max-read-bandwidth none
	wait $reader

	srv rtrsctl export change io.max --max-{read,write}-iops=none --max-write-bandwidth none
	expect_that "$(tenant_iops "$slow" write) > 60"
	expect_eq "$(export_cgroups)" ''
	expect_file srv /sys/class/rnbd-server/ctl/exports/io.max/cgroup /
}

# tenants_apply TEXT [OPTION...]: '|' in TEXT ends a line.
tenants_apply() {
	tr '|' '\n' <<<"$1" >"$SHARE/tenants.conf"
	srv "rtrsctl apply --config $SHARE/tenants.conf ${*:2}"
}

testcase tenants-apply
case_tenants_apply() {
	local export='[export vg/a]|device=/tmp/tenant-disk|allow=any' disk
	local identity='[identity one]|key_file=/tmp/tenant.key'
	local limited="$identity|max_sessions=1|max_memory=64M|$export|max_read_iops=20"

	use_rtrsctl
	load
	ram_disk disk0 8
	ram_disk disk1 8
	tenant_keys one
	srv rm -f /tmp/tenant-disk
	tenants_apply "$limited" --dry-run
	srv "[[ ! -e /sys/fs/cgroup/rtrs && ! -e $TENANT_FILES/identities/id:one ]]"
	tenants_apply "$limited"
	expect_eq "$(tenants_apply "$limited")" 'Nothing to change.'

	# The device appears, and later has another number. These guests have no udev to notice.
	srv ln -s /dev/disk1 /tmp/tenant-disk
	expect_exit 1 'problem +the limits of export vg/a are not in force' srv rtrsctl doctor
	expect_match "$(srv rtrsctl export list)" 'max_read_iops=20 \(not in force\)'
	expect_eq "$(tenants_apply "$limited")" 'put the limits of export vg/a back in force'
	srv ln -sf /dev/disk0 /tmp/tenant-disk
	expect_export vg/a .limits_in_force false
	srv rtrsctl export refresh
	disk=$(clt rtrsctl map vg/a 10.0.1.1 --session lab --identity one)
	disk=${disk#/dev/}
	expect_limits "$disk" read:iops:20
	expect_eq "$(srv rtrsctl status --json | jq -c '.identities[] | [.name, .sessions, .max_sessions, .max_memory_bytes]')" \
		'["one",1,1,67108864]'
	expect_eq "$(srv rtrsctl metrics | metric identity_sessions identity)" 'one 1'
	expect_match "$(srv rtrsctl status)" $'\none +1 +1 +[0-9.]+ [KM]iB +64 MiB'

	# Someone removes the cgroup, and the open mapping must get the new one.
	srv "rmdir '/sys/fs/cgroup/rtrs/_vg!a'; rtrsctl export refresh"
	expect_limits "$disk" read:iops:20

	expect_eq "$(tenants_apply "$identity|$export|max_write_iops=2k")" \
		$'give identity one no limits\ngive export vg/a max_write_iops=2000'
	expect_eq "$(srv rtrsctl identity list)" 'No identity has limits.'
	expect_that "$(tenant_iops "$disk" read) > 60"
	expect_eq "$(clt rtrsctl status --json | jq -r '.sessions[0].disks[0] | .state, .last_error' | xargs)" 'open null'
	srv 'rtrsctl identity limit two --max-memory 1.5G; rtrsctl identity limit two --max-sessions 3'
	expect_eq "$(srv rtrsctl identity list --json | jq -c '.identities[] | [.max_sessions, .max_memory_bytes]')" \
		'[3,1610612736]'
	expect_match "$(tenants_apply '[server]' --force)" 'give identity two no limits'
	expect_eq "$(export_cgroups)" ''

	# An export that cannot have its limits is not offered without them.
	expect_exit 1 'need cgroup v2' srv "unshare -m sh -c 'umount /sys/fs/cgroup
		rtrsctl export add b /dev/disk1 --allow any --max-read-iops 5'"
	expect_export b .name ''
}

# A link that is lost keeps a request in a hung disk, and must leave room for the next.
testcase tenants-hung-disk on=latest long=debug
case_tenants_hung_disk() {
	local dir=$TENANT_FILES/identities/id:one disk sick each reader

	use_rtrsctl
	load
	ram_disk disk0 8
	gated_disk
	srv "rtrsctl export add shared /dev/disk0 --allow any --access ro
		rtrsctl export add sick /dev/mapper/gated --allow any --access ro"
	tenant_keys one
	disk=$(tenant_map one a)
	sick=$(clt rtrsctl map sick --access ro --session a)
	put srv $TENANT_FILES/add_identity one
	each=$(get srv $dir/memory)
	close_gate 1 0 128
	clt "dd if=$sick of=/dev/null bs=4k count=1 iflag=direct" &
	reader=$!
	await_held 1
	put srv $dir/max_memory $((each * 3 / 2))
	srv "echo 1 | tee /sys/class/rtrs-server/a/paths/*/disconnect"
	LIMIT=20 clt "dd if=$disk of=/dev/null bs=4k count=1 iflag=direct"
	open_gate 1
	wait $reader
}

# The client's first life ends without a word, so the server still has its session.
testcase tenants-reboot-at-limit on= long=latest
case_tenants_reboot_at_limit() {
	local dir=$TENANT_FILES/identities/id:one

	use_rtrsctl
	load
	ram_disk disk0 8
	srv rtrsctl export add shared /dev/disk0 --allow any --access ro
	tenant_keys one
	tenant_map one a
	srv "rtrsctl identity limit one --max-sessions 1; cat $dir/memory >$dir/max_memory"
	clt "cp /tmp/tenant.key $SHARE"
	pause_guest srv
	power_cycle clt
	load_client
	clt "cp $RUN/modules/rtrsctl/* /run/lab; rtrsctl key add --client one $SHARE/tenant.key"
	resume_guest srv
	tenant_map one a
	expect_file srv $dir/sessions 1
}

tenant_limit_is_set() {
	srv "grep \"^\$(</sys/block/$1/dev) .*riops=50\" /sys/fs/cgroup/system.slice/rtrs-limits.service/_vm1/io.max"
}

# The packages, with systemd and udev.
testcase tenants-systemd on= long=host boots limit=2400
case_tenants_systemd() {
	((EUID == 0)) || skip 'bootstrapping a Debian root needs root'
	copy_debian_root
	install_packages
	boot_debian
	srv 'printf "[export vm1]\ndevice = /dev/disk/by-label/late\nallow = any\nmax_read_iops = 50\n" >/etc/rtrs/conf.d/vm1.conf
		systemctl start rtrs-server; mkswap -q -L late /dev/vdb; udevadm trigger --settle /dev/vdb'
	wait_until 60 tenant_limit_is_set vdb
	srv 'systemctl daemon-reload; systemctl reload rtrs-server; systemctl daemon-reexec'
	tenant_limit_is_set vdb
	srv systemctl restart rtrs-limits
	wait_until 60 tenant_limit_is_set vdb
	srv systemctl stop rtrs-limits
	expect_export vm1 .limits_in_force false
	srv rtrsctl export refresh
	tenant_limit_is_set vdb
	expect_eq "$(srv 'systemctl --failed --no-legend')" '' 'the failed units'
	check_consoles
	stop_guests
}
