# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# One guest that is both ends and whose clock counts instructions, with the
# plugin of profiler/ watching it.

compile_profiler() {
	gcc -O2 -flto -Wall -Werror -shared -fPIC -fno-semantic-interposition \
		-o "$1/profiler.so" "$BENCH"/profiler/*.c
}

# start_counting_guest OPTION...: an adapter computes its packets' CRC for free,
# so give the CPU the instructions with which Soft-RoCE does that most cheaply.
start_counting_guest() {
	local QEMU_SRV=("${QEMU_SRV[@]}" -cpu 'qemu64,+rdrand,+ssse3,+sse4.1,+pclmulqdq')

	start_guests icount "$@"
}

# start_profiled_guest OPTION...: it replaces any guest that is running.
start_profiled_guest() {
	local plugin QEMU_SRV

	lab_stop
	plugin=$CACHE/profiler/$(cat "$BENCH"/profiler/*.[ch] | digest)
	cached "$plugin" compile_profiler
	QEMU_SRV=(-plugin "$plugin/profiler.so,dir=$RUN")
	start_counting_guest append=nokaslr "$@"

	cached "$(kernel_dir "$KERNEL")/symbols" read_kernel_symbols
	cp "$(kernel_dir "$KERNEL")/symbols/list" "$RAW/kernel.symbols"
}

# Symbols are listed as "module base offset name", the numbers in hexadecimal.
read_kernel_symbols() {
	LIMIT=300 srv cat /proc/kallsyms | awk 'NF == 3 && $2 ~ /^[tTW]$/ { print "kernel", 0, $1, $3 }' >"$1/list"
}

module_file() {
	if [[ $1 == test_adapter ]]; then
		echo "$RUN/modules/$KERNEL-adapter/test-adapter.ko"
	else
		modinfo -n -b "$(staged_modules "$KERNEL" "$(flavour)")" -k "$RELEASE" "$1"
	fi
}

# Reading /proc/kallsyms anew for each contender would take longer than its jobs.
module_symbols() {
	local module base

	srv 'cd /sys/module; grep . */sections/.text' | while IFS=/: read -r module _ _ base; do
		objdump -t "$(module_file "$module")" |
			awk -v prefix="$module $base" '$3 == "F" && $4 == ".text" { print prefix, $1, $NF }'
	done
}

# This must follow the loading of a contender's modules, and precede profile_jobs.
find_roles() {
	module_symbols >"$RUN/symbols"
	"$BENCH/shares.py" "$RAW/kernel.symbols" "$RUN/symbols" >"$RUN/roles"
}

# profile_jobs WARM_UP WINDOW DISKS NAME FIO_ARGUMENT...: as run_jobs, and $RAW/NAME.*
# get the profile too. The first two are those of struct plan in profiler/plan.h.
profile_jobs() {
	: >"$RUN/windows"
	echo "$1 $2" | cat - "$RUN/roles" >"$RUN/plan.new"
	mv "$RUN/plan.new" "$RUN/plan"
	run_jobs "$3" "$4.json" "${@:5}"
	cp "$RUN/windows" "$RAW/$4.windows"
	cp "$RUN/symbols" "$RAW/$4.symbols"
}
