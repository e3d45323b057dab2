# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "isolation": how long a healthy disk waits while its neighbour in the
# same session is in trouble, and how many paths congestion costs.

. "$LAB/workload.sh"
. "$LAB/congestion.sh"

# No request of the healthy disk is awaited for longer than this many seconds.
PATIENCE=8
TROUBLES=(full_queue full_buffers few_tags silent_link forced_unmap timeout large_frames)
# Mainline's RNBD has no IO timeout, and an NVMe host cannot drop just one namespace.
IMPOSSIBLE='mainline:timeout nvme:forced_unmap'
CONGESTION_ROUNDS=2

neighbour_disk() {
	[[ $CONTENDER == nvme ]] && echo /dev/nvme0n2 || echo /dev/rnbd1
}

# attach_both DEVICE [NULL_BLK_ATTRIBUTE...]: the healthy disk and its neighbour, over
# both links. The neighbour is the server's nullb1, or dm-0 on top of that.
attach_both() {
	local connect_us links=2

	# NVMe-oF gets its second link together with the neighbour.
	[[ $CONTENDER != nvme ]] || links=1
	choose_modules
	ram_disk nullb0 8
	null_disk nullb1 1024 "${@:2}"
	[[ $1 != dm-0 ]] || srv "modprobe dm-mod; dmsetup create sick --table '0 2097152 linear /dev/nullb1 0'"
	start_ends nullb 1
	attach $links
	in_guest srv offer_neighbour "$1"
	in_guest clt attach_neighbour "$1"
	in_guest clt drop_schedulers
}

# load_neighbour DIRECTION SIZE DEPTH: return once it takes no more requests.
load_neighbour() {
	LIMIT=300 clt "exec fio --name=neighbour --filename=$(neighbour_disk) --ioengine=libaio --direct=1 \
		--thread --eta=never --disk_util=0 --clocksource=clock_gettime --norandommap --time_based \
		--runtime=300 --rw=$1 --bs=$2 --iodepth=$3" &>>"$RAW/$CONTENDER.$trouble.log" &
	in_guest clt await_backlog "$(neighbour_disk)" >"$RAW/$CONTENDER.$trouble.backlog"
}

hang_neighbour() {
	srv dmsetup suspend --nolockfs sick
	load_neighbour "$@"
}

# watch_healthy KIB: write and read back that much, one request at a time.
watch_healthy() {
	echo 0 0 0 >"$SHARE/healthy.status"
	LIMIT=300 clt "echo \$\$ >/run/watcher.pid
		exec $STAMP watch $(client_disk 0) $SHARE/healthy.status $(($1 / 4))" \
		2>"$RAW/$CONTENDER.$trouble.errors" &
	WATCHER=$!
	await_requests 4
}

# watched_until SECOND REQUESTS: have the clock and the healthy disk both got that far,
# or has the disk failed or stalled?
watched_until() {
	local requests rounds longest_wait

	kill -0 "$WATCHER" 2>/dev/null || return 0
	read_load_status healthy
	((longest_wait > PATIENCE * 1000 || (SECONDS >= $1 && requests >= $2)))
}

# await_requests COUNT: that many more of the healthy disk's, unless it fails or stalls.
await_requests() {
	local requests rounds longest_wait

	read_load_status healthy
	wait_until 60 watched_until 0 $((requests + $1))
}

# Sets "link". Some policies leave one path idle, and a fault there would show nothing.
find_watched_link() {
	local before

	before=$(in_guest clt packets_sent)
	await_requests 20
	link=$(link_that_sent_more "$before")
}

# watch_beside KIB COMMAND...: the healthy disk is in use while the command fills the
# neighbour's queue, as blk-mq keeps shared tags only for disks that are. Filling it
# takes the guests' only CPUs, so the waits that ended meanwhile do not count.
watch_beside() {
	watch_healthy "$1"
	"${@:2}"
	clt 'kill -USR1 $(</run/watcher.pid) || true'
}

# Each trouble_NAME provokes it, and leaves the healthy disk being watched. It may
# change "seconds", for which the watch goes on, and "proof", a command that succeeds
# afterwards if the trouble has come about.
trouble_full_queue() {
	attach_both dm-0
	watch_beside 4 hang_neighbour randrw 4k 1024
}

# Reads take the same buffers as writes, and leave the links free for the healthy disk.
trouble_full_buffers() {
	attach_both dm-0
	watch_beside 1024 hang_neighbour randread 1m 128
}

trouble_few_tags() {
	attach_both nullb1 hw_queue_depth=4 irqmode=2 completion_nsec=200000000
	watch_beside 4 load_neighbour randread 4k 128
}

# A few requests reach both paths, and are far from filling a queue.
hang_with_few_requests() {
	hang_neighbour randrw 4k 8
	watch_healthy 4
}

trouble_silent_link() {
	local link

	attach_both dm-0
	hang_with_few_requests
	find_watched_link
	cut_link "$link"
	proof="in_guest clt paths_up_are 1"
}

# Ours first gives cached data 5 s. Mainline's unmap does not end while the disk hangs.
trouble_forced_unmap() {
	attach_both dm-0
	hang_with_few_requests
	unmap rnbd1 force &>>"$RAW/$CONTENDER.$trouble.log" &
	seconds=8 proof="clt test ! -e /sys/block/rnbd1"
	[[ $CONTENDER == ours ]] || proof+=" || kill -0 $!"
}

trouble_timeout() {
	attach_both dm-0
	in_guest clt time_neighbour_out 3
	hang_with_few_requests
	in_guest clt has_requests "$(neighbour_disk)"
	seconds=8 proof="grep 'timed out' '$RAW/$CONTENDER.$trouble.log'"
	# NVMe-oF resets the controller, and sends the request again.
	[[ $CONTENDER != nvme ]] || proof="clt dmesg | grep 'nvme.* timeout'"
}

trouble_large_frames() {
	local link

	attach_both nullb1
	watch_healthy 64
	find_watched_link
	on_both "nft 'add table inet frames
		add chain inet frames input { type filter hook input priority 0; }
		add rule inet frames input iifname link$link meta length > 1500 counter drop'"
	proof="on_both nft list table inet frames | grep 'packets [1-9]'"
}

record_wait() {
	local requests rounds longest_wait errors=$RAW/$CONTENDER.$trouble.errors

	read_load_status healthy
	if ! kill -0 "$WATCHER" 2>/dev/null; then
		[[ $(<"$errors") == *@(read|write)' of block'* || $CONTENDER != ours ]] || die "$(<"$errors")"
		record "neighbour.$trouble.failed" 1
	elif ((longest_wait > PATIENCE * 1000)); then
		record "neighbour.$trouble.over_ms" $((PATIENCE * 1000))
	else
		eval "$proof" >/dev/null || die "$CONTENDER: the trouble '$trouble' has not come about"
		record "neighbour.$trouble.wait_ms" "$longest_wait"
	fi
}

measure_trouble() {
	local proof seconds=4

	proof="in_guest clt has_requests $(neighbour_disk)"
	"trouble_$trouble"
	wait_until 60 watched_until $((SECONDS + seconds)) 0
	await_requests 1
	record_wait
}

# Ours must unload cleanly once the trouble is over. A peer may be wedged for good, so
# its guests are replaced instead.
end_trouble() {
	if [[ $CONTENDER == ours ]]; then
		on_both guest end_faults
		clt guest end_processes
		wait_until 90 reads clt /sys/module/rnbd_client/refcnt 0
		clean_guests
	else
		spent=yes
	fi
}

isolate() {
	local trouble

	for trouble in "${TROUBLES[@]}"; do
		if [[ " $IMPOSSIBLE " == *" $CONTENDER:$trouble "* ]]; then
			record "neighbour.$trouble.absent" 1
			continue
		fi
		say "$(date +%T) ${trouble//_/ }: $CONTENDER"
		[[ -z $spent ]] || replace_guests
		spent=
		measure_trouble
		end_trouble
	done
}

count_congestion_losses() {
	local round losses

	for ((round = 0; round < CONGESTION_ROUNDS; round++)); do
		losses=$(congestion_losses)
		record congestion.default "$losses"
		losses=$(congestion_losses dead_path_ms=10000)
		record congestion.patient "$losses"
	done
}

part_isolation() {
	local CONTENDER spent=''

	build_stamp
	start_guests cpus=1 exclusive
	for CONTENDER in "${CONTENDERS[@]}"; do
		[[ $CONTENDER != @(ours|mainline|nvme) ]] || isolate
	done
	[[ " ${CONTENDERS[*]} " == *' ours '* ]] || return 0
	lab_stop
	start_guests cpus=2 exclusive
	for_contenders count_congestion_losses ours
}
