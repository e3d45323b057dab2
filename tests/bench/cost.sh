# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "cost": what each job takes per IO, on one CPU.

# A job whose name ends in "disks" is spread over this many.
SPREAD_DISKS=16

# jobs_with_warm_up [plain|disks|irq|poll]: the jobs that match $JOBS, or those of them that
# need such disks, each after a short one that fills caches and pools.
jobs_with_warm_up() {
	awk -v RS= -v ORS='\n\n' -v wanted="^\\\\[(${JOBS:-.*})]\$" -v group="${1:-}" '
		$1 == "[global]" { print }
		{ needs = match($1, /disks|irq|poll/) ? substr($1, RSTART, RLENGTH) : "plain" }
		$1 ~ wanted && (!group || group == needs) && match($0, /iodepth=[0-9]+/) {
			depth = substr($0, RSTART + 8, RLENGTH - 8)
			print "[warm-up]" substr($0, length($1) + 1) "\nnumber_ios=" 8 * depth + 2
			print
		}' "$BENCH"/{jobs,variants}.fio
}

has_jobs() {
	[[ $(jobs_with_warm_up "$@") == *warm-up* ]]
}

# count_group GROUP DISKS
count_group() {
	in_guest clt drop_schedulers
	jobs_with_warm_up "$1" >"$SHARE/.lab/cost.fio"
	profile_jobs 0 0 "$2" "$CONTENDER.$boot.$1" cost.fio
}

# A task that polls would spin through the time that Soft-RoCE and the server need on the
# same CPU. The idle policy seldom lets it run before them, and a short slice not for long.
count_polled() {
	local disk slice FIO='chrt --idle 0 fio' file=/sys/kernel/debug/sched/base_slice_ns

	disk=$(in_guest clt connect_polled nullb1)
	reads clt "/sys/block/${disk##*/}/queue/io_poll" 1 || die "$CONTENDER: $disk cannot be polled"
	slice=$(get clt $file)
	put clt $file 20000
	count_group poll "$disk"
	put clt $file "$slice"
}

count_spread() {
	local disks

	disks=$(LIMIT=300 in_guest clt add_disks 2 $((2 + SPREAD_DISKS)) | paste -sd:)
	count_group disks "$disks"
}

# This null disk completes its requests in interrupts, as a real one does.
count_interrupting() {
	local n=$((2 + SPREAD_DISKS))

	null_disk nullb$n 16384 hw_queue_depth=128 irqmode=2 completion_nsec=20000
	count_group irq "$(in_guest clt add_disks $n $((n + 1)))"
}

count_instructions() {
	serve_some 2 $((2 + SPREAD_DISKS))
	attach 1
	find_roles
	if has_jobs plain; then
		count_group plain "$(client_disk 0)"
	fi
	if has_jobs disks; then
		count_spread
	fi
	if has_jobs irq; then
		count_interrupting
	fi
	if has_jobs poll; then
		count_polled
	fi
}

# NVMe-oF costs more on some boots than on others, so it gets several.
part_cost() {
	local CONTENDERS=(local "${CONTENDERS[@]}") boot=1

	start_profiled_guest
	for_contenders count_instructions
	[[ " ${CONTENDERS[*]} " == *' nvme '* ]] || return 0
	for ((boot = 2; boot <= BOOTS; boot++)); do
		start_profiled_guest
		for_contenders count_instructions nvme
	done
}
