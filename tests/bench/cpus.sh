# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "cpus": what an IO takes when every CPU submits, on the test adapter.
# A load is named CPUSxDEPTH, and has one task of that depth on each CPU. One that is
# named CPUSxDEPTHxTAGS is for our client alone, and sets its parameter cpu_tags.

. "$LAB/adapter.sh"

DEFAULT_LOADS='1x32 4x128 16x16 16x128 16x128x24'
# In instructions of all CPUs together, of which an IO takes some 50,000. The warm-up
# also lasts until each request that the load keeps in flight has been replaced.
CPUS_WINDOW=200000000
CPUS_WARM_UP=50000000
CPUS_WARM_UP_PER_IO=50000

# The guest's clock advances by a nanosecond for each instruction, so fio can be
# told to stop soon after the window has closed. Mainline can fail requests under
# the heaviest load, which the report counts. A failure of ours ends the benchmark.
count_load() {
	local depth warm_up errors=io

	depth=$(cut -dx -f2 <<<"$1")
	warm_up=$((CPUS_WARM_UP + CPUS * depth * CPUS_WARM_UP_PER_IO))
	[[ $CONTENDER != ours ]] || errors=none
	profile_jobs $warm_up $CPUS_WINDOW "$(client_disk 0)" "$CONTENDER.$1" --name="$1" \
		--ioengine=libaio --direct=1 --thread --norandommap --clocksource=clock_gettime \
		--disk_util=0 --rw=randrw --bs=4k --iodepth="$depth" --numjobs="$CPUS" \
		--cpus_allowed=0-$((CPUS - 1)) --cpus_allowed_policy=split --group_reporting \
		--continue_on_error=$errors --time_based --runtime=$(((warm_up + CPUS_WINDOW) / 1000000 + 10))ms
}

# attach_null_disk [TAGS]
attach_null_disk() {
	serve 1
	# All CPUs would share the null disk's statistics and throttling, whatever the transport.
	srv 'echo 0 | tee /sys/block/nullb0/queue/{iostats,wbt_lat_usec} >/dev/null'
	(($# == 0)) || put clt /sys/module/rnbd_client/parameters/cpu_tags "$1"
	attach 1
	find_roles
}

count_crossings() {
	local load

	attach_null_disk
	for load in "${LOADS[@]}"; do
		[[ ${load%x*} != "$CPUS" ]] || count_load "$load"
	done
}

count_with_cpu_tags() {
	attach_null_disk "${load##*x}"
	count_load "$load"
}

part_cpus() {
	local count load

	cached "$RUN/modules/$BENCH_KERNEL-adapter" stage_adapter "$BENCH_KERNEL"
	for count in $(printf '%s\n' "${LOADS[@]%%x*}" | sort -nu); do
		say "$(date +%T) CPUs: $count"
		# The loops per jiffy spare each CPU the timing of its delay loop.
		start_profiled_guest "cpus=$count" memory=2048 append=lpj=4000000
		use_adapter srv "$ADAPTER"
		for_contenders count_crossings ours mainline nvme
		for load in "${LOADS[@]}"; do
			[[ $load != "$count"x*x* ]] || for_contenders count_with_cpu_tags ours
		done
	done
}
