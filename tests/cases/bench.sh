# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The benchmark's profiler and report, on made-up measurements whose answers are known.

# fake_cost RUN IN_KERNEL IN_DRIVER [MILLISECONDS]: a job of 1000 IOs with
# two doorbells each, and that many thousand instructions per IO.
fake_cost() {
	local file=$SCRATCH/raw/cost/$1

	echo 'rtrs_client 0x2000 0 submit' >"$file.symbols"
	printf 'block %s\n' "1000 2000 0 ${2}000000 0 ${2}000000 0" '1010 7000 0 0 0 0 0' \
		"2000 1000 0 ${3}000000 ${3}000000 ${3}000000 3000" >"$file.windows"
	echo >>"$file.windows"
	echo '{"jobs": [{"jobname": "read-4k-1", "write": {"total_ios": 0},
		"read": {"total_ios": 1000, "runtime": '"${4:-$(($2 + $3))}"'}}]}' >"$file.json"
}

testcase bench-report on=host
case_bench_report() {
	local report=tests/bench/report.py tables

	mkdir -p "$SCRATCH/raw/cost"
	printf '%s x\n' date commit kernel accelerator cores load seconds >"$SCRATCH/raw/cost/run"
	printf 'ours path_back_us %d\n' 1000000 2000000 4000000 >"$SCRATCH/raw/cost/figures"
	echo 'kernel 0 1000 rxe_post_send' >"$SCRATCH/raw/cost/kernel.symbols"
	fake_cost local 10 0
	fake_cost ours.1 45 5
	fake_cost mainline 80 10
	fake_cost nvme.1 70 12
	fake_cost nvme.2 62 8
	fake_cost nvme.3 80 14

	tables=$($report "$SCRATCH" | tr -s ' ')
	expect_match "$tables" 'host cost / ours, read-4k-1 1.6 >= 1.25 met' 'the lead over the best boot'
	expect_match "$tables" 's cost / ours, read-4k-1 1.5 >= 1.25 met' 'the lead in total cost'
	expect_match "$tables" 'read-4k-1 5 \(40\) 10 \(80\) 8 \(60\)' 'both costs side by side'
	expect_match "$tables" 'ours, write-4k-1 n/a >= 1.25 not run' 'a target without figures'
	expect_match "$tables" 'healing, s 4 <= 3 MISSED' 'a target that one sample misses'
	expect_match "$tables" 'read-4k-1 drivers 5 10 8' "the drivers' share"
	expect_match "$tables" 'read-4k-1 doorbells 2 2 2' 'the count of calls'
	expect_match "$($report "$SCRATCH" --profile read-4k-1)" 'submit +rtrs_client +1 +5000 +5000 +3' 'the profile'
	grep -q '>nvme<' "$SCRATCH/performance.svg"
	grep -q '>Host cost' "$SCRATCH/performance.svg"

	fake_cost ours.1 45 5 70
	expect_failure 'clock advanced' $report "$SCRATCH"
	rm -r "$SCRATCH/raw"
	expect_eq "$($report "$SCRATCH" | tr -s ' ')" "$tables" 'the tables made from the JSON'
}

# fake_part FOLDER PART COMMIT FIGURE...
fake_part() {
	mkdir -p "$1/raw/$2"
	printf '%s\n' {date,kernel,accelerator,cores,load,seconds}' x' "commit $3" >"$1/raw/$2/run"
	printf '%s\n' "${@:4}" >"$1/raw/$2/figures"
}

testcase bench-isolation-report on=host
case_bench_isolation_report() {
	local tables

	fake_part "$SCRATCH" isolation x 'ours neighbour.timeout.wait_ms 200' \
		'mainline neighbour.timeout.absent 1' 'nvme neighbour.timeout.over_ms 8000' \
		'ours neighbour.few_tags.wait_ms 300' 'ours neighbour.silent_link.failed 1' \
		'ours neighbour.large_frames.over_ms 8000' \
		'ours congestion.default '{4,6} 'ours congestion.patient '{2,4}
	tables=$(tests/bench/report.py "$SCRATCH" | tr -s ' ')
	expect_match "$tables" 'times out 0.2 cannot over 8' 'a row of waits'
	expect_match "$tables" 'times out, s 0.2 <= 0.25 met' 'a short wait'
	expect_match "$tables" 'few tags, s 0.3 <= 0.25 MISSED' 'a long wait'
	expect_match "$tables" 'goes silent, s error <= 1 MISSED' 'a failed request'
	expect_match "$tables" 'large frames, s over 8 <= 3 MISSED' 'a wait without an end'
	expect_match "$tables" 'dead_path_ms=10000 2 <= 0 MISSED' 'the losses in congestion'
}

# fake_load CONTENDER.LOAD THOUSANDS LINES DIRECT: 1000 IOs, each with that host cost and as many
# lines from other CPUs. DIRECT of the IOs were submitted by their own task.
fake_load() {
	local file=$SCRATCH/raw/cpus/$1

	printf '%s\n' 'rtrs_client 0x2000 0 rtrs_clt_request' 'null_blk 0x3000 0 queue' \
		'test_adapter 0x4000 0 adapter_cq_handle_irq' >"$file.symbols"
	printf '%s\n' 'block 1000 1000 0 0 0 0 0' "block 2000 1000 $4 0 0 ${2}000000 4000" \
		'block 3000 1000 0 0 0 9000 9000' 'block 4000 250 0 0 0 0 0' \
		"crossing 2000 1100 ${3}000" 'crossing 3000 1100 9000' 'submitters 16' '' >"$file.windows"
	echo '{"jobs": [{"jobname": "x", "total_err": 3,
		"write": {"total_ios": 9}, "read": {"total_ios": 9}}]}' >"$file.json"
}

testcase bench-cpus-report on=host
case_bench_cpus_report() {
	local tables

	fake_part "$SCRATCH" memory x 'ours client_kib_per_session 1536' 'ours verified_sessions 250'
	fake_part "$SCRATCH" cpus x 'ours cpus.1x32.host 5000'
	printf 'kernel 0 %s\n' '1000 aio_complete_rw' '1100 _raw_spin_lock' >"$SCRATCH/raw/cpus/kernel.symbols"
	fake_load ours.16x128 6 2 950
	fake_load mainline.16x128 9 7 0
	fake_load nvme.16x128 9 3 1000

	tables=$(tests/bench/report.py "$SCRATCH" | tr -s ' ')
	expect_match "$tables" '16x128 / 1x32 1.2 <= 1.1 MISSED' 'the growth of the host cost'
	expect_match "$tables" 'per IO, 16x128 2 <= 0.5 MISSED' "the lines, without the null disk's"
	expect_match "$tables" "peer's, 16x128 -1 < 0 met" 'the lines beside the peers'
	expect_match "$tables" 'own task, 16x128, % 95 >= 90 met' 'the direct submissions'
	expect_match "$tables" '16x128 locks 4 4 4.*16x128 interrupts 0.25 ' 'the locks and interrupts'
	expect_match "$tables" 'failed in the whole run 3 3 3' 'the failed IOs'
	expect_match "$tables" 'two-path session, MiB 1.5 <= 2 met' "the client's memory"
	expect_match "$tables" '2 GiB server 250 >= 1000 MISSED' 'the verified sessions'
	expect_match "$(tests/bench/report.py "$SCRATCH" --profile 16x128 | tr -s ' ')" \
		$'rtrs_clt_request rtrs_client 2\n... in _raw_spin_lock kernel 2\n=' 'the lines by function'
}

# The published results show that each of their measures belongs to a part.
testcase bench-merge on=host
case_bench_merge() {
	local publish=(--merge --publish "$SCRATCH/performance.rst") before page

	cp Documentation/performance.{rst,json} "$SCRATCH"
	before=$(grep '"instructions\.' "$SCRATCH/performance.json")
	fake_part "$SCRATCH/first" isolation aaa {ours,nvme}' neighbour.timeout.wait_ms 111' \
		'ours neighbour.few_tags.wait_ms 111'
	fake_part "$SCRATCH/second" isolation bbb 'ours neighbour.timeout.wait_ms 222'
	tests/bench/report.py "$SCRATCH/first" "${publish[@]}" >/dev/null
	tests/bench/report.py "$SCRATCH/second" "${publish[@]}" >/dev/null

	expect_eq "$(grep '"instructions\.' "$SCRATCH/performance.json")" "$before" "another part's figures"
	expect_match "$(grep '"neighbour\.' "$SCRATCH/performance.json")" \
		'^ *"neighbour.timeout.wait_ms": \{"ours": \[222.0\]\}$' "the replaced part's figures"
	page=$(tr -s ' ' <"$SCRATCH/performance/results.rst")
	[[ $page != *'not run'* ]] || fail 'the page lists targets that were not measured'
	expect_match "$page" $'\ncost 20.*\nisolation x bbb ' 'the table of runs'
	expect_match "$page" 'times out, s 0.222 <= 0.25 met' 'the new verdict'
}

FAKE_KERNEL=(__entry_text_start asm_sysvec_timer __entry_text_end sysvec_timer common_interrupt
	handle_softirqs preempt_schedule ret_from_fork worker_thread process_one_work schedule
	raise_softirq_irqoff irq_poll_softirq blk_done_softirq blk_mq_{run_work_fn,requeue_work}
	sysvec_apic_timer_interrupt sched_balance_{softirq,rq}
	_raw_spin_lock mutex_lock memcpy __x64_sys_io_{submit,uring_enter,destroy} io_uring_release)
FAKE_MODULES=(rtrs_client:{send,poll} rdma_rxe:{post,deliver} ib_core:{gid,ib_cq_completion_softirq})

# fake_symbols BASE MODULE:FUNCTION...
fake_symbols() {
	local n=0 symbol

	for symbol in "${@:2}"; do
		printf '%s %s %x00 %s\n' "${symbol%:*}" "$1" $((++n)) "${symbol#*:}"
	done
}

build_fake_guest() {
	fake_symbols ffffffff81000000 "${FAKE_KERNEL[@]/#/kernel:}" >"$SCRATCH/kernel.symbols"
	fake_symbols ffffffffc0000000 "${FAKE_MODULES[@]}" >"$SCRATCH/run.symbols"
	tests/bench/shares.py "$SCRATCH"/{kernel,run}.symbols >"$SCRATCH/roles"
	gcc -Wall -Werror -o "$SCRATCH/qemu" tests/bench/{fake-qemu,profiler/*}.c
}

# fake_run 'CPU FUNCTION INSTRUCTION [OFFSET]'...: run these blocks as one job; see fake-qemu.c.
# It prints the host cost, its locks, its lines from other CPUs, and the direct calls of "send".
fake_run() {
	local cpu name instruction offset base start

	echo 0 0 | cat - "$SCRATCH/roles" >"$SCRATCH/plan"
	rm -f "$SCRATCH/windows"
	printf '%s\n' '0 __x64_sys_io_submit nop' "$@" '0 __x64_sys_io_destroy nop' |
		while read -r cpu name instruction offset; do
			read -r _ base start _ < <(grep -h " $name\$" "$SCRATCH"/*.symbols)
			printf '%d %x %s ffffc9000000%04x\n' "$cpu" $((0x$base + 0x$start)) "$instruction" "${offset:-0}"
		done | "$SCRATCH/qemu" "dir=$SCRATCH"
	cp "$SCRATCH/windows" "$SCRATCH/run.windows"
	PYTHONPATH=tests/bench /usr/bin/python3 -B - "$SCRATCH/run.json" <<-'END'
		import pathlib, sys, profiles, shares
		(window,), symbols = profiles.read_windows(pathlib.Path(sys.argv[1]))
		profile = profiles.read_profile(window, symbols)
		print(profile.charged(*shares.HOST_SHARES), profile.host_locks(), profile.host_lines(),
		      sum(counts.direct_calls for counts in profile.named(["send"])))
	END
}

# Each block has 10 instructions. The offsets of calls and returns are places on a stack.
testcase bench-host-cost on=host
case_bench_host_cost() {
	build_fake_guest
	expect_eq "$(fake_run '0 send call 8' '0 _raw_spin_lock ret 8' '0 memcpy nop')" '30 1 0 1' \
		"a driver's helpers"
	expect_eq "$(fake_run '0 poll call 16' '0 post call 8' '0 gid nop' '0 _raw_spin_lock ret 8' \
		'0 post ret 16' '0 memcpy nop')" '20 0 0 0' "the adapter's calls of the RDMA core"
	expect_eq "$(fake_run '0 poll nop' '0 asm_sysvec_timer call 16' '0 sysvec_timer call 8' '0 send ret 8' \
		'0 memcpy ret 16' '0 asm_sysvec_timer nop' '0 memcpy nop')" '30 0 0 0' 'an interrupt'
	expect_eq "$(fake_run '0 poll call 8' '0 preempt_schedule nop' '0 schedule ret 8' '0 memcpy nop')" \
		'20 0 0 0' 'a preemption'
	expect_eq "$(fake_run '0 deliver icall 16' '0 ib_cq_completion_softirq call 8' \
		'0 raise_softirq_irqoff nop' '0 _raw_spin_lock ret 8' '0 memcpy nop')" '20 0 0 0' \
		"the wake-up for the adapter's softirq"
	expect_eq "$(fake_run '0 poll call 8' '0 raise_softirq_irqoff nop' '0 memcpy nop')" '30 0 0 0' \
		"the wake-up for a driver's softirq"
	expect_eq "$(fake_run '0 handle_softirqs icall 8' '0 blk_done_softirq nop' '0 memcpy ret 8' \
		'0 memcpy nop')" '20 0 0 0' "the block layer's completion"
	expect_eq "$(fake_run '1 process_one_work icall 8' '1 send ret 8' '1 worker_thread call 8' \
		'1 schedule ret 8' '1 process_one_work icall 8' '1 deliver ret 8' '1 worker_thread call 8' \
		'1 schedule nop')" '40 0 0 0' "a worker that runs a driver's item, and then the adapter's"

	sed -i /handle_softirqs/d "$SCRATCH/kernel.symbols"
	expect_failure 'no symbol like: handle_softirqs' tests/bench/shares.py "$SCRATCH"/{kernel,run}.symbols
}

# expect_lines COUNT WHAT BLOCK...
expect_lines() {
	expect_eq "$(fake_run "${@:3}" | cut -d' ' -f3)" "$1" "the lines taken by $2"
}

testcase bench-cache-lines on=host
case_bench_cache_lines() {
	build_fake_guest
	expect_lines 0 'readers alone' {0,1,0}' poll load'
	expect_lines 0 'writers of two lines' '0 poll store 63' '1 poll store 64'
	expect_lines 2 'writers of one line' '0 poll store 0' '1 poll store 63' '1 poll store' '0 poll store'
	expect_lines 1 'an update' '0 poll store' '1 poll '{load,load,store}
	expect_lines 2 'a writer and a reader' '0 poll store' '1 poll load' '0 poll '{load,store}
	expect_lines 0 'DMA in between' '0 poll store' '1 deliver store' '1 poll load' '0 poll load'
	expect_lines 0 'a read by DMA' '0 poll store' '1 deliver load' '0 poll store'
	expect_lines 0 'a reader of the clock' '0 sysvec_apic_timer_interrupt nop' '0 memcpy store' '1 poll load'
	expect_lines 0 'code that is not host cost' '0 poll store' '1 memcpy load'
}
