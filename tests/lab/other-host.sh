# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The other host: a guest that is big-endian and has 64 KiB pages. Debian has neither
# a kernel nor programs for such a POWER machine, so they are built from its sources
# with its cross compiler. The guest has BusyBox, OTHER_PROGRAMS and our modules.

CROSS=powerpc64-linux-gnu-
CROSS_TOOLCHAIN=("${TOOLCHAIN[@]}" bzip2 gcc-powerpc64-linux-gnu libc6-dev-ppc64-cross qemu-system-ppc)
OTHER_PROGRAMS=(lab/agent tools/{add-secret,rxe-link,stamp,verify-sizes})
BUSYBOX_OPTIONS=(STATIC LFS BUSYBOX FEATURE_INSTALLER ASH BASH_IS_ASH
	ASH_{BASH_COMPAT,ECHO,INTERNAL_GLOB,TEST} FEATURE_{SH_MATH,FANCY_ECHO} TEST TEST1 TEST2
	CAT CKSUM DMESG GREP KILL LN MKDIR RMDIR SLEEP DD FEATURE_DD_{IBS_OBS,STATUS}
	MOUNT FEATURE_MOUNT_FLAGS IP FEATURE_IP_{ADDRESS,LINK} MODPROBE RMMOD
	FEATURE_CMDLINE_MODULE_OPTIONS)

# cross COMMAND...: run it with the cross compiler and the emulator, which are
# unpacked on first use and never installed.
cross() {
	local TOOLCHAIN=("${CROSS_TOOLCHAIN[@]}")

	ARCH=powerpc CROSS_COMPILE=$CROSS with_unpacked_toolchain trixie "$@"
}

# Soft-RoCE stores a packet's CRC in the CPU's byte order, so on a big-endian host it
# can talk to no other kind. A copy in the build folder goes before the tree's file.
mend_rxe_crc() {
	local tree=$1 build=$2 file=drivers/infiniband/sw/rxe/rxe_icrc.c

	mkdir -p "$build/${file%/*}"
	sed 's/= ~icrc;/= cpu_to_le32(~icrc);/' "$tree/$file" >"$build/$file"
}

build_other_kernel() {
	local tree=$1 config=$2 build=$3/build

	say "Building a kernel for big-endian POWER, once; it takes about 15 CPU-minutes"
	configure_tree "$tree" "$build" "$config" cross make
	mend_rxe_crc "$tree" "$build"
	quietly "$build.log" cross nice make -C "$build" -j"$(nproc)" vmlinux modules_prepare
	cp "$build/vmlinux.symvers" "$build/Module.symvers"
}

other_kernel_dir() {
	small_kernel_dir other-host build_other_kernel
}

build_busybox() {
	local dir=$1 source=$1/source option

	(cd "$dir" && suite_apt trixie-sources get -qq source --download-only busybox) ||
		die "could not download the source of BusyBox"
	mkdir "$source"
	quietly "$dir/log" cross tar -C "$source" --strip-components=1 -xf "$dir"/*.orig.tar.*[^c]
	quietly "$dir/log" cross make -C "$source" allnoconfig
	# The options that are deleted here get their defaults.
	sed -i '/^CONFIG_BASH_IS_NONE/d; /=""$/d' "$source/.config"
	for option in "${BUSYBOX_OPTIONS[@]}"; do
		sed -i "s/^# CONFIG_$option is not set/CONFIG_$option=y/" "$source/.config"
	done
	quietly "$dir/log" cross make -C "$source" oldconfig < <(yes '' || true)
	quietly "$dir/log" cross nice make -C "$source" -j"$(nproc)" busybox
	mv "$source/busybox" "$dir"
	rm -r "$source"
}

# Each add_other_... puts its part into the guest's root, which is the last argument.
add_other_programs() {
	local busybox program

	busybox=$CACHE/busybox/$CROSS$(digest <<<"${BUSYBOX_OPTIONS[*]}")
	cached "$busybox" build_busybox
	install -D "$busybox/busybox" "$1/bin/busybox"
	ln -s busybox "$1/bin/sh"
	for program in "${OTHER_PROGRAMS[@]}"; do
		cross "${CROSS}gcc" -O2 -Wall -Werror -static -pthread -s -o "$1/bin/${program##*/}" \
			"$ROOT/tests/$program.c"
	done
	install "$LAB/other-guest" "$1/bin/guest"
	ln -s bin/guest "$1/init"
}

# add_other_modules KERNEL_DIR WORK_DIR ROOT
add_other_modules() {
	local release

	release=$(<"$1/build/include/config/kernel.release")
	copy_sources "$2"
	quietly "$2.log" cross nice make -s -C "$1/build" M="$2" -j"$(nproc)" W=1 KCFLAGS=-Werror modules
	install -D -t "$3/lib/modules/$release" "$2"/{,rnbd/}*.ko
	touch "$3/lib/modules/$release"/modules.{order,builtin,builtin.modinfo}
	depmod -b "$3" "$release"
}

make_other_initramfs() {
	local root=$1/root kernel work

	kernel=$(other_kernel_dir)
	work=$(work_dir_for "$kernel" ours)
	add_other_programs "$root"
	locked "$work" add_other_modules "$kernel" "$work" "$root"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$1/initramfs"
	rm -r "$root"
}

other_initramfs() {
	cached "$RUN/modules/other-host" make_other_initramfs
	echo "$RUN/modules/other-host/initramfs"
}

# launch_other_guest SIDE OWNER: QEMU's own small firmware starts the kernel at once,
# where the usual one takes many seconds. With a variable to store, QEMU formats the NVRAM.
launch_other_guest() {
	local cmdline="console=hvc0 $COMMON_CMDLINE null_blk.nr_devices=0$APPEND"

	start_qemu "$1" "$2" bash -c '. "$LAB/lab.sh"; cross "$@"' - qemu-system-ppc64 \
		-accel tcg,thread=multi -cpu power9 -machine pseries,x-vof=on -prom-env 'auto-boot?=true' \
		-kernel "$(other_kernel_dir)/build/vmlinux" -initrd "$(other_initramfs)" -append "$cmdline"
}
