# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The part "cost": what each job takes per IO, in one guest that is both ends
# and whose clock counts instructions. The profiler watches the same run.

compile_profiler() {
	gcc -O2 -Wall -Werror -shared -fPIC -pthread -o "$1/profiler.so" "$BENCH/profiler.c"
}

# start_counting_guest OPTION...: an adapter computes its packets' CRC for free,
# so give the CPU the instructions with which Soft-RoCE does that most cheaply.
start_counting_guest() {
	local QEMU_SRV=("${QEMU_SRV[@]}" -cpu 'qemu64,+rdrand,+ssse3,+sse4.1,+pclmulqdq')

	start_guests icount "$@"
}

start_profiled_guest() {
	local plugin QEMU_SRV

	plugin=$CACHE/profiler/$(cat "$BENCH"/{profiler.c,qemu-plugin.h} | digest)
	cached "$plugin" compile_profiler
	mkfifo "$RUN/markers"
	QEMU_SRV=(-plugin "$plugin/profiler.so,dir=$RUN")
	start_counting_guest append=nokaslr

	cached "$(kernel_dir "$KERNEL")/symbols" read_kernel_symbols
	cp "$(kernel_dir "$KERNEL")/symbols/list" "$RAW/kernel.symbols"
	echo "$(kernel_symbol __x64_sys_io_submit) $(kernel_symbol __x64_sys_io_destroy)" >"$RUN/markers"
}

# Symbols are listed as "module base offset name", the numbers in hexadecimal.
read_kernel_symbols() {
	LIMIT=300 srv cat /proc/kallsyms | awk 'NF == 3 && $2 ~ /^[tTW]$/ { print "kernel", 0, $1, $3 }' >"$1/list"
}

kernel_symbol() {
	awk -v name="$1" '$4 == name { print $3 }' "$RAW/kernel.symbols"
}

# Reading /proc/kallsyms anew for each contender would take longer than its jobs.
module_symbols() {
	local module base

	srv 'cd /sys/module; grep . */sections/.text' | while IFS=/: read -r module _ _ base; do
		objdump -t "$(modinfo -n -b "$(staged_modules "$KERNEL" "$(flavour)")" -k "$RELEASE" "$module")" |
			awk -v prefix="$module $base" '$3 == "F" && $4 == ".text" { print prefix, $1, $NF }'
	done
}

# The jobs that match $JOBS, each after a short one that fills caches and pools.
jobs_with_warm_up() {
	awk -v RS= -v ORS='\n\n' -v wanted="^\\\\[(${JOBS:-.*})]\$" '
		$1 == "[global]" { print }
		$1 ~ wanted && match($0, /iodepth=[0-9]+/) {
			depth = substr($0, RSTART + 8, RLENGTH - 8)
			print "[warm-up]" substr($0, length($1) + 1) "\nnumber_ios=" 2 * depth + 2
			print
		}' "$BENCH/jobs.fio"
}

count_instructions() {
	serve 1
	attach 1
	: >"$RUN/windows"
	run_jobs "$(client_disk 0)" "$CONTENDER.json" cost.fio
	cp "$RUN/windows" "$RAW/$CONTENDER.windows"
	module_symbols >"$RAW/$CONTENDER.symbols"
}

part_cost() {
	local CONTENDERS=(local "${CONTENDERS[@]}")

	start_profiled_guest
	jobs_with_warm_up >"$SHARE/.lab/cost.fio"
	for_contenders count_instructions
}
