# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The debug kernel's fault injection. A point is a folder in debugfs: ours are
# under rtrs/, and the kernel's are failslab and fail_page_alloc.

DEBUGFS=/sys/kernel/debug

# Sweeps take every step, not a sample, if RTRS_THOROUGH is set.
THOROUGH=${RTRS_THOROUGH:-}
SWEEP_LIMIT=$((${#THOROUGH} ? 20000 : 180))

# arm_fault SIDE POINT N: the point fails once, at its Nth call from now. The
# kernel's count of calls cannot be reset; it stands at the interval that fired last.
arm_fault() {
	on "$1" "cd $DEBUGFS/$2; read -r calls <interval
		echo \$((calls > 1 ? calls + $3 : $3)) >interval
		echo 0 >verbose; echo 1 >times; echo 100 >probability"
}

fault_has_fired() {
	local left

	left=$(get "$1" "$DEBUGFS/$2/times") || fail "$1 has no injection point $2"
	((left == 0))
}

# spend_fault SIDE POINT COMMAND...: repeat it until the armed point has fired,
# which leaves the count where arm_fault expects it.
spend_fault() {
	until fault_has_fired "$1" "$2"; do
		"${@:3}"
	done
}

# while_failing SIDE POINT COMMAND...: the point fails every time while the
# command runs, which must reach it.
while_failing() {
	local point=$DEBUGFS/$2 plenty=1000000 interval

	interval=$(get "$1" "$point/interval")
	on "$1" "cd $point; echo 0 >verbose; echo 1 >interval; echo $plenty >times; echo 100 >probability"
	"${@:3}"
	on "$1" "cd $point; echo 0 >probability; echo $interval >interval"
	expect_that "$(get "$1" "$point/times") < $plenty" "the failures that $2 has left"
}

# limit_to_modules SIDE POINT: only allocations that a module's code asks for,
# itself or through a few of the kernel's helpers, count and fail.
limit_to_modules() {
	on "$1" "cd $DEBUGFS/$2; echo N >ignore-gfp-wait; echo 6 >stacktrace-depth
		echo 0xffffffffa0000000 >require-start
		[[ ! -e min-order ]] || { echo 0 >min-order; echo N >ignore-gfp-highmem; }"
}

# sweep SIDE POINT LEAST COMMAND...: run the command with the point failing at
# call 1, 2, 3 and so on, until it makes fewer calls. It must make LEAST.
sweep() {
	local side=$1 point=$2 least=$3 nth

	for ((nth = 1; ; nth += ${#THOROUGH} ? 1 : 3 * (nth + 1))); do
		arm_fault "$side" "$point" $nth
		"${@:4}"
		fault_has_fired "$side" "$point" || break
	done
	spend_fault "$side" "$point" "${@:4}"
	note "$point on $side: fewer than $nth calls in $4"
	expect_that "$nth > $least" "calls of $point in $4"
}
