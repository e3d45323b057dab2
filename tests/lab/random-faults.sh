# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Seeded random faults under the checking load, for tests/soak and a short case.
# The seed fixes the faults and their order, but not how they meet the IO.
#
# Two healthy disks, one with small requests and one with large ones, must go on without
# an error, while the other disks of their session hang.

. "$LAB/hung-disks.sh"

# Each kind, and its share of a hundred faults.
FAULT_KINDS=(cut:18 flap:8 outage:4 loss:8 delay:4 stuck_write:6 restart:3 device:1
	reconnect:10 disconnect:6 server_disconnect:8 replace_path:3 policy:3
	hang:8 resume:4 time_out:3 force_unmap:3)

# Sets "pause" to seconds from 0.01 to 5, mostly short ones.
pick_pause() {
	local limits=(30 30 30 60 60 60 100 100 200 200 300 300 400 400 500 500 700 700 1000 5000)

	pick ${#limits[@]}
	pick $((limits[picked] - 9))
	printf -v pause '%d.%03d' $(((picked + 10) / 1000)) $(((picked + 10) % 1000))
}

# pick_from WORD...: sets "picked" to one of them.
pick_from() {
	pick $#
	shift "$picked"
	picked=$1
}

# Starting nft takes longer than a short cut lasts, so one stays and reads a pipe.
cut_script() {
	echo "echo 'add element inet soak cut { $1 }' >/run/lab/nft; sleep $2
		echo 'flush set inet soak cut' >/run/lab/nft"
}

# prepare_cuts [SIDE]
prepare_cuts() {
	"${1:-on_both}" "nft 'add table inet soak; add set inet soak cut { type ifname; }
		add chain inet soak input { type filter hook input priority 0; }
		add rule inet soak input iifname @cut counter drop'
		rm -f /run/lab/nft; mkfifo /run/lab/nft
		setsid -f nft --interactive 0<>/run/lab/nft >/dev/null 2>/run/lab/nft.errors"
}

# Its errors do not reach those who write to the pipe.
expect_cuts_worked() {
	expect_silent on_both cat /run/lab/nft.errors
	cut_packets=$(on_both nft list table inet soak |
		awk '/counter/ { sum += $(NF - 3) } END { print sum + 0 }')
}

# Each fault_KIND may use $link, $side and $pause.
fault_cut() {
	pick_from both to-srv to-clt
	at_receivers "$picked" "$(cut_script "link$link" "$pause")"
}

fault_flap() {
	pick 9
	on "$side" "for i in 1 2 3; do $(cut_script "link$link" 0.0$((picked + 1))); done"
}

fault_outage() {
	pick_from "$pause" 1.5
	on_both "$(cut_script link1,link2 "$picked")"
}

shape_briefly() {
	on "$side" "$(shape_script "$link" "$@"); sleep $pause; $(shape_script "$link")"
}

fault_loss() {
	pick_from 1 5 20 50
	shape_briefly loss "$picked%"
}

fault_delay() {
	pick_from '5ms 5ms' 50ms '20ms duplicate 10%' 400ms
	shape_briefly delay "$picked"
}

# Requests stay in the disk while their path goes and later ones overtake them.
fault_stuck_write() {
	pick 12
	srv "dmsetup suspend --nolockfs gate1; $(route_regions "$picked" 4 1); sleep 0.05
		$(route_regions "$picked" 4 0)
		echo 1 2>/dev/null >$(path_dir srv "$link")/disconnect || true
		sleep $pause; dmsetup resume gate1"
}

fault_restart() {
	resume_sick_disks
	# Fewer slots would leave no spare one once both sick disks hang.
	pick_from 16 32 128 512
	srv "rmmod rnbd_server rtrs_server; sleep $pause
		modprobe rtrs-server sess_queue_depth=$picked; modprobe rnbd-server"
}

# A server lets go of an RDMA device only when its disks have answered.
fault_device() {
	[[ $side != srv ]] || resume_sick_disks
	on "$side" "rdma link delete rxe$link; sleep $pause; guest links_up"
}

# An attempt can fail in the wake of an earlier fault; retries then go on.
fault_reconnect() {
	path_control clt "$link" reconnect 2>>"$LOG" || true
}

fault_disconnect() {
	path_control clt "$link" disconnect
	sleep "$pause"
	fault_reconnect
}

# The path may be down already.
fault_server_disconnect() {
	path_control srv "$link" disconnect 2>>"$LOG" || true
}

fault_replace_path() {
	path_control clt "$link" remove_path
	wait_until 30 put clt "$(session_dir clt)/add_path" "$(path "$link")" 2>>"$LOG"
}

fault_policy() {
	pick_from round-robin min-inflight min-latency
	tune "mpath_policy=$picked"
}

random_fault() {
	local kind link side pause

	pick 2
	link=$((picked + 1))
	pick_from srv clt
	side=$picked
	pick_pause
	pick 100
	for kind in "${FAULT_KINDS[@]}"; do
		(((picked -= ${kind#*:}) >= 0)) || break
	done
	note "fault $1: ${kind%:*} (link $link, $side, $pause s)"
	"fault_${kind%:*}"
}

# random_faults SEED COUNT: most faults strike before the last one has healed.
random_faults() {
	local disk large_disk count picked requests rounds longest_wait cut_packets

	echo "Seed $1"
	RANDOM=$1
	build_stamp
	prepare_shaping srv clt
	load_server
	load_client last_path_ms=$((1000 * SLOW))
	gated_disk
	disk=$(map "$GATED")
	ram_disk healthy 1
	large_disk=$(map /dev/healthy)
	prepare_cuts
	start_load "$disk" 8 16
	start_load "$large_disk" 1 256
	start_sick_disks
	for ((count = 1; count <= $2; count++)); do
		random_fault $count
		tend_sick_disks
		((count % 3)) || { await_io "$disk"; await_io "$large_disk"; }
		((count % 10)) || await_paths connected
		((count % 50)) || { check_consoles; echo "$count faults"; }
	done
	await_paths connected
	stop_load "$disk"
	stop_load "$large_disk"
	stop_sick_disks
	expect_cuts_worked
	read_load_status "$disk"
	echo "$2 faults, $cut_packets packets cut, $requests requests, no error; longest wait $longest_wait ms"
	echo "Beside them, $HANGS hangs, $TIMEOUTS timeouts and $FORCED_UNMAPS forced unmaps"
}
