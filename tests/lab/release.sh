# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Earlier releases, built from this repository's history. Their modules are the lab's
# flavours "1.0.0", which compiles for Linux 6.12 and older, and "1.1.0".

RELEASE_COMMIT=c4faf7c

needs_release() {
	git -C "$ROOT" cat-file -e "$RELEASE_COMMIT^{commit}" 2>/dev/null ||
		skip "this copy has no git history back to release 1.0.0 ($RELEASE_COMMIT)"
}

unpack_release() {
	git -C "$ROOT" archive "$RELEASE_COMMIT" | tar -C "$1" -x
}

release_source() {
	cached "$CACHE/releases/1.0.0" unpack_release
	echo "$CACHE/releases/1.0.0"
}

compile_release() {
	unpack_release "$2"
	quietly "$2.log" kbuild "$1" "$2" modules
}

# build_release VERSION COMMIT KERNEL OUT
build_release() {
	local dir RELEASE_COMMIT=$2

	dir=$(kernel_dir "$3")/release-$1
	cached "$dir" compile_release "$3"
	cp "$dir"/*.ko "$dir"/rnbd/*.ko "$4"
}

build_1.0.0() {
	build_release 1.0.0 "$RELEASE_COMMIT" "$@"
}

build_1.1.0() {
	build_release 1.1.0 8dbfac9 "$@"
}

compile_release_rtrsctl() {
	quietly "$1.log" make -C "$(release_source)/tools" -j"$(nproc)" O="$1"
}

# Have the command "rtrsctl-1.0.0" in both guests.
use_release_rtrsctl() {
	local dir

	dir=$CACHE/releases/rtrsctl-1.0.0-$(host_release)
	cached "$dir" compile_release_rtrsctl
	on_both "cp $dir/rtrsctl /run/lab/rtrsctl-1.0.0"
}

# compile_release_example KERNEL OUT: its source, with today's headers and symbols.
compile_release_example() {
	local ours

	ours=$(work_dir "$1" ours)
	cp "$(release_source)"/tests/modules/example-*.c "$2"
	echo 'obj-m += example-client.o example-server.o' >"$2/Kbuild"
	quietly "$2.log" kbuild "$1" "$2" KCFLAGS="-Werror -I$ours" \
		KBUILD_EXTRA_SYMBOLS="$ours/Module.symvers" modules
	strip --strip-debug "$2"/*.ko
}

# Prints the folder with the example's two modules for the guests' kernel.
release_example() {
	staged_modules "$KERNEL" ours >/dev/null
	cached "$RUN/modules/$KERNEL-release-example" compile_release_example "$KERNEL"
	echo "$RUN/modules/$KERNEL-release-example"
}
