# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A request that is stuck in the server's disk or in the network must not land
# after its retry (guarantees 2 to 4). With RTRS_FLAVOUR=mainline, these cases
# show the corruption.

. "$LAB/faults.sh"

# Where the writes go that reuse the stuck request's slot.
OTHER_BLOCKS=1024

# rewrite write|discard BLOCK COUNT: that operation, then generation 2 of the
# same blocks, then other blocks.
rewrite() {
	local first="$STAMP write /dev/$disk $2 $3 1"

	[[ $1 == write ]] || first="blkdiscard -f -o $(($2 * 4096)) -l $(($3 * 4096)) /dev/$disk"
	clt "$first
		$STAMP write /dev/$disk $2 $3 2
		for i in 0 1 2 3; do
			$STAMP write /dev/$disk \$(($OTHER_BLOCKS + i * $3)) $3 $2
		done"
}

expect_rewritten() {
	stamp srv check /dev/backing "$1" "$2" 2
	stamp srv check /dev/backing $OTHER_BLOCKS $((4 * $2)) "$1"
}

# overtake write|discard COUNT FAULT...: hold the operation in the disk, run
# "FAULT... LINK" for its link, and let later writes overtake it if they will.
overtake() {
	local block writer

	region=$((${region:-0} + 1))
	block=$((region * REGION_BLOCKS))
	close_gate 1 "$region"
	rewrite "$1" $block "$2" &
	writer=$!
	await_held 1
	bypass_gate "$region"
	"${@:3}" "$(busy_link)"
	give_time $writer 1
	open_gate 1
	wait $writer
	await_held 0
	expect_rewritten $block "$2"
}

drop_at_client() {
	path_control clt "$1" disconnect
	dropped=$1
}

reconnect_dropped() {
	path_control clt "$dropped" reconnect
}

drop_silently() {
	cut_link "$1"
	wait_for_path "$1" disconnected
}

# Only the lost path's requests may wait for the fence.
drop_and_use_the_other() {
	drop_at_client "$1"
	stamp clt write "/dev/$disk" 2000 1 1
}

stuck_write() {
	local disk region dropped

	gated_session "$@"
	overtake write 1 drop_and_use_the_other
	reconnect_dropped
	overtake write 16 drop_at_client
	reconnect_dropped
	overtake discard 16 drop_at_client
	reconnect_dropped
	ours_on clt || return 0
	overtake write 1 drop_silently
}

testcase fence-stuck-write on=debug long=latest,6.12,6.1 run=stuck_write
testcase fence-mainline-client run='stuck_write "" mainline'

# The client holds overlapping writes until the server has let go of the path,
# which it does at once when it hears of the disconnect.
testcase fence-mainline-server
case_fence_mainline_server() {
	local disk region dropped

	gated_session mainline
	overtake write 1 drop_and_use_the_other
	reconnect_dropped
	overtake write 16 drop_at_client
	reconnect_dropped
	overtake discard 16 drop_at_client
}

# The path goes, and the link stays cut while the other one returns.
return_by_the_other_link() {
	local other=$((3 - $1))

	cut_links
	await_paths disconnected
	heal_link $other
	wait_for_path $other connected
}

drop_at_server() {
	path_control srv "$1" disconnect
	wait_until 30 has_reconnected "$1"
}

has_reconnected() {
	(($(path_stat "$1" reconnects)))
}

# With no path left, the block driver sends the write again in another slot.
testcase fence-outage long=debug
case_fence_outage() {
	local disk region

	gated_session
	tune last_path_ms=$((1000 * SLOW))
	overtake write 1 return_by_the_other_link
	heal_links
	await_paths connected

	path_control clt 2 remove_path
	put clt "$(path_dir clt 1)/stats/reconnects" 1
	overtake write 16 drop_at_server
}

# A write that fails by either timeout is still in the disk (guarantee 4).
overtake_failed_write() {
	local block=$(($1 * REGION_BLOCKS)) first second

	close_gate 1 "$1"
	stamp clt write "/dev/$disk" $block 1 1 2>"$SCRATCH/error" &
	first=$!
	await_held 1
	bypass_gate "$1"
	"${@:2}"
	expect_job_fails $first
	put clt "$(disk_file io_timeout)" 0
	put clt "$(disk_file hold_time)" 60
	stamp clt write "/dev/$disk" $block 1 2 &
	second=$!
	give_time $second 1
	open_gate 1
	wait $second
	await_held 0
	stamp srv check /dev/backing $block 1 2
}

# The other link is silent, so the fence is not answered in time.
drop_busy_path_unfenced() {
	local link

	link=$(busy_link)
	cut_link $((3 - link))
	path_control clt "$link" disconnect
	wait_until 30 has_ended "$first"
	heal_link $((3 - link))
	path_control clt "$link" reconnect
}

fence_timeouts() {
	local disk

	gated_session "$@"
	put clt "$(disk_file io_timeout)" $((2 * SLOW))
	overtake_failed_write 1 true
	expect_match "$(<"$SCRATCH/error")" "${ERRNO_TEXT[ETIMEDOUT]}" "the writer's error"

	await_paths connected
	tune fence_timeout_ms=300 dead_path_ms=60000 last_path_ms=60000
	overtake_failed_write 2 drop_busy_path_unfenced
}

testcase fence-timeouts long=debug run=fence_timeouts
# Such a server tells of no single request, so all that are in doubt wait for the fence.
testcase fence-timeouts-old-server on= long=6.12 run='fence_timeouts 1.0.0'

# The held read ends while every slot that can has a write waiting in the disk.
stuck_read() {
	local disk reader writer link

	gated_session "$@"
	stamp srv write /dev/backing 16 16 1
	close_gate 1 1
	close_gate 2 8 8
	stamp clt check "/dev/$disk" 16 16 1 &
	reader=$!
	await_held 1
	bypass_gate 1
	link=$(busy_link)
	path_control clt "$link" disconnect
	give_time $reader 1
	clt "seq 128 16 240 | xargs -P 8 -I BLOCK $STAMP write /dev/$disk BLOCK 16 2" &
	writer=$!
	wait_until 30 holds_at_least 6
	give_time $writer 1
	open_gate 1
	open_gate 2
	wait $reader
	wait $writer
	stamp srv check /dev/backing 128 128 2
}

holds_at_least() {
	(($(held_requests) >= $1))
}

testcase fence-stuck-read long=debug run=stuck_read
testcase fence-stuck-read-mainline-client on= long=latest run='stuck_read "" mainline'

# Soft-RoCE cannot destroy a queue pair that has packets queued, unless netem's
# delay has disowned them.
prepare_plugs() {
	prepare_shaping srv clt
	on_both "$(shape_script 1 delay 1us)
		tc qdisc add dev link1 parent 1: plug limit 8000000
		tc qdisc change dev link1 parent 1: plug release_indefinite"
}

# hold_packets SIDE: keep what it sends on link 1 until release_packets.
hold_packets() {
	on "$1" tc qdisc change dev link1 parent 1: plug block
}

release_packets() {
	on "$1" "tc qdisc change dev link1 parent 1: plug release_indefinite
		until tc -s qdisc show dev link1 | grep -q 'backlog 0b'; do sleep 0.05; done"
}

# The write's packets, and the disconnect behind them, arrive after the failover.
late_write() {
	local block=$1 count=$2 writer

	path_control clt 2 disconnect
	hold_packets clt
	rewrite write "$block" "$count" &
	writer=$!
	wait_until 30 has_request_in_flight 1
	path_control clt 2 reconnect
	path_control clt 1 disconnect
	wait $writer
	release_packets clt
	path_control clt 1 reconnect
	expect_rewritten "$block" "$count"
}

has_request_in_flight() {
	(($(path_stat "$1" rdma 5)))
}

testcase fence-late-packets
case_fence_late_packets() {
	local disk side

	prepare_plugs
	gated_session
	tune dead_path_ms=60000 last_path_ms=60000
	late_write 512 1
	late_write 528 16

	# The load also checks that nothing arrives in a buffer that it got back.
	tune dead_path_ms=300 mpath_policy=round-robin
	start_load "$disk" 6
	for side in srv clt; do
		hold_packets $side
		wait_for_path 1 disconnected
		await_io "$disk"
		release_packets $side
		await_paths connected
	done
	stop_load "$disk"
}
