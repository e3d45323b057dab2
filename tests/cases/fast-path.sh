# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What one IO costs the adapters, both ends together, at default settings. The
# guest's clock counts instructions, so a busy host adds no probes or heartbeats.

. "$LAB/faults.sh"

REQUESTS=1000

# count_io read|write SIZE: sets "doorbells", "completions" and "key_operations".
count_io() {
	local transfer="if=/dev/$disk of=/dev/null iflag=direct"

	[[ $1 == read ]] || transfer="if=/dev/zero of=/dev/$disk oflag=direct"
	count_calls rxe_post_send rxe_cq_post rxe_reg_fast_mr rxe_invalidate_mr
	# An idle guest's clock leaps ahead, so take both readings in one command.
	clt "cat /sys/kernel/tracing/kprobe_profile >/run/before
		dd $transfer bs=$2 count=$REQUESTS status=none
		cat /sys/kernel/tracing/kprobe_profile >/run/after; paste /run/before /run/after" >"$SCRATCH/counts"
	doorbells=$(growth_of rxe_post_send)
	completions=$(growth_of rxe_cq_post)
	key_operations=$(($(growth_of rxe_reg_fast_mr) + $(growth_of rxe_invalidate_mr)))
	note "$REQUESTS ${1}s of $2: $doorbells doorbells, $completions completions, $key_operations key operations"
}

growth_of() {
	awk -v name="$1" '$1 == name { print $5 - $2; found = 1 } END { exit !found }' "$SCRATCH/counts"
}

map_null_disk() {
	load_server "$1"
	load_client "$1"
	null_disk disk0 16
	disk=$(map /dev/disk0 "path=$(path 1)")
}

# The margins leave room for heartbeats, and for one signalled send in eight.
testcase fast-path-counts icount
case_fast_path_counts() {
	local io

	map_null_disk "$(default_flavour)"
	for io in {read,write}:{4k,8k,16k}; do
		count_io "${io%:*}" "${io#*:}"
		expect_that "$doorbells >= 2 * $REQUESTS && $doorbells <= 2 * $REQUESTS + 20" doorbells
		expect_that "$completions >= 2 * $REQUESTS && $completions <= 9 * $REQUESTS / 4 + 20" completions
		expect_eq "$key_operations" 0 'the number of key operations'
	done
}

# The same counters do see the work of a transport that registers memory.
testcase fast-path-counts-mainline on= long=latest icount
case_fast_path_counts_mainline() {
	map_null_disk mainline
	count_io write 4k
	expect_that "$doorbells >= 3 * $REQUESTS && $completions >= 4 * $REQUESTS" 'doorbells and completions'
	expect_that "$key_operations >= 2 * $REQUESTS" 'key operations'
}

# The disk answers a batch at once, and then in one interrupt. Either way the batch
# shares its reply lists, whatever mixture of sizes and directions it has.
testcase fast-path-reply-lists icount
case_fast_path_reply_lists() {
	local disk interrupts

	load
	load_test_module srv tests/modules/test-disk tags=64
	put srv /sys/block/testdisk/queue/scheduler none
	disk=$(map /dev/testdisk "path=$(path 1)")
	put clt "/sys/block/$disk/queue/nomerges" 2
	for interrupts in N Y; do
		put srv /sys/module/test_disk/parameters/interrupts $interrupts
		fio_verify "$disk" --rw=randrw --bsrange=512-20k --iodepth=32 --iodepth_batch=32 \
			--verify_backlog=64
		count_calls rtrs_clt_reqs_on_replies
		fio_verify "$disk" --iodepth_batch=16 --iodepth_batch_complete_min=16
		expect_that "$(calls rtrs_clt_reqs_on_replies) < 400" 'the replies to 512 writes and 512 reads'
	done
	expect_no_path_lost
}

# The block layer merges these sectors, whose buffers meet within a page. An IOMMU would
# map separate entries apart, so they have to be joined. Whole pages need not be.
testcase fast-path-joined-pieces icount
case_fast_path_joined_pieces() {
	local disk batch=(--rw=write --iodepth=64 --iodepth_batch=64 --iodepth_batch_complete_min=64)

	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 "path=$(path 1)")
	count_calls rnbd_clt_sg_build_many __blk_rq_map_sg
	fio_verify "$disk" "${batch[@]}" --size=1m
	expect_that "$(calls rnbd_clt_sg_build_many) > 0" 'the requests of several pages'
	expect_eq "$(calls __blk_rq_map_sg)" 0 'the requests of whole pages that were joined'
	fio_verify "$disk" "${batch[@]}" --bs=512 --size=128k
	expect_that "$(calls __blk_rq_map_sg) > 0" 'the requests of sectors that were joined'
}

# interrupts_of_server: sets "interrupts" to the count for 100 reads, one at a time.
interrupts_of_server() {
	COUNT_ON=srv count_calls rtrs_srv_con_interrupt
	clt "taskset 1 dd if=/dev/$disk of=/dev/null iflag=direct bs=4k count=100 status=none"
	interrupts=$(calls rtrs_srv_con_interrupt srv)
}

testcase fast-path-busy-poll
case_fast_path_busy_poll() {
	local disk interrupts before setting=/sys/module/rtrs_server/parameters/busy_poll_us

	map_null_disk "$(default_flavour)"
	interrupts_of_server
	before=$interrupts
	expect_errno EINVAL put srv $setting 100001
	put srv $setting 100000
	interrupts_of_server
	expect_that "$interrupts < $before / 2" 'the interrupts of a server that polls'
	COUNT_ON=srv count_calls rtrs_srv_queues_serve
	wait_until 30 has_settled rtrs_srv_queues_serve srv
}
