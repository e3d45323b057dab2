# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Loading the modules, making disks, mapping them and running IO.

MAP_DEVICE=/sys/class/rnbd-client/ctl/map_device

default_flavour() {
	echo "${RTRS_FLAVOUR:-ours}"
}

# The flavour that guest $1 uses.
flavour_of() {
	cat "$(guest_dir "$1")/flavour" 2>/dev/null || default_flavour
}

# ours_on SIDE: for checks of behaviour in which we differ from mainline.
ours_on() {
	[[ $(flavour_of "$1") == @(ours|1.0.0|1.1.0) ]]
}

# use_modules SIDE [FLAVOUR]: what modprobe will load there from now on.
use_modules() {
	local flavour=${2:-$(default_flavour)} root

	root=$(staged_modules "$KERNEL" "$flavour")
	echo "$flavour" >"$(guest_dir "$1")/flavour"
	on "$1" "ln -sfn $root/lib/modules/$RELEASE /lib/modules/$RELEASE"
}

# load_modules SIDE client|server [FLAVOUR] [PARAMETER=VALUE...]
load_modules() {
	local side=$1 role=$2 flavour='' known parameter rtrs='' rnbd=''

	shift 2
	if [[ $# -gt 0 && $1 != *=* ]]; then
		flavour=$1
		shift
	fi
	use_modules "$side" "$flavour"
	known=$(modinfo -F parm "$RUN/modules/$KERNEL-$(flavour_of "$side")"/lib/modules/*/updates/"rnbd-$role.ko")
	for parameter; do
		if [[ $'\n'$known == *$'\n'"${parameter%%=*}":* ]]; then
			rnbd+=" $parameter"
		else
			rtrs+=" $parameter"
		fi
	done
	on "$side" "${rtrs:+modprobe rtrs-$role$rtrs && }modprobe rnbd-$role$rnbd"
}

# load_server [FLAVOUR] [PARAMETER=VALUE...], for either of its two modules
load_server() {
	load_modules srv server "$@"
}

load_client() {
	load_modules clt client "$@" || return
	[[ $(flavour_of clt) != mainline ]] || find_neighbours
}

# load [SERVER_PARAMETER=VALUE...]: both ends, in the default flavour.
load() {
	load_server "$@"
	load_client "$(default_flavour)"
}

unload_server() {
	srv guest unload_server
}

unload_client() {
	clt guest unload_client
}

# load_test_module SIDE tests/FOLDER/NAME [PARAMETER=VALUE...]
load_test_module() {
	local file needs

	[[ -e $(guest_dir "$1")/flavour ]] || use_modules "$1"
	file=$(staged_test_module "$KERNEL" "$2")
	needs=$(modinfo -F depends "$file")
	on "$1" "${needs:+modprobe -a ${needs//,/ } && }insmod $file ${*:3}"
}

# null_disk NAME MIB [ATTRIBUTE=VALUE...]: the server's /dev/NAME, which stores
# nothing. The attributes are null_blk's.
null_disk() {
	local setting script="[[ -d /sys/module/null_blk ]] || modprobe null_blk nr_devices=0
		mkdir /sys/kernel/config/nullb/$1; cd /sys/kernel/config/nullb/$1"

	for setting in "size=$2" "${@:3}" power=1; do
		script+="; echo ${setting#*=} >${setting%%=*}"
	done
	srv "$script"
}

# ram_disk NAME MIB [ATTRIBUTE=VALUE...]: the same, but it keeps its data.
ram_disk() {
	null_disk "$1" "$2" memory_backed=1 discard=1 "${@:3}"
}

# map DEVICE [OPTION...]: prints the client's disk, such as "rnbd0". The session
# is "lab" and has both links, unless the options say otherwise.
map() {
	local options="${*:2}" session=lab link

	[[ " $options" == *" path="* ]] || options+=" path=$(path 1) path=$(path 2)"
	[[ ! $options =~ sessname=([^ ]*) ]] || session=${BASH_REMATCH[1]}
	link="${MAP_DEVICE%/*}/devices/${1//\//!}@$session"
	clt "echo 'sessname=$session device_path=$1 $options' >$MAP_DEVICE
		cd -P '$link'; echo \${PWD##*/}" || return
	# Under its default policy, mainline 7.3's client fails some IO on healthy paths.
	[[ $(flavour_of clt) != mainline ]] ||
		put clt "$(session_dir clt "$session")/mpath_policy" round-robin
}

# unmap DISK [force]
unmap() {
	put clt "/sys/block/$1/rnbd/unmap_device" "${2:-normal}"
}

# session_dir SIDE [SESSION]
session_dir() {
	[[ $1 == clt ]] && echo "/sys/class/rtrs-client/${2:-lab}" || echo "/sys/class/rtrs-server/${2:-lab}"
}

# path_dir SIDE LINK [SESSION]
path_dir() {
	echo "$(session_dir "$1" "${3:-lab}")/paths/$(path "$2")"
}

# wait_for_path LINK connected|disconnected [SECONDS] [SESSION]
wait_for_path() {
	wait_until "${3:-60}" reads clt "$(path_dir clt "$1" "${4:-lab}")/state" "$2"
}

# path_requests LINK [SESSION]: how many reads and writes the client sent on it.
path_requests() {
	get clt "$(path_dir clt "$@")/stats/rdma" | awk '{ print $1 + $3 }'
}

# start_writer DISK [FIO_OPTION...]: verified IO in the background, which is under
# way when this returns and goes on until stop_writer.
start_writer() {
	local before

	before=$(get clt "/sys/block/$1/stat")
	rm -f "$SHARE/stop"
	until [[ -e $SHARE/stop ]]; do
		LIMIT=150 fio_verify "$@" --loops=2
	done &
	WRITER=$!
	wait_until 90 disk_was_used "$1" "$before"
}

disk_was_used() {
	none_reads clt "/sys/block/$1/stat" "$2"
}

# Fails if any of the writer's IO did.
stop_writer() {
	touch "$SHARE/stop"
	wait "$WRITER"
}

# run_fio DISK OPTION...: direct IO on the client. Any error fails it. Options
# before a --name hold for all jobs.
run_fio() {
	[[ $* == *--name=* ]] || set -- "$@" --name=job
	clt "fio --filename=/dev/$1 --direct=1 --ioengine=libaio --thread --eta=never" \
		"--clocksource=clock_gettime --disk_util=0 --verify_state_save=0" \
		"--randseed=$RANDOM ${*:2}"
}

# fio_verify DISK [OPTION...]: write at random, read it all back and compare.
fio_verify() {
	run_fio "$1" --rw=randwrite --bs=4k --iodepth=16 --size=2m --verify=crc32c \
		--verify_fatal=1 "${@:2}" >/dev/null
}

# verify_sizes DISK: sizes on both sides of the transport's limits, from buffers
# and at offsets that are aligned to a sector only. It uses the first 6 MiB.
verify_sizes() {
	local size bytes offset=512 jobs=()

	for size in 512 4096 4608 7680 8192 8704 15872 16384 16896 65536 126976 127488 131072 \
		1048576 1049088; do
		bytes=$((size * (size > 200000 ? 1 : size > 10000 ? 3 : 8)))
		jobs+=("--name=$size" --stonewall "--bs=$size" "--size=$bytes" "--offset=$offset")
		jobs+=("--iomem_align=$((size % 4096))")
		offset=$((offset + bytes))
	done
	fio_verify "$1" --iodepth=4 "${jobs[@]}" --name=mixed --stonewall --bsrange=512-256k \
		--iomem_align=512 --iodepth=32 --offset=4m --size=2m
}

# checksum SIDE FILE [DD_OPERAND...]: of a disk's content, past the page cache.
checksum() {
	on "$1" "dd if=$2 iflag=direct,skip_bytes,count_bytes bs=1M status=none ${*:3} | cksum"
}

# expect_same_data DISK DEVICE [DD_OPERAND...]: the client sees what the server has.
expect_same_data() {
	local seen stored

	seen=$(checksum clt "/dev/$1" "${@:3}")
	stored=$(checksum srv "$2" "${@:3}")
	expect_eq "$seen" "$stored" "the checksum of $1"
}

# [COUNT_ON=SIDE] count_calls FUNCTION...: start counting these kernel functions in each guest.
count_calls() {
	local name script='cd /sys/kernel/tracing; [[ ! -e events/lab ]] || echo 0 >events/lab/enable; : >kprobe_events'

	for name; do
		script+="; echo 'p:lab/$name $name' >>kprobe_events"
	done
	"${COUNT_ON:-on_both}" "$script; echo 1 >events/lab/enable"
}

# calls FUNCTION [SIDE]: the count so far, in one guest or in all.
calls() {
	"${2:-on_both}" cat /sys/kernel/tracing/kprobe_profile |
		awk -v name="$1" '$1 == name { sum += $2; found = 1 } END { print sum; exit !found }'
}

# has_settled FUNCTION SIDE: is that counted function no longer called again and again?
has_settled() {
	local before

	before=$(calls "$@")
	sleep 1
	(($(calls "$@") - before < 10))
}
