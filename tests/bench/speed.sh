# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "speed": wall-clock figures between two guests. The contenders take
# turns, so that a change in the host's load falls on all of them.

SPEED_ROUNDS=3
SPEED_JOBS=({read,write}-{4k-1,4k-32,1m-1})

time_jobs() {
	local connect_us

	serve 1
	attach 1
	record connect_us "$connect_us"
	record largest_request_kib "$(in_guest clt largest_request "$(client_disk 0)")"
	run_jobs "$(client_disk 0)" "$CONTENDER.$round.json" --time_based --runtime=1 --ramp_time=200ms \
		"${SPEED_JOBS[@]/#/--section=}" jobs.fio
}

part_speed() {
	local round

	start_guests cpus=1 exclusive
	for ((round = 1; round <= SPEED_ROUNDS; round++)); do
		for_contenders time_jobs
	done
}
