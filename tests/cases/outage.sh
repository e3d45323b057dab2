# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# How long IO is held while no path is up, and the tunables that time a path.

. "$LAB/faults.sh"

# start_write GENERATION: sets "writer".
start_write() {
	stamp clt write "/dev/$disk" 0 1 "$1" 2>"$SCRATCH/error" &
	writer=$!
}

begin_outage() {
	unload_server
	await_disk "$disk" closed
}

end_outage() {
	load_server
	await_disk "$disk" open
}

testcase outage-hold-time
case_outage_hold_time() {
	local disk writer

	plain_session
	expect_file clt "$(disk_file hold_time)" 60
	begin_outage
	start_write 1
	expect_blocked "$writer" 1
	expect_file clt "$(disk_file io_state)" holding
	end_outage
	wait "$writer"
	expect_file clt "$(disk_file io_state)" running

	# A change applies to the outage that is under way.
	put clt "$(disk_file hold_time)" -1
	begin_outage
	start_write 2
	expect_blocked "$writer" 1
	put clt "$(disk_file hold_time)" 3
	expect_job_fails "$writer"
	expect_match "$(<"$SCRATCH/error")" "${ERRNO_TEXT[EIO]}" "the writer's error"
	expect_file clt "$(disk_file io_state)" failing
	end_outage
	stamp clt check "/dev/$disk" 0 1 1

	unmap "$disk"
	disk=$(map /dev/disk0 hold_time=0)
	begin_outage
	LIMIT=20 expect_errno EIO stamp clt write "/dev/$disk" 0 1 3

	# An IO timeout ends even an endless hold.
	put clt "$(disk_file hold_time)" -1
	put clt "$(disk_file io_timeout)" 1
	LIMIT=20 expect_errno ETIMEDOUT stamp clt write "/dev/$disk" 0 1 4
	put clt "$(disk_file io_timeout)" 0
	end_outage
	stamp clt check "/dev/$disk" 0 1 1
}

await_given_up() {
	wait_until 30 reads clt "$(path_dir clt "$1")/detailed_state" down
}

testcase outage-giving-up
case_outage_giving_up() {
	local disk

	plain_session
	tune max_reconnect_attempts=3
	begin_outage
	await_given_up 1
	await_given_up 2
	expect_file clt "$(path_dir clt 1)/stats/reconnects" '0 3'
	load_server
	path_control clt 1 reconnect
	await_disk "$disk" open

	# Pauses of at most 100 ms fit more attempts in than the 11 that doubling ones allow.
	tune max_reconnect_attempts=-1 reconnect_deadline_s=4 max_backoff_ms=100
	put clt "$(path_dir clt 1)/stats/reconnects" 1
	begin_outage
	await_given_up 1
	expect_that "$(path_stat 1 longest_outage_ms) >= 3900" 'the outage so far'
	expect_that "$(path_stat 1 reconnects 2) >= 13" 'failed attempts'
}

# Name, least value, greatest value, and one to load the module with.
TUNABLES=(probe_interval_ms:5:10000:60 heartbeat_interval_ms:50:10000:3000
	dead_path_ms:10:600000:400 last_path_ms:100:600000:20000
	connect_timeout_ms:50:60000:2000 max_backoff_ms:100:600000:500
	reconnect_deadline_s:0:2592000:900 fence_timeout_ms:100:3600000:50000
	ack_timeout:1:31:18 retry_count:0:7:6)

testcase tunable-ranges
case_tunable_ranges() {
	local entry name least most value defaults=() script=''

	for entry in "${TUNABLES[@]}"; do
		IFS=: read -r name least most value <<<"$entry"
		defaults+=("$name=$value")
		script+="
			for bad in $((least - 1)) $((most + 1)) soon; do
				if echo \$bad 2>/dev/null >lab/$name; then echo $name took \$bad; fi; done
			[[ \$(<lab/$name) == $value ]] || echo $name is not the default
			for good in $least $most; do echo \$good >lab/$name
				[[ \$(<lab/$name) == \$good ]] || echo $name is not \$good; done
			[[ \$(<other/$name) == $value ]] || echo $name is shared"
	done
	load_server
	load_client "${defaults[@]}"
	ram_disk disk0 8
	map /dev/disk0 "path=$(path 1)"
	map /dev/disk0 "path=$(path 1)" sessname=other access_mode=ro
	expect_eq "$(clt "cd /sys/class/rtrs-client $script")" '' 'the complaints'
}

heartbeats_exceed() {
	(($(path_stat 1 heartbeats) > $1))
}

testcase tunable-heartbeats on= long=latest
case_tunable_heartbeats() {
	local disk before

	plain_session
	path_control clt 2 remove_path
	tune heartbeat_interval_ms=100
	# At the default interval these would take 20 s.
	wait_until 10 heartbeats_exceed 10

	tune heartbeat_interval_ms=500
	start_load "$disk"
	before=$(path_stat 1 heartbeats)
	sleep 3
	expect_that "$(path_stat 1 heartbeats) - $before <= 2" 'heartbeats on a busy path'
	stop_load "$disk"
}

# With the timers out of the way, only the adapter can give the path up.
testcase tunable-adapter-retries on= long=latest
case_tunable_adapter_retries() {
	local disk

	plain_session
	tune dead_path_ms=600000 last_path_ms=600000 ack_timeout=15 retry_count=2 \
		heartbeat_interval_ms=100
	path_control clt 1 reconnect
	cut_link 1
	wait_for_path 1 disconnected 15
	expect_file clt "$(path_dir clt 1)/last_error" '.*retry.*'
	expect_that "$(path_stat 1 failed_completions) > 0" 'failed completions'
}
