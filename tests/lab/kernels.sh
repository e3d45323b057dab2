# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The guests' kernels: "latest", the newest in Debian 13's backports; "debug", built
# from its source; Debian 13's "6.12"; and Debian 12's "6.1". Packages are unpacked
# into the cache and never installed, so the host boots what it did.
# A kernel's folder holds vmlinuz, release, lib/modules/ and build/ (for KDIR).

# Folders of the debug kernel that never see the drivers' memory. Without KASAN's
# and UBSAN's instrumentation they compile, and are emulated, much faster.
UNINSTRUMENTED='net% fs/9p% fs/netfs% fs/ext4% fs/jbd2% fs/overlayfs% fs/proc% fs/iomap% io_uring%'
UNINSTRUMENTED+=' ipc% kernel/events% kernel/bpf% drivers/acpi% drivers/pci% drivers/pnp% drivers/tty%'
UNINSTRUMENTED+=' drivers/input% drivers/scsi% drivers/virtio% drivers/net% drivers/char%'

# The Debian suite that a kernel comes from.
kernel_suite() {
	case $1 in
	6.1) echo bookworm ;;
	6.12) echo trixie ;;
	latest | debug | [0-9]*.[0-9]*) echo trixie-backports ;;
	*) die "no kernel '$1': there are latest, debug, 6.12 and 6.1" ;;
	esac
}

# The series that the backports have headers for, such as 7.3, oldest first.
backported_series() {
	suite_apt trixie-backports cache pkgnames linux-headers- |
		sed -En 's/^linux-headers-([0-9]+\.[0-9]+)\..*-common$/\1/p' | sort -uV
}

# The newest release of kernel $1, such as 7.3.8+deb13-amd64.
look_up_release() {
	local suite

	suite=$(kernel_suite "$1")
	case $1 in
	latest | debug | 6.1 | 6.12) dependencies "$suite" ^linux-headers- linux-headers-amd64 ;;
	*) suite_apt "$suite" cache pkgnames "linux-headers-$1." | grep -E 'deb[0-9]+-amd64$' ;;
	esac | sed 's/^linux-headers-//' | sort -V | tail -n 1 | grep . ||
		die "Debian's $suite has no kernel $1"
}

stock_release() {
	remembered "release-$1" look_up_release "$1"
}

kernel_series() {
	stock_release "$1" | cut -d. -f1,2
}

# for_kernel KERNEL COMMAND...: run COMMAND with the compiler of that kernel.
for_kernel() {
	local suite

	suite=$(kernel_suite "$1")
	with_toolchain "${suite%-backports}" "${@:2}"
}

# Prints the folder with linux/, the source of kernel $1 with our drivers in it,
# and mainline/, the drivers that they replaced.
source_dir() {
	local suite package dir

	suite=$(kernel_suite "$1")
	package=linux-source-$(kernel_series "$1")
	dir=$CACHE/source/$(remembered "$package" candidate_version "$suite" "$package" | tr '~+' --)
	cached "$dir" unpack_source "$suite" "$package"
	echo "$dir"
}

unpack_source() {
	local suite=$1 package=$2 dir=$3

	say "Unpacking $package"
	unpack_packages "$suite" "$dir/deb" "$package"
	mkdir "$dir/linux"
	tar -C "$dir/linux" --strip-components=1 -I 'xz -T0' -xf "$dir/deb/usr/src/$package.tar.xz" ||
		die "could not unpack $package"
	rm -r "$dir/deb"
	"$ROOT/scripts/install-in-tree" "$dir/linux" || die "could not put the drivers into $package"
	mv "$dir/linux/.rtrs-replaced" "$dir/mainline"
}

# Prints the folder of kernel $1, which it fetches or builds if need be.
kernel_dir() {
	local dir release source

	if [[ $1 == debug ]]; then
		source=$(source_dir latest)
		dir=$CACHE/kernels/debug-${source##*/}-$(debug_recipe | digest)
		cached "$dir" build_debug_kernel "$source/linux"
	else
		release=$(stock_release "$1")
		dir=$CACHE/kernels/$release
		cached "$dir" unpack_stock_kernel "$(kernel_suite "$1")" "$release"
	fi
	echo "$dir"
}

# Since Linux 6.19 Debian splits a kernel into several packages, and keeps its image
# beside the modules.
unpack_stock_kernel() {
	local suite=$1 release=$2 dir=$3 parts image

	say "Unpacking Debian's kernel $release"
	parts=$(dependencies "$suite" '^linux-(kbuild|headers|base|binary|modules)-[0-9]' \
		linux-{image,headers}-"$release" | sort -u) || die "could not look up the parts of $release"
	merge_usr "$dir"
	# shellcheck disable=SC2086 # a list of names
	unpack_packages "$suite" "$dir" linux-{image,headers}-"$release" $parts
	relocate_headers "$dir"
	ln -s "usr/src/linux-headers-$release" "$dir/build"
	image=lib/modules/$release/vmlinuz
	[[ -f $dir/$image ]] || image=boot/vmlinuz-$release
	ln -s "$image" "$dir/vmlinuz"
	echo "$release" >"$dir/release"
	depmod -b "$dir" "$release"
}

# Point the headers' absolute paths and links at the unpacked copies.
relocate_headers() {
	local dir=$1 link

	sed -i "s|\([ =]\)/usr/src/|\1$dir/usr/src/|" "$dir"/usr/src/linux-headers-*-amd64/Makefile
	find "$dir/usr/src" -maxdepth 2 -lname '/*' | while read -r link; do
		ln -sfn "$dir$(readlink "$link")" "$link"
	done
}

# configure_tree TREE BUILD CONFIG MAKE...: everything off but what CONFIG names.
configure_tree() {
	local lost

	quietly "$2.log" "${@:4}" -C "$1" O="$2" KCONFIG_ALLCONFIG="$3" allnoconfig
	lost=$(grep ^CONFIG "$3" | grep -vxFf "$2/.config") || return 0
	die "the kernel did not take these options: $lost"
}

# configure_kernel KERNEL TREE BUILD CONFIG
configure_kernel() {
	configure_tree "$2" "$3" "$4" for_kernel "$1" make
}

debug_recipe() {
	grep ^CONFIG "$LAB/debug-kernel.config"
	echo "$UNINSTRUMENTED"
}

# Unlike make's arguments, the environment yields to a folder's own choice.
build_debug_kernel() {
	local tree=$1 dir=$2 wanted="\$(if \$(filter $UNINSTRUMENTED,\$(obj)),n)"
	local make=(for_kernel debug nice env {KASAN,UBSAN}_SANITIZE="$wanted" make -C "$dir/build" -j"$(nproc)")

	say "Building the debug kernel, once; it takes about 30 CPU-minutes"
	configure_kernel debug "$tree" "$dir/build" "$LAB/debug-kernel.config"
	quietly "$dir/build.log" "${make[@]}" bzImage modules
	quietly "$dir/install.log" "${make[@]}" INSTALL_MOD_PATH="$dir" modules_install
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
	cp "$dir/build/include/config/kernel.release" "$dir/release"
}

# small_kernel_dir NAME BUILDER: prints the folder of the kernel that NAME.config describes.
# "BUILDER TREE CONFIG DIR" makes it, with a build/ that serves as KDIR.
small_kernel_dir() {
	local source dir

	source=$(source_dir latest)
	dir=$CACHE/kernels/$1-${source##*/}-$(grep ^CONFIG "$LAB/$1.config" | digest)
	cached "$dir" "$2" "$source/linux" "$LAB/$1.config"
	echo "$dir"
}
