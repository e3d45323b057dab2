# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The benchmark's report, on made-up measurements whose answers are known.

# fake_cost CONTENDER IN_KERNEL IN_DRIVER [MILLISECONDS]: a job of 1000 IOs with
# two doorbells each, and that many thousand instructions per IO.
fake_cost() {
	local file=$SCRATCH/raw/cost/$1

	echo 'rtrs_client 0x2000 0 submit' >"$file.symbols"
	printf '%s\n' "1000 2000 ${2}000000 ${2}000000" '1010 7000 0 0' \
		"2000 1000 ${3}000000 ${3}000000" '' >"$file.windows"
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
	fake_cost ours 45 5
	fake_cost mainline 80 10
	fake_cost nvme 60 10

	tables=$($report "$SCRATCH" | tr -s ' ')
	expect_match "$tables" 'ours, read-4k-1 1.5 >= 1.25 met' 'the lead over the better peer'
	expect_match "$tables" 'ours, write-4k-1 n/a >= 1.25 not run' 'a target without figures'
	expect_match "$tables" 'healing, s 4 <= 3 MISSED' 'a target that one sample misses'
	expect_match "$tables" 'read-4k-1 drivers 5 10 10' "the drivers' share"
	expect_match "$tables" 'read-4k-1 doorbells 2 2 2' 'the count of calls'
	expect_match "$($report "$SCRATCH" --profile read-4k-1)" 'submit +rtrs_client +1 +5000' 'the profile'
	grep -q '>nvme<' "$SCRATCH/performance.svg"

	fake_cost ours 45 5 70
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
	page=$(tr -s ' ' <"$SCRATCH/performance.rst")
	expect_match "$page" $'\ncost 20.*\nisolation x bbb ' 'the table of runs'
	expect_match "$page" 'times out, s 0.222 <= 0.25 met' 'the new verdict'
}
