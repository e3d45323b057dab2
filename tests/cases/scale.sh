# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Work on many sessions or exports takes time in proportion to their count.

. "$LAB/faults.sh"
. "$LAB/rtrsctl.sh"

# make_up_server EXPORTS: a sysfs and a file that agree. One export in sixteen is mapped.
make_up_server() {
	local ctl=sys/class/rnbd-server/ctl n dir

	rm -rf sys
	mkdir -p $ctl/{exports,devices} sys/module/r{trs,nbd}_server/parameters
	echo 1 >$ctl/exports_required
	echo 0 >sys/module/rtrs_server/parameters/keyring
	seq -f "$ctl/exports/vm%g" "$1" | xargs mkdir
	seq -f "$ctl/devices/dm-%g/sessions/host" 1 16 "$1" | xargs mkdir -p
	for ((n = 1; n <= $1; n++)); do
		dir=$ctl/exports/vm$n
		echo "vm$n" >$dir/name
		echo "/dev/vg0/vm$n" >$dir/device
		echo rw >$dir/access_mode
		echo any >$dir/allow
		((n % 16 != 1)) || echo "vm$n" >$ctl/devices/dm-$n/sessions/host/mapping_path
		printf '[export vm%d]\ndevice = /dev/vg0/vm%d\nallow = any\n' $n $n
	done >all.conf
	echo '[server]' >none.conf
}

# Prints the milliseconds of CPU that five commands take for that many exports.
cost_of_exports() {
	local TIMEFORMAT='%3U %3S'

	make_up_server "$1"
	{ time {
		rtrsctl apply --server --dry-run --config all.conf >same
		rtrsctl apply --server --dry-run --config none.conf >removed 2>kept || true
		rtrsctl export list --json >listed
		rtrsctl status --json >shown
		rtrsctl metrics >counted
	}; } 2>took
	awk '{ print int(($1 + $2) * 1000) }' took
	expect_eq "$(<same)" 'Nothing to change.'
	expect_eq "$(grep -c 'is mapped by host' kept) $(grep -c 'would remove export' removed)" \
		"$(($1 / 16)) $(($1 - $1 / 16))" 'the exports that are kept and removed'
	expect_eq "$(jq '.exports | length' listed)" "$1"
	expect_eq "$(jq '[.sessions[].disks[]] | length' shown) $(grep -c '^rtrs_disk_up' counted)" \
		"$(($1 / 16)) $(($1 / 16))" 'the mappings that are shown'
}

testcase scale-many-exports on= long=host
case_scale_many_exports() {
	local few many

	cached "$RUN/modules/rtrsctl" build_rtrsctl guest -O2
	PATH=$RUN/modules/rtrsctl:$PATH
	export RTRSCTL_SYSFS=$SCRATCH/sys
	cd "$SCRATCH" || exit
	few=$(cost_of_exports 1024)
	many=$(cost_of_exports 16384)
	remark "$few ms for 1,024 and $many ms for 16,384"
	expect_that "$many < 3 * 16 * $few" 'the time for 16 times as many'
}

# Prints the milliseconds that unloading takes with that many sessions, whose server is gone.
time_to_unload() {
	local began

	load sess_queue_depth=8
	LIMIT=900 clt "for i in {1..$1}; do
		echo sessname=s\$i path=ip:10.0.1.1 device_path=/dev/disk0 access_mode=ro \
			nr_io_cons=1 >$MAP_DEVICE; done"
	unload_server
	await_paths disconnected 120
	began=${EPOCHREALTIME/./}
	LIMIT=300 clt rmmod rnbd_client
	echo $(((${EPOCHREALTIME/./} - began) / 1000))
	unload_client
}

testcase scale-many-sessions on= long=latest limit=1500
case_scale_many_sessions() {
	local few many

	ram_disk disk0 8
	few=$(time_to_unload 50)
	many=$(time_to_unload "${SESSIONS:-500}")
	remark "$few ms for 50 and $many ms for ${SESSIONS:-500}"
	expect_that "$many * 50 < 3 * ${SESSIONS:-500} * $few" 'the time for more sessions'
}
