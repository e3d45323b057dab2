# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What is compared. $CONTENDER is one of:
#
#   ours         both ends
#   mainline     both ends
#   mainline-n   the same with always_invalidate=N
#   our-client   with mainline's server
#   our-server   with mainline's client
#   nvme         NVMe over Fabrics on RDMA
#   local        the server's disk itself, which only the part "cost" runs
#
# How each is set up within a guest is in the script "in-guest".

ALL_CONTENDERS=(ours mainline mainline-n our-client our-server nvme)

# Mainline's rtrs-core has the name of ours and shares some exports with it. To
# load both in one kernel, build it under other names.
compile_renamed_mainline() {
	local kernel=$1 dir=$2 plain renames

	plain=$(kernel_dir "$kernel")/mainline
	cached "$plain" compile_mainline "$kernel"
	renames=$(awk '$3 ~ /rtrs-core$/ { printf " -D%s=mainline_%s", $2, $2 }' "$plain/Module.symvers")
	cp -r "$(mainline_source "$kernel")"/{rtrs,rnbd} "$plain/Kbuild" "$dir"
	sed -i 's/rtrs-core/rtrs-mainline-core/g' "$dir/rtrs/Makefile"
	kbuild_mainline "$kernel" "$dir" "$dir/rtrs$renames"
}

# build_mixed client|server KERNEL OUT: our modules, but mainline's for that end.
build_mixed() {
	local dir

	dir=$(kernel_dir "$2")/mainline-renamed
	cached "$dir" compile_renamed_mainline "$2"
	build_ours "$2" "$3"
	cp "$dir"/*/*-{"$1",core}.ko "$3"
}

# Two more flavours for the lab's use_modules.
build_our-client() {
	build_mixed server "$@"
}

build_our-server() {
	build_mixed client "$@"
}

transport() {
	[[ $CONTENDER == @(nvme|local) ]] && echo "$CONTENDER" || echo rnbd
}

flavour() {
	[[ $CONTENDER == @(nvme|local|mainline-n) ]] && echo mainline || echo "$CONTENDER"
}

# in_guest SIDE ACTION [ARGUMENT...]
in_guest() {
	on "$1" "TRANSPORT=$(transport) SERVER=$(address srv 1) bash $SHARE/.lab/in-guest ${*:2}"
}

# start_guests OPTION...
start_guests() {
	lab_start "on=$BENCH_KERNEL" "$@"
	equip_guests
}

# Boot new guests of the same shape, whatever state the present ones are in.
replace_guests() {
	stop_guests
	boot_guests "$(mktemp -d "$RUN/guests-XXX")"
	equip_guests
}

equip_guests() {
	local side pid

	cp "$BENCH/in-guest" "$BENCH/jobs.fio" "$SHARE/.lab"
	# The lab's folder goes at exit, and a failure needs the kernels' messages.
	for side in $(sides); do
		pid=$(<"$VM/$side/pid")
		tail -n +1 -f --pid="$pid" "$VM/$side/console.log" >>"$RAW/$side.log" 5>&- 6>&- 7>&- &
	done
}

# serve COUNT [ram]: load both ends, and offer the server's nullb0 and so on,
# which store nothing, or its ram0 and so on.
serve() {
	if (($# == 1)); then
		serve_some "$1" "$1"
	else
		choose_modules
		LIMIT=900 srv "modprobe brd rd_nr=$1 rd_size=1024 max_part=1"
		start_ends ram "$1"
	fi
}

# serve_some OFFERED COUNT: the same with more null disks than are offered. Where cache
# lines are counted, a disk with a single queue would add its own to every contender's.
serve_some() {
	choose_modules
	srv "modprobe null_blk nr_devices=$2 gb=16 hw_queue_depth=128 ${ICOUNT:+submit_queues=$CPUS}"
	[[ $CONTENDER == local ]] || start_ends nullb "$1"
}

choose_modules() {
	local side

	for side in $(sides); do
		use_modules "$side" "$(flavour)"
	done
}

# start_ends PREFIX COUNT: load both ends, and offer disks that the server has.
start_ends() {
	local parameters=''

	[[ $CONTENDER != mainline-n ]] || parameters=always_invalidate=N
	in_guest srv start_server $parameters
	in_guest srv export_disks "$1" "$2"
	in_guest clt start_client
	in_guest clt find_neighbours
}

# attach LINKS: connect to nullb0, and set "connect_us" to how long that took.
attach() {
	local side

	connect_us=$(in_guest clt timed "$(transport)_connect" 0 nullb0 "$1")
	for side in $(sides); do
		in_guest "$side" drop_schedulers
	done
}

# client_disk N: the disk that was connected as the Nth.
client_disk() {
	case $CONTENDER in
	nvme) echo "/dev/nvme$1n1" ;;
	local) echo "/dev/nullb$1" ;;
	*) echo "/dev/rnbd$1" ;;
	esac
}

# client_disks COUNT: as a list for fio.
client_disks() {
	local n

	for ((n = 0; n < $1; n++)); do
		client_disk "$n"
	done | paste -sd:
}

# link_that_sent_more COUNTS: since the client's packets_sent printed those.
link_that_sent_more() {
	awk '{ print ($3 - $1 >= $4 - $2 ? 1 : 2) }' <<<"$1 $(in_guest clt packets_sent)"
}

# Unload the contender. A leak or a kernel report ends the benchmark.
dismiss() {
	if [[ $CONTENDER == nvme ]]; then
		in_guest clt nvme_stop_client
		in_guest srv nvme_stop_server
	fi
	clean_guests
}

# for_contenders FUNCTION [NAME...]: run it for each chosen contender, or only
# for those of them that are named.
for_contenders() {
	local CONTENDER

	for CONTENDER in "${CONTENDERS[@]}"; do
		[[ $# == 1 || " ${*:2} " == *" $CONTENDER "* ]] || continue
		say "$(date +%T) ${1//_/ }: $CONTENDER"
		"$1"
		dismiss
	done
}

# record MEASURE VALUE: one sample of a figure of the present contender.
record() {
	[[ $2 =~ ^-?[0-9.]+$ ]] || die "$CONTENDER: '$2' is no value for $1"
	echo "$CONTENDER $1 $2" >>"$RAW/figures"
}

# run_jobs DISKS RESULT FIO_ARGUMENT...: on the client; $RAW/RESULT gets the JSON.
# $FIO can name a command to run in place of fio.
run_jobs() {
	LIMIT=900 clt "cd $SHARE/.lab; ${FIO:-fio} --filename=$1 --eta=never --output-format=json" \
		"--output=/run/fio.json ${*:3}; cat /run/fio.json" >"$RAW/$2"
}
