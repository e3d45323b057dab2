# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Disks that hang at random beside the healthy ones of random-faults.sh. Each is a dm
# device, which the server suspends, and has a checking load of its own. That load may
# fail only when its disk times out or is unmapped, and must never see a wrong byte.

SICK_DISKS=(small large)
# The threads of each one's load, and the most blocks in a request.
declare -gA SICK_LOAD=([small]='16 2' [large]='4 256')
# A hang outlasts the default hold time and fence timeout, which are 60 s. It must end
# before the kernel reports the load's threads as stuck, which it does after 120 s.
LONGEST_HANG=70

# Each is indexed by a sick disk's name, and is empty for a disk that is not in that state.
declare -gA MAPPED_AS=() HUNG_SINCE=() TIMES_OUT=()
SICK_LOADS=0 HANGS=0 TIMEOUTS=0 FORCED_UNMAPS=0

# When a load starts again is a matter of timing, so its seed must not use up $RANDOM.
begin_sick_load() {
	SICK_LOADS=$((SICK_LOADS + 1))
	# shellcheck disable=SC2086 # two numbers
	begin_load "${MAPPED_AS[$1]}" ${SICK_LOAD[$1]} "$SICK_LOADS" 2>"$SHARE/$1.errors"
}

# reap_sick_load NAME [ERRNO...]: it must end, without an error or with one of these.
reap_sick_load() {
	local job=${LOAD_JOB[${MAPPED_AS[$1]}]} errors errno

	wait_until 60 has_ended "$job"
	! wait "$job" || return 0
	errors=$(<"$SHARE/$1.errors")
	for errno in "${@:2}"; do
		[[ $errors == *corrupt* || $errors != *"${ERRNO_TEXT[$errno]}"* ]] || return 0
	done
	fail "the load on the disk '$1' has ended: $errors"
}

try_to_map_sick_disk() {
	MAPPED_AS[$1]=$(map "/dev/mapper/$1" hold_time=-1 2>>"$LOG")
}

# Every path can be down in the wake of an earlier fault.
map_sick_disk() {
	wait_until 30 try_to_map_sick_disk "$1"
	begin_sick_load "$1"
}

set_io_timeout() {
	put clt "/sys/block/${MAPPED_AS[$1]}/rnbd/io_timeout" "$2"
}

hang_disk() {
	[[ -z ${HUNG_SINCE[$1]:-} ]] || return 0
	note "the disk '$1' hangs"
	srv "dmsetup suspend --nolockfs $1"
	HUNG_SINCE[$1]=$SECONDS
	HANGS=$((HANGS + 1))
}

resume_disk() {
	[[ ${HUNG_SINCE[$1]:-} ]] || return 0
	note "the disk '$1' resumes"
	srv "dmsetup resume $1"
	HUNG_SINCE[$1]=
	if [[ -z ${MAPPED_AS[$1]} ]]; then
		map_sick_disk "$1"
	elif [[ ${TIMES_OUT[$1]:-} ]]; then
		# A request may have just timed out, so the load cannot be relied on to last.
		clt "kill \$(</run/lab/${MAPPED_AS[$1]}.pid) 2>/dev/null || true"
		end_timeout "$1"
	fi
}

# A new load overwrites the blocks of the writes that have timed out, and so notices
# if one of those lands late.
end_timeout() {
	reap_sick_load "$1" ETIMEDOUT
	[[ ! -s $SHARE/$1.errors ]] || TIMEOUTS=$((TIMEOUTS + 1))
	set_io_timeout "$1" 0
	TIMES_OUT[$1]=
	begin_sick_load "$1"
}

# For whatever has to wait for the server's disks.
resume_sick_disks() {
	local name

	for name in "${SICK_DISKS[@]}"; do
		resume_disk "$name"
	done
}

fault_hang() {
	pick_from "${SICK_DISKS[@]}"
	hang_disk "$picked"
}

# The disk's own IO must go on too, however many faults it has hung through.
fault_resume() {
	pick_from "${SICK_DISKS[@]}"
	resume_disk "$picked"
	await_io "${MAPPED_AS[$picked]}" 60
}

# The requests time out while the next faults strike. Those that are under way
# notice a new timeout late, so the hang begins anew.
fault_time_out() {
	pick_from "${SICK_DISKS[@]}"
	resume_disk "$picked"
	await_io "${MAPPED_AS[$picked]}" 60
	set_io_timeout "$picked" $((2 * SLOW))
	TIMES_OUT[$picked]=yes
	hang_disk "$picked"
}

# The disk is mapped again when it resumes.
fault_force_unmap() {
	pick_from "${SICK_DISKS[@]}"
	[[ ${MAPPED_AS[$picked]} ]] || return 0
	hang_disk "$picked"
	unmap "${MAPPED_AS[$picked]}" force
	reap_sick_load "$picked" EIO ${TIMES_OUT[$picked]:+ETIMEDOUT}
	MAPPED_AS[$picked]='' TIMES_OUT[$picked]=''
	FORCED_UNMAPS=$((FORCED_UNMAPS + 1))
}

# Call this after each fault.
tend_sick_disks() {
	local name

	for name in "${SICK_DISKS[@]}"; do
		if [[ ${MAPPED_AS[$name]} ]] && has_ended "${LOAD_JOB[${MAPPED_AS[$name]}]}"; then
			[[ ${TIMES_OUT[$name]:-} ]] ||
				fail "the load on the disk '$name' has ended: $(<"$SHARE/$name.errors")"
			end_timeout "$name"
		fi
		((SECONDS - ${HUNG_SINCE[$name]:-$SECONDS} < LONGEST_HANG)) || resume_disk "$name"
	done
}

# One hangs from the start, so that even a short run has faults beside a hung disk.
start_sick_disks() {
	local name

	for name in "${SICK_DISKS[@]}"; do
		ram_disk "$name" 4
		srv "dmsetup create $name --table '0 8192 linear /dev/$name 0'"
		map_sick_disk "$name"
		await_io "${MAPPED_AS[$name]}"
	done
	fault_hang
}

stop_sick_disks() {
	local name

	resume_sick_disks
	for name in "${SICK_DISKS[@]}"; do
		await_io "${MAPPED_AS[$name]}" 60
		stop_load "${MAPPED_AS[$name]}"
	done
}
