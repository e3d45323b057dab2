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

# start_reads DISK COUNT [FIO_OPTION...]: sets "reader" to a job that sends them all at
# once, on both CPUs.
start_reads() {
	LIMIT=150 run_fio "$1" --rw=randread --bs=4k "--iodepth=$(($2 / 2))" "--number_ios=$(($2 / 2))" \
		--numjobs=2 --cpus_allowed=0,1 --cpus_allowed_policy=split "${@:3}" >/dev/null &
	reader=$!
}

reads_promptly() {
	LIMIT=15 clt "for cpu in 0 1; do
		taskset -c \$cpu dd if=/dev/$1 of=/dev/null bs=4k count=20 iflag=direct status=none
	done"
}

# expect_prompt DISK: it serves both CPUs, and the job "reader" is still waiting afterwards.
expect_prompt() {
	reads_promptly "$1"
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

HUNG=/sys/module/test_disk/parameters/hung

# One round of the slow reads takes 6 s.
testcase backends-slow-disk on=latest long=debug,6.12,6.1
case_backends_slow_disk() {
	local slow healthy reader

	load
	null_disk healthy 16
	null_disk slow 16 irqmode=2 completion_nsec=200000000 hw_queue_depth=4
	put srv /sys/block/slow/queue/scheduler none
	healthy=$(map /dev/healthy)
	slow=$(map /dev/slow)
	start_reads "$slow" 128 --number_ios=0 --time_based --runtime=140
	wait_until 30 has_inflight clt "$slow" 32
	expect_prompt "$healthy"
	kill "$reader"
	wait_until 30 unmap "$slow"
}

testcase backends-hung-disk long=debug,6.12,6.1
case_backends_hung_disk() {
	local disk healthy reader writer

	load
	load_test_module srv tests/modules/test-disk tags=4
	null_disk healthy 16
	healthy=$(map /dev/healthy)
	disk=$(map /dev/testdisk)
	# The block layer refuses some of these at first, for want of a tag or for their size.
	verify_sizes "$disk"

	put srv "$HUNG" Y
	start_reads "$disk" 32
	wait_until 30 has_inflight clt "$disk" 16
	LIMIT=150 fio_verify "$disk" --size=256k &
	writer=$!
	wait_until 30 clt "read -r _ writes </sys/block/$disk/inflight; ((writes))"
	expect_prompt "$healthy"
	put srv "$HUNG" N
	wait "$reader"
	wait "$writer"
}

# sick_disks COUNT: host a gets /dev/mapper/sick1 and so on, and each holds a write
# of the job "held".
sick_disks() {
	null_disk backing 16
	srv "modprobe dm-mod
		for n in {1..$1}; do dmsetup create sick\$n --table '0 2048 linear /dev/backing 0'; done"
	clt "for n in {1..$1}; do
		echo sessname=a path=$(path 1) device_path=/dev/mapper/sick\$n hold_time=-1 >$MAP_DEVICE
	done"
	srv "dmsetup suspend --nolockfs sick{1..$1}"
	LIMIT=150 clt "for disk in ${MAP_DEVICE%/*}/devices/*sick*@a; do
		dd if=/dev/zero of=/dev/\$(basename \$(realpath \$disk)) bs=4k count=1 oflag=direct &
	done 2>/dev/null; wait" &
	held=$!
	wait_until 30 prints "$1" clt "cat /sys/block/rnbd*/inflight | awk '{ n += \$2 } END { print n }'"
}

# Each OPEN of a sick disk waits 2 s for host a's write, and is then sent again.
testcase backends-sick-opens on=latest long=debug
case_backends_sick_opens() {
	local count=20 held mappers

	load
	null_disk healthy 16
	null_disk keeper 16
	sick_disks $count
	map /dev/keeper sessname=b "path=$(path 2)"
	clt "for n in {1..$count}; do
		echo sessname=b device_path=/dev/mapper/sick\$n take_over=1 >$MAP_DEVICE & jobs+=(\$!)
	done; for job in \${jobs[@]}; do wait \$job; done" &
	mappers=$!
	wait_until 30 srv "(( \$(dmesg | tail -n 40 | grep -c 'session b: refused') >= 3 ))"
	LIMIT=10 clt "for _ in 1 2 3; do
		echo sessname=b device_path=/dev/healthy >$MAP_DEVICE
		echo normal >'${MAP_DEVICE%/*}/devices/!dev!healthy@b/rnbd/unmap_device'
	done"
	is_running $mappers
	srv "dmsetup resume sick{1..$count}"
	wait $mappers
	wait "$held"
}

an_open_hangs() {
	srv 'grep -qs test_disk_open /proc/[0-9]*/stack'
}

# The client gives up an OPEN that hangs, which must not leave a mapping when it ends.
testcase backends-abandoned-open long=debug
case_backends_abandoned_open() {
	load
	load_test_module srv tests/modules/test-disk
	null_disk healthy 16
	map /dev/healthy
	put srv "$HUNG" Y
	clt "echo \$\$ >/run/lab/mapper.pid; echo sessname=lab device_path=/dev/testdisk >$MAP_DEVICE" &
	wait_until 30 an_open_hangs
	clt "kill -KILL \$(</run/lab/mapper.pid)"
	expect_job_fails $!
	put srv "$HUNG" N
	wait_until 30 reads srv /sys/module/test_disk/refcnt 0
	wait_until 30 map /dev/testdisk sessname=other
}

# The session goes through an outage while an OPEN hangs in the disk's driver.
testcase backends-hung-open on=latest long=debug,6.12,6.1
case_backends_hung_open() {
	local healthy mapper

	load
	load_test_module srv tests/modules/test-disk
	null_disk healthy 16
	healthy=$(map /dev/healthy hold_time=-1)
	put srv "$HUNG" Y
	map /dev/testdisk &
	mapper=$!
	wait_until 30 an_open_hangs
	srv "echo 1 | tee $(session_dir srv)/paths/*/disconnect"
	reads_promptly "$healthy"
	put srv "$HUNG" N
	# The outage may have ended that attempt.
	wait $mapper || wait_until 30 map /dev/testdisk
}

# The session ends while one of its disks cannot be closed, and its client comes back.
testcase backends-hung-close on=latest long=debug
case_backends_hung_close() {
	local disk healthy opener

	load
	load_test_module srv tests/modules/test-disk
	null_disk healthy 16
	healthy=$(map /dev/healthy hold_time=-1)
	disk=$(map /dev/testdisk hold_time=-1)
	put srv "$HUNG" Y
	LIMIT=150 srv ': </dev/testdisk' &
	opener=$!
	wait_until 30 an_open_hangs
	clt "echo 1 | tee $(session_dir clt)/paths/*/disconnect"
	wait_until 30 srv "[[ ! -d $(session_dir srv) ]]"
	# The mapping's files outlast the transport's session, which waits 2 s for them.
	sleep 3
	expect_file srv /sys/class/rnbd-server/ctl/devices/testdisk/sessions/lab/stat '([0-9]+ ){6}0 0'
	clt "echo 1 | tee $(session_dir clt)/paths/*/reconnect"
	reads_promptly "$healthy"
	put srv "$HUNG" N
	wait $opener
	fio_verify "$disk" --size=256k
}

# Host a's session lasts as long as its write, but is no reason to refuse host b.
testcase backends-absent-host on=latest long=debug
case_backends_absent_host() {
	local held

	load
	ram_disk healthy 8
	sick_disks 1
	map /dev/healthy sessname=a "path=$(path 1)"
	expect_errno EPERM map /dev/healthy sessname=b "path=$(path 2)"
	leave a
	wait_until 15 map /dev/healthy sessname=b "path=$(path 2)" >"$SCRATCH/disk"
	fio_verify "$(<"$SCRATCH/disk")" --size=256k
	srv "test -e $SERVER_CTL/devices/dm-0/sessions/a; dmsetup resume sick1"
	come_back a
	wait "$held"
}
