# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Builds of rtrsctl, made once for each run, and checks of its output.

# build_rtrsctl KIND CFLAGS OUT
build_rtrsctl() {
	local dir

	dir=$CACHE/build/rtrsctl-$1-$(digest <<<"$ROOT $2")
	locked "$dir" make -s -C "$ROOT/tools" -j"$(nproc)" O="$dir" CFLAGS="-Werror $2" \
		LDFLAGS=-Wl,-rpath,/run/lab
	cp "$dir/rtrsctl" "$3"
	ldd "$3/rtrsctl" | awk '$3 ~ /^\// && $1 !~ /^libc\./ { print $3 }' | xargs cp -t "$3"
}

# Have the command in both guests. Its libraries come along, as 9p is slow.
use_rtrsctl() {
	cached "$RUN/modules/rtrsctl" build_rtrsctl guest -O2
	on_both "cp $RUN/modules/rtrsctl/* /run/lab"
}

# Prints a build for the host, which stops at any memory error or leak.
checked_rtrsctl() {
	cached "$RUN/modules/rtrsctl-checked" build_rtrsctl checked \
		'-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'
	echo "$RUN/modules/rtrsctl-checked/rtrsctl"
}

# expect_exit STATUS REGEX COMMAND...: it must end with that status, and say REGEX.
expect_exit() {
	local output status=0

	output=$("${@:3}" 2>&1) || status=$?
	expect_match "$output" "$2" "the output of '${*:3}'"
	expect_eq "$status" "$1" "the status of '${*:3}'"
}

# metric NAME LABEL: of each sample on standard input, that label and the value,
# as Prometheus's own parser reads them.
metric() {
	/usr/bin/python3 -X utf8 -c 'import sys
from prometheus_client.parser import text_string_to_metric_families as parse
for sample in (sample for family in parse(sys.stdin.read()) for sample in family.samples):
    if sample.name == "rtrs_" + sys.argv[1]:
        print(sample.labels[sys.argv[2]], format(sample.value, ".15g"))' "$@"
}

# Have a host case run the checked build in $SCRATCH, where "sys" stands for /sys.
use_empty_sysfs() {
	PATH=$(dirname "$(checked_rtrsctl)"):$PATH
	export RTRSCTL_SYSFS=$SCRATCH/sys
	cd "$SCRATCH" || exit
	mkdir sys
	rtrsctl key generate host1.key
}
