# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A client that congests its own links. There is no fault: many sessions write
# more than the links carry, so the client's default qdisc, fq_codel, drops packets.
# The client needs two CPUs, as the lab's guests have by default.

CONGESTION_SESSIONS=12

# congested_sessions [CLIENT_PARAMETER=VALUE...]: load both ends, and map a null
# disk in each of the sessions c0, c1 and so on, over both links.
congested_sessions() {
	load_server sess_queue_depth=32
	load_client "$@"
	srv "modprobe null_blk nr_devices=$CONGESTION_SESSIONS gb=1"
	find_neighbours
	clt "for ((n = 0; n < $CONGESTION_SESSIONS; n++)); do
		echo sessname=c\$n device_path=/dev/nullb\$n path=$(path 1) path=$(path 2) >$MAP_DEVICE
	done"
}

# congest [SECONDS]: write 1 MiB at depth 4 to each of the client's disks, for 15 s
# by default. Any IO error fails it. It prints the KiB per second of all together.
congest() {
	LIMIT=180 clt "fio --direct=1 --ioengine=libaio --thread --eta=never --disk_util=0 \
		--clocksource=clock_gettime --output-format=terse --group_reporting \
		--rw=write --bs=1m --iodepth=4 --time_based --runtime=${1:-15} \
		\$(printf -- '--name=job --filename=%s ' /dev/rnbd*)" | cut -d';' -f48
}

# Prints how many packets the qdiscs of the client's links have dropped so far.
qdisc_drops() {
	clt tc -s qdisc show | awk '$6 == "(dropped" { sum += $7 } END { print sum + 0 }'
}

# Prints how often the client has given up a path, in all its sessions. Once every
# path is back, each loss has ended in exactly one successful reconnect.
paths_given_up() {
	local paths='/sys/class/rtrs-client/*/paths/*'

	wait_until 60 prints connected clt "sort -u $paths/state"
	get clt "$paths/stats/reconnects" | awk '{ sum += $1 } END { print sum }'
}

# congestion_losses [CLIENT_PARAMETER=VALUE...]: all of the above, in about 20 s.
# It prints the paths given up, and unloads both ends so that it can run again.
congestion_losses() {
	local drops rate

	congested_sessions "$@"
	drops=$(qdisc_drops)
	rate=$(congest)
	note "congestion: $rate KiB/s, $(($(qdisc_drops) - drops)) packets dropped"
	paths_given_up
	unload_client
	unload_server
	srv rmmod null_blk
}
