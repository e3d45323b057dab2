# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A disk of the server that hangs, crawls or is throttled costs no other disk anything.

. "$LAB/faults.sh"
. "$LAB/two-hosts.sh"

CGROUPS=/sys/fs/cgroup

# io_takes DISK read|write COUNT [SIZE]: prints the milliseconds for that many in a row.
io_takes() {
	local transfer="if=/dev/$1 of=/dev/null iflag=direct"

	[[ $2 == read ]] || transfer="if=/dev/zero of=/dev/$1 oflag=direct"
	clt "start=\${EPOCHREALTIME/.}; dd $transfer bs=${4:-4k} count=$3 status=none
		echo \$(((\${EPOCHREALTIME/.} - start) / 1000))"
}

# has_inflight SIDE DISK COUNT: does it have at least that many requests?
has_inflight() {
	on "$1" "read -r reads writes </sys/block/$2/inflight; ((reads + writes >= $3))"
}

# start_reads DISK COUNT: sets "reader" to a job that sends them all at once, on both CPUs.
start_reads() {
	LIMIT=150 run_fio "$1" --rw=randread --bs=4k "--iodepth=$(($2 / 2))" "--number_ios=$(($2 / 2))" \
		--numjobs=2 --cpus_allowed=0,1 --cpus_allowed_policy=split >/dev/null &
	reader=$!
}

# expect_prompt DISK: it serves both CPUs, and the job "reader" is still waiting afterwards.
expect_prompt() {
	LIMIT=15 clt "for cpu in 0 1; do
		taskset -c \$cpu dd if=/dev/$1 of=/dev/null bs=4k count=20 iflag=direct status=none
	done"
	is_running "$reader" || fail "$1 has waited for its neighbour"
}

# limit_io CGROUP DEVICE LIMIT...
limit_io() {
	srv "echo \$(stat -Lc %Hr:%Lr $2) ${*:3} >$CGROUPS/$1/io.max"
}

testcase backends-cgroup-option on=latest long=debug
case_backends_cgroup_option() {
	local good='name=vm device=/dev/disk0 allow=any' file=$SERVER_CTL/exports/vm/cgroup

	load_server
	export_ctl add "$good"
	expect_file srv "$file" /
	expect_errno EINVAL export_ctl change 'name=vm cgroup=tenant'
	if srv "test ! -e $CGROUPS/cgroup.procs"; then
		expect_errno EOPNOTSUPP export_ctl change 'name=vm cgroup=/tenant'
		expect_match "$(srv dmesg | tail -n 1)" 'needs a kernel with CONFIG_BLK_CGROUP'
		export_ctl change 'name=vm cgroup=/'
		return
	fi
	expect_failure 'No such process' export_ctl add "$good name=new cgroup=/tenant"
	expect_match "$(srv dmesg | tail -n 1)" 'add_export: new: its cgroup does not exist'
	srv "mkdir $CGROUPS/tenant"
	expect_errno EOPNOTSUPP export_ctl change 'name=vm allow=none cgroup=/tenant'
	expect_match "$(srv dmesg | tail -n 1)" 'its cgroup lacks the io controller'
	expect_eq "$(srv "cd $SERVER_CTL/exports; ls; cat vm/allow vm/cgroup" | xargs)" 'vm any /'

	put srv "$CGROUPS/cgroup.subtree_control" +io
	export_ctl change 'name=vm CGroup=/tenant'
	srv "rmdir $CGROUPS/tenant"
	export_ctl change 'name=vm allow=none'
	expect_file srv "$file" /tenant
	export_ctl change 'name=vm cgroup=/'
	wait_until 30 srv "grep -qx 'nr_dying_descendants 0' $CGROUPS/cgroup.stat"
}

testcase backends-throttle on=latest long=6.12,6.1
case_backends_throttle() {
	local disk near far reader name

	load
	for name in disk0 near far; do
		null_disk $name 16
	done
	srv "echo +io >$CGROUPS/cgroup.subtree_control; mkdir $CGROUPS/tenant $CGROUPS/other
		modprobe dm-mod; dmsetup create stacked --table '0 32768 linear /dev/disk0 0'"
	export_ctl add 'name=vm device=/dev/mapper/stacked allow=any cgroup=/tenant'
	export_ctl add 'name=near device=/dev/near allow=any'
	export_ctl add 'name=far device=/dev/far allow=any cgroup=/other'
	disk=$(map vm)
	near=$(map near)
	far=$(map far sessname=far)

	# A limit holds on the exported device, and on one below it.
	limit_io tenant /dev/mapper/stacked riops=20
	expect_that "$(io_takes "$disk" read 30) >= 1000" 'the time for 30 reads at 20 a second'
	limit_io tenant /dev/disk0 wbps=1048576
	expect_that "$(io_takes "$disk" write 24 64k) >= 1000" 'the time for 1.5 MiB at 1 MiB/s'

	limit_io tenant /dev/mapper/stacked riops=2
	start_reads "$disk" 128
	wait_until 30 has_inflight clt "$disk" 32
	expect_prompt "$near"
	expect_prompt "$far"
	export_ctl change 'name=vm cgroup=/other'
	expect_prompt "$disk"
	limit_io tenant /dev/mapper/stacked riops=max
	wait "$reader"

	# The mapping gains a limit, and loses it when the cgroup goes with requests in it.
	export_ctl change 'name=near cgroup=/tenant'
	limit_io tenant /dev/near riops=10
	expect_that "$(io_takes "$near" read 15) >= 1000" 'the time for 15 reads at 10 a second'
	start_reads "$near" 32
	wait_until 30 has_inflight clt "$near" 8
	srv "rmdir $CGROUPS/tenant"
	wait "$reader"
	expect_that "$(io_takes "$near" read 200) < 10000" 'the time for 200 reads without a limit'
	expect_eq "$(srv dmesg | awk '/rnbd_server.* opened (vm|near|far) / { n++ }
		/rnbd_server.*no state_dir/ { n = 0 } END { print n }')" 3 'the number of opens'
}
