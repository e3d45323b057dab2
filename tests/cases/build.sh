# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The ways in which users build the drivers.

MODULES=(rtrs-core rtrs-client rtrs-server rnbd/rnbd-client rnbd/rnbd-server)
IN_TREE=drivers/infiniband/ulp/rtrs

# warning_free COMMAND...
warning_free() {
	"$@" 2>&1 | tee "$SCRATCH/output"
	! grep -i warning "$SCRATCH/output" || fail "warnings from: $*"
}

# In the folder of the guests' own build, so that nothing is compiled twice. The
# lint cases see any warning that an up-to-date object would hide here.
testcase build-out-of-tree on=host
case_build_out_of_tree() {
	local kernel dir

	for kernel in 6.1 6.12; do
		dir=$(work_dir $kernel ours)
		locked "$dir" plain_make $kernel "$dir"
	done
}

plain_make() {
	local kernel dir=$2 module

	kernel=$(kernel_dir "$1")
	copy_sources "$dir"
	rm -f "$dir"/{,rnbd/}*.ko
	warning_free make -C "$dir" -j"$(nproc)" KDIR="$kernel/build" "${NO_DEBUG_INFO[@]}"
	for module in "${MODULES[@]}"; do
		expect_match "$(modinfo -F vermagic "$dir/$module.ko")" "^$(sed 's/+/./' "$kernel/release") " "$module"
	done
}

# in_tree y|m TARGET...: build in the cached tree, into $build.
in_tree() {
	local tree

	tree=$(source_dir 6.12)/linux
	build=${tree%/*}/in-tree-$1
	locked "$tree" install_and_build "$tree" "$@"
}

install_and_build() {
	local tree=$1 setting=$2

	make -s -C "$SRC" install-in-tree KSRC="$tree"
	sed -E "/RTRS|RNBD/s/=y/=$setting/" "$LAB/in-tree.config" >"$SCRATCH/config"
	configure_kernel "$tree" "$build" "$SCRATCH/config"
	warning_free nice make -s -C "$build" -j"$(nproc)" "${@:3}"
}

# Built in, the five drivers share one name space.
testcase build-built-in on=host
case_build_built_in() {
	local build module

	in_tree y "$IN_TREE/"
	ld -r -o "$SCRATCH/all.o" --whole-archive "$build/$IN_TREE/built-in.a"
	nm "$SCRATCH/all.o" >"$SCRATCH/symbols"
	for module in "${MODULES[@]##*/}"; do
		grep -q "__initcall__kmod_${module/-/_}__" "$SCRATCH/symbols" || fail "$module was not built in"
	done
}

# Linking the smallest kernel finds what Kconfig fails to select.
testcase build-whole-kernel on= long=host
case_build_whole_kernel() {
	local build starts

	in_tree y vmlinux
	starts=$(nm -n "$build/vmlinux" | grep -oP '__initcall__kmod_\K(rdma_cm|rtrs|rnbd)[a-z_]*?(?=__)')
	expect_eq "$(uniq <<<"$starts" | xargs)" \
		'rdma_cm rtrs_core rtrs_client rtrs_server rnbd_client rnbd_server' 'the order of start-up'
}

testcase build-in-tree-modules on=host
case_build_in_tree_modules() {
	local build module

	in_tree m "$IN_TREE/"
	for module in "${MODULES[@]}"; do
		grep -q license=GPL "$build/$IN_TREE/$module.o" || fail "$module was not built as a module"
	done
}
