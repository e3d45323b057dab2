# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The ways in which users build the drivers.

RTRS=drivers/infiniband/ulp/rtrs
RNBD=drivers/block/rnbd
MODULES=(rtrs-core rtrs-client rtrs-server rnbd/rnbd-client rnbd/rnbd-server)

# warning_free COMMAND...
warning_free() {
	"$@" 2>&1 | tee "$SCRATCH/output"
	! grep -i warning "$SCRATCH/output" || fail "warnings from: $*"
}

# In the folder of the guests' own build, so that nothing is compiled twice. The
# lint cases see any warning that an up-to-date object would hide here.
out_of_tree() {
	local dir

	dir=$(work_dir "$1" ours)
	locked "$dir" plain_make "$1" "$dir"
}

plain_make() {
	local kernel dir=$2 module

	kernel=$(kernel_dir "$1")
	copy_sources "$dir"
	rm -f "$dir"/{,rnbd/}*.ko
	warning_free for_kernel "$1" make -C "$dir" -j"$(nproc)" KDIR="$kernel/build" "${NO_DEBUG_INFO[@]}"
	for module in "${MODULES[@]}"; do
		expect_match "$(modinfo -F vermagic "$dir/$module.ko")" "^$(sed 's/+/./' "$kernel/release") " "$module"
	done
}

# features KERNEL: the probes of compat/ that compile there.
features() {
	sed 's/^#define HAVE_//' "$(work_dir "$1" ours)/compat-features.h" | tr '[:upper:]' '[:lower:]'
}

testcase build-out-of-tree on=host run='out_of_tree latest'

# A probe that passes everywhere guards nothing, and one that passes nowhere is
# probably broken. Only an interface that came and went again is in none of these,
# and only one that 6.1 gained in an update is in all.
testcase build-probes on= long=host
case_build_probes() {
	local kernel probe count

	for kernel in latest 6.12 6.1; do
		out_of_tree $kernel
		features $kernel >>"$SCRATCH/features"
	done
	for probe in "$SRC"/compat/probes/*.c; do
		probe=$(basename "$probe" .c)
		count=$(awk -v probe="$probe" '$0 == probe { n++ } END { print n + 0 }' "$SCRATCH/features")
		if [[ $probe == bdev_open ]]; then
			expect_eq "$count" 0 "the kernels that have $probe"
		elif [[ $probe == @(timer_delete_sync|kunit_visibility) ]]; then
			expect_eq "$count" 3 "the kernels that have $probe"
		else
			expect_that "$count == 1 || $count == 2" "the kernels that have $probe"
		fi
	done
}

MAKE_32_BIT=(for_kernel latest nice make ARCH=i386)

# What modpost may take the 32-bit kernel to export, which saves building that kernel: the
# 64-bit one's exports, and those in the source that it lacks. The compiler's helpers for
# dividing 64 bits, such as __udivdi3, are in neither, so a module that needs one is refused.
exports_32_bit() {
	local kernel tree

	kernel=$(kernel_dir latest)
	tree=$(source_dir latest)/linux
	{
		awk '$3 !~ /rtrs|rnbd/ { print $2 }' "$kernel/build/Module.symvers"
		grep -rhoP '^EXPORT_(PER_CPU_)?SYMBOL(_GPL)?\(\K\w+' "$tree"/{arch/x86,kernel,lib,mm}
		sed -En 's/^ATOMIC64_DECL\((\w+)\);/atomic64_\1_cx8/p' "$tree/arch/x86/include/asm/atomic64_32.h"
	} | sort -u | awk '{ print "0x0\t" $1 "\tvmlinux\tEXPORT_SYMBOL\t" }'
}

prepare_32_bit_kernel() {
	local tree=$1 config=$2 build=$3/build

	configure_tree "$tree" "$build" "$config" "${MAKE_32_BIT[@]}"
	quietly "$build.log" "${MAKE_32_BIT[@]}" -C "$build" -j"$(nproc)" modules_prepare
	exports_32_bit >"$build/Module.symvers"
}

# -Werror keeps a warning from hiding behind an up-to-date object.
build_32_bit() {
	local kernel=$1 dir=$2 module

	copy_sources "$dir"
	rm -f "$dir"/{,rnbd/}*.ko
	warning_free "${MAKE_32_BIT[@]}" -sk -j"$(nproc)" -C "$kernel/build" M="$dir" W=1 KCFLAGS=-Werror modules
	for module in "${MODULES[@]}"; do
		expect_match "$(objdump -f "$dir/$module.ko")" 'format elf32-i386' "$module"
	done
}

testcase build-32-bit on= long=host
case_build_32_bit() {
	local kernel dir

	kernel=$(small_kernel_dir 32-bit prepare_32_bit_kernel)
	dir=$(work_dir_for "$kernel" ours)
	locked "$dir" build_32_bit "$kernel" "$dir"
}

testcase build-clean on=host
case_build_clean() {
	local kernel dir=$SCRATCH/copy

	copy_sources "$dir"
	for kernel in latest 6.1; do
		touch "$dir"/{compat-features.h,compat-wq_percpu.probe{,.log},core/addr.o,rnbd/rnbd-client.ko}
		for_kernel $kernel make -C "$dir" KDIR="$(kernel_dir $kernel)/build" clean
		expect_silent find "$dir" -name 'compat-*' -o -name '*.o' -o -name '*.ko'
	done
}

# calls_between OBJECT...: one line "caller callee" for each symbol that one of them
# takes from another.
calls_between() {
	nm -A -P -g "$@" | awk '$3 == "U" { wanted[$1 " " $2] } $3 != "U" { owner[$2] = $1 }
		END { for (use in wanted) { split(use, part); if (part[2] in owner) print part[1], owner[part[2]] } }'
}

# Calls go down, and news comes up through callbacks. tsort fails on a circle.
testcase build-calls-go-down on=host
case_build_calls_go_down() {
	local dir

	dir=$(work_dir latest ours)
	locked "$dir" build_ours latest "$SCRATCH"
	cd "$dir" || return
	calls_between rtrs-{core-main,clt,clt-sysfs,srv,srv-sysfs}.o {core,client,server,rnbd/{client,server}}/*.o |
		sort -u >"$SCRATCH/calls"
	expect_that "$(wc -l <"$SCRATCH/calls") > 100" 'the calls between files'
	tsort "$SCRATCH/calls" >/dev/null
}

testcase build-other-backports on= long=host
case_build_other_backports() {
	local others series

	others=$(backported_series | sed '$d')
	[[ $others ]] || skip 'the backports have headers for one series only'
	for series in $others; do
		out_of_tree "$series"
	done
	remark "${others//$'\n'/ }"
}

# install_in KERNEL: into its cached source, which is then $tree.
install_in() {
	tree=$(source_dir "$1")/linux
	locked "$tree" make -s -C "$SRC" install-in-tree KSRC="$tree"
}

# in_tree KERNEL y|m TARGET...: build there, into $build.
in_tree() {
	install_in "$1"
	build=${tree%/*}/in-tree-$2
	sed -E "/RTRS|RNBD/s/=y/=$2/" "$LAB/in-tree.config" >"$SCRATCH/config"
	locked "$tree" configure_and_build "$1" "${@:3}"
}

configure_and_build() {
	configure_kernel "$1" "$tree" "$build" "$SCRATCH/config"
	warning_free for_kernel "$1" nice make -s -C "$build" -j"$(nproc)" "${@:2}"
}

# Built in, the five drivers share one name space.
built_in() {
	local tree build module

	in_tree "$1" y "$RTRS/" "$RNBD/"
	ld -r -o "$SCRATCH/all.o" --whole-archive "$build"/{"$RTRS","$RNBD"}/built-in.a
	nm "$SCRATCH/all.o" >"$SCRATCH/symbols"
	for module in "${MODULES[@]##*/}"; do
		grep -q "__initcall__kmod_${module/-/_}__" "$SCRATCH/symbols" || fail "$module was not built in"
	done
}

in_tree_modules() {
	local tree build module

	in_tree "$1" m "$RTRS/" "$RNBD/"
	for module in "$RTRS"/rtrs-{core,client,server} "$RNBD"/rnbd-{client,server}; do
		grep -q license=GPL "$build/$module.o" || fail "$module was not built as a module"
	done
}

testcase build-built-in on= long=host run='built_in latest'
testcase build-in-tree-modules on= long=host run='in_tree_modules latest'
testcase build-built-in-6.1 on= long=host run='built_in 6.1'
testcase build-in-tree-modules-6.12 on= long=host run='in_tree_modules 6.12'

testcase build-in-tree-layout on=host
case_build_in_tree_layout() {
	local tree file

	install_in latest
	cd "$tree" || return
	expect_failure '^$' grep -rlE 'compat[-/]|\bHAVE_[A-Z]|LINUX_VERSION|KBUILD_EXTMOD' $RTRS $RNBD
	for file in $RTRS/{compat,rnbd,Kbuild}; do
		[[ ! -e $file ]] || fail "the tree has $file"
	done
	for file in "$SRC"/Documentation/ABI/*; do
		cmp "$file" "Documentation/ABI/testing/${file##*/}"
	done
	grep -rhoP --include='*.[ch]' 'Documentation/[\w/.-]*\w' $RTRS $RNBD | sort -u | xargs ls
	grep -qx '   rtrs/index' Documentation/infiniband/index.rst
}

# Linking the smallest kernel finds what Kconfig fails to select.
testcase build-whole-kernel on= long=host
case_build_whole_kernel() {
	local tree build starts

	in_tree latest y vmlinux
	starts=$(nm -n "$build/vmlinux" | grep -oP '__initcall__kmod_\K(rdma_cm|rtrs|rnbd)[a-z_]*?(?=__)')
	expect_eq "$(uniq <<<"$starts" | xargs)" \
		'rdma_cm rtrs_core rtrs_client rtrs_server rnbd_client rnbd_server' 'the order of start-up'
}

# The kernel's own runner builds User-Mode Linux. That has no RDMA address, so the
# suites that need one skip themselves there; the case "kunit" runs them.
testcase build-kunitconfig on= long=host
case_build_kunitconfig() {
	local tree

	install_in latest
	locked "$tree" warning_free for_kernel latest nice env -C "$tree" tools/testing/kunit/kunit.py run \
		--kunitconfig=$RTRS --build_dir="${tree%/*}/kunit" 'r*'
	remark "$(grep -oP 'Ran \d+ tests: passed: \d+[ ,a-z:0-9]*' "$SCRATCH/output")"
	grep -q 'PASSED.* rtrs' "$SCRATCH/output"
	grep -q 'PASSED.* rnbd' "$SCRATCH/output"
}

testcase build-in-tree-manual on= long=host
case_build_in_tree_manual() {
	local tree

	install_in latest
	locked "$tree" env PATH=/usr/bin:/usr/sbin make -s -C "$tree" O="$SCRATCH" SPHINXDIRS=infiniband \
		htmldocs 2>&1 | tee "$SCRATCH/output"
	# The cache's own name would make every warning look like ours.
	sed -i "s|$CACHE||g" "$SCRATCH/output"
	expect_failure '^$' grep -E '(rtrs|rnbd).*(WARNING|ERROR)|(WARNING|ERROR).*(rtrs|rnbd)' "$SCRATCH/output"
	grep -q rtrs_clt_request "$SCRATCH/Documentation/output/infiniband/rtrs/api.html"
}
