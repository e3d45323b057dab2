# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Module builds. They happen in the cache, on a copy of the sources, so that the
# checkout stays clean and may be edited during a run. A flavour is one of:
#
#   ours      this project's five modules
#   mainline  the five from Debian's linux-source package
#   hybrid    mainline's RNBD, compiled against our headers, on our transport
#   1.0.0     this project's first release; see release.sh

# Guests get stripped modules, and debug information is slow to make.
NO_DEBUG_INFO=(CONFIG_DEBUG_INFO= CONFIG_DEBUG_INFO_BTF_MODULES=)
WITH_KUNIT=(CONFIG_INFINIBAND_RTRS_KUNIT_TEST=m CONFIG_BLK_DEV_RNBD_KUNIT_TEST=m)

# kbuild KERNEL DIR ARGUMENT...: build the external modules in DIR.
kbuild() {
	for_kernel "$1" make -s -C "$(kernel_dir "$1")/build" M="$2" -j"$(nproc)" "${NO_DEBUG_INFO[@]}" "${@:3}"
}

# work_dir_for KERNEL_DIR PURPOSE: where $SRC is built for that kernel.
work_dir_for() {
	echo "$CACHE/build/${SRC##*/}-$(digest <<<"$SRC")/${1##*/}/$2"
}

# work_dir KERNEL PURPOSE
work_dir() {
	work_dir_for "$(kernel_dir "$1")" "$2"
}

copy_sources() {
	"$ROOT/scripts/copy-sources" "$SRC" "$1" tests/modules
}

mainline_source() {
	echo "$(source_dir "$1")/mainline"
}

# kbuild_mainline KERNEL DIR HEADERS ARGUMENT...
kbuild_mainline() {
	quietly "$2.log" kbuild "$1" "$2" KCFLAGS="-I$3 -fno-diagnostics-show-caret" \
		CONFIG_INFINIBAND_RTRS{,_CLIENT,_SERVER}=m CONFIG_BLK_DEV_RNBD{,_CLIENT,_SERVER}=m \
		"${@:4}" modules
}

compile_mainline() {
	local kernel=$1 dir=$2

	cp -r "$(mainline_source "$kernel")"/{rtrs,rnbd} "$dir"
	echo 'obj-m += rtrs/ rnbd/' >"$dir/Kbuild"
	kbuild_mainline "$kernel" "$dir" "$dir/rtrs"
}

# Each build_FLAVOUR KERNEL OUT leaves the five modules in OUT.
build_mainline() {
	local dir

	dir=$(kernel_dir "$1")/mainline
	cached "$dir" compile_mainline "$1"
	cp "$dir"/*/*.ko "$2"
}

# The debug kernel also gets the modules with the unit tests.
build_ours() {
	local dir tests=()

	dir=$(work_dir "$1" ours)
	copy_sources "$dir"
	[[ $1 != debug ]] || tests=("${WITH_KUNIT[@]}")
	quietly "$dir.log" kbuild "$1" "$dir" "${tests[@]}" modules
	find "$dir" -path "$dir/tests/modules" -prune -o -name '*.ko' -exec cp -t "$2" {} +
}

build_hybrid() {
	local ours dir

	build_ours "$1" "$2"
	ours=$(work_dir "$1" ours)
	dir=$(work_dir "$1" hybrid)
	[[ -d $dir ]] || cp -r "$(mainline_source "$1")/rnbd" "$dir"
	grep -v rnbd/ "$ours/Module.symvers" >"$dir/transport.symvers"
	kbuild_mainline "$1" "$dir" "$ours" KBUILD_EXTRA_SYMBOLS="$dir/transport.symvers"
	cp "$dir"/*.ko "$2"
}

# build_test_module KERNEL tests/FOLDER/NAME OUT
build_test_module() {
	local dir symbols=

	dir=$(work_dir "$1" ours)
	copy_sources "$dir"
	[[ ! -e $dir/Module.symvers ]] || symbols=$dir/Module.symvers
	quietly "$dir.log" kbuild "$1" "$dir/${2%/*}" KBUILD_EXTRA_SYMBOLS="$symbols" "${2##*/}.ko"
	strip --strip-debug -o "$3" "$dir/$2.ko"
}

# Prints a root for modprobe with the modules that "guest-modules" names.
base_modules() {
	local dir

	dir=$(kernel_dir "$1")
	cached "$dir/base-$(digest <"$LAB/guest-modules")" collect_base_modules "$dir"
	echo "$dir/base-$(digest <"$LAB/guest-modules")"
}

# module_files ROOT RELEASE NAME...: the files to load for them, in order.
module_files() {
	{ modprobe -C /dev/null -d "$1" -S "$2" -qa --show-depends "${@:3}" || true; } |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }'
}

# Unpacking a module and checking its signature and BTF are slow under emulation.
collect_base_modules() {
	local kernel=$1 out=$2 release dest names file name

	release=$(<"$kernel/release")
	dest=$out/lib/modules/$release
	mkdir -p "$dest/kernel"
	cp "$kernel/lib/modules/$release"/modules.{order,builtin,builtin.modinfo} "$dest"
	mapfile -t names < <(grep '^[a-z0-9]' "$LAB/guest-modules")
	for file in $(module_files "$kernel" "$release" "${names[@]}"); do
		name=$(basename "$file" .xz)
		xz -dcf "$file" >"$dest/kernel/$name"
		objcopy -R .BTF "$dest/kernel/$name"
	done
	depmod -b "$out" "$release"
}

# Prints a root for modprobe with flavour $2 for kernel $1. It is built once for
# each run, so all of a run's cases see the same code.
staged_modules() {
	cached "$RUN/modules/$1-$2" stage_modules "$1" "$2"
	echo "$RUN/modules/$1-$2"
}

stage_modules() {
	local kernel=$1 flavour=$2 out=$3 release updates

	release=$(<"$(kernel_dir "$kernel")/release")
	updates=$out/lib/modules/$release/updates
	cp -al "$(base_modules "$kernel")/lib" "$out"
	mkdir "$updates"
	locked "$(work_dir "$kernel" ours)" "build_$flavour" "$kernel" "$updates"
	strip --strip-debug "$updates"/*.ko
	depmod -b "$out" "$release"
}

# staged_test_module KERNEL tests/FOLDER/NAME: prints the module's file.
staged_test_module() {
	local dir=$RUN/modules/$1-${2##*/}

	cached "$dir" stage_test_module "$1" "$2"
	echo "$dir/${2##*/}.ko"
}

stage_test_module() {
	locked "$(work_dir "$1" ours)" build_test_module "$1" "$2" "$3/${2##*/}.ko"
}
