# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The guests' kernels: Debian's "6.1" and "6.12", and "debug". Packages are
# unpacked into the cache and never installed, so the host boots what it did.
# A kernel's folder holds vmlinuz, release, lib/modules/ and build/ (for KDIR).

# Folders of the debug kernel that never see the drivers' memory. Without KASAN's
# and UBSAN's instrumentation they compile, and are emulated, much faster.
UNINSTRUMENTED='net% fs/9p% fs/netfs% fs/ext4% fs/jbd2% fs/overlayfs% fs/proc% fs/iomap% io_uring%'
UNINSTRUMENTED+=' ipc% kernel/events% kernel/bpf% drivers/acpi% drivers/pci% drivers/pnp% drivers/tty%'
UNINSTRUMENTED+=' drivers/input% drivers/scsi% drivers/virtio% drivers/net% drivers/char%'

# The package that a Debian metapackage now points at.
current_package() {
	apt-cache depends "$1" | awk '$1 == "Depends:" && !n++ { print $2 }' | grep . ||
		die "apt knows no $1: the lab needs Debian 12 and a recent apt-get update"
}

# remembered NAME COMMAND...: COMMAND's output, kept until apt's lists change.
remembered() {
	local file=$CACHE/versions/$1 answer

	if [[ ! -s $file || /var/lib/apt/lists -nt $file ]]; then
		answer=$("${@:2}")
		mkdir -p "$CACHE/versions"
		echo "$answer" >"$file.$BASHPID"
		mv "$file.$BASHPID" "$file"
	fi
	echo "$(<"$file")"
}

candidate_version() {
	apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2 }' | grep . ||
		die "apt knows no $1: the lab needs Debian 12 and a recent apt-get update"
}

# unpack_packages DIR PACKAGE...
unpack_packages() {
	local dir=$1 package deb

	mkdir -p "$CACHE/debs"
	for package in "${@:2}"; do
		deb=$CACHE/debs/${package}_$(candidate_version "$package" | sed 's/:/%3a/')
		compgen -G "${deb}_*.deb" >/dev/null ||
			(cd "$CACHE/debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package")
		dpkg-deb -x "$deb"_*.deb "$dir"
		rm "$deb"_*.deb
	done
}

# Prints the folder with linux/, the source of series $1 with our drivers in it,
# and mainline/, the drivers that they replaced.
source_dir() {
	local dir

	dir=$CACHE/source/$(remembered "source-$1" candidate_version "linux-source-$1" | tr '~+' --)
	cached "$dir" unpack_source "$1"
	echo "$dir"
}

unpack_source() {
	local series=$1 dir=$2 only=()

	say "Unpacking linux-source-$series"
	unpack_packages "$dir/deb" "linux-source-$series"
	# Only the 6.12 tree is ever built as a whole.
	[[ $series == 6.12 ]] || only=(--wildcards '*/drivers/infiniband' '*/drivers/block')
	mkdir "$dir/linux"
	tar -C "$dir/linux" --strip-components=1 -I 'xz -T0' \
		-xf "$dir/deb/usr/src/linux-source-$series.tar.xz" "${only[@]}"
	rm -r "$dir/deb"
	"$ROOT/scripts/install-in-tree" "$dir/linux"
	mv "$dir/linux/.rtrs-replaced" "$dir/mainline"
}

# Prints the folder of kernel $1, which it fetches or builds if need be.
kernel_dir() {
	local dir release source

	case $1 in
	6.1 | 6.12)
		release=$(remembered "release-$1" stock_release "$1")
		dir=$CACHE/kernels/$release
		cached "$dir" unpack_stock_kernel "$release"
		;;
	debug)
		source=$(source_dir 6.12)
		dir=$CACHE/kernels/debug-${source##*/}-$(debug_recipe | digest)
		cached "$dir" build_debug_kernel "$source/linux"
		;;
	*)
		die "no kernel '$1': there are 6.1, 6.12 and debug"
		;;
	esac
	echo "$dir"
}

stock_release() {
	local meta=linux-image-amd64

	[[ $1 == 6.1 ]] || meta=linux-image-$1-amd64
	current_package "$meta" | sed 's/^linux-image-//'
}

unpack_stock_kernel() {
	local release=$1 dir=$2 parts

	say "Unpacking Debian's kernel $release"
	mapfile -t parts < <(apt-cache depends "linux-headers-$release" |
		awk '$2 ~ /^linux-(kbuild|headers)-/ { print $2 }')
	unpack_packages "$dir" "linux-image-$release" "linux-headers-$release" "${parts[@]}"
	relocate_headers "$dir"
	ln -s "usr/src/linux-headers-$release" "$dir/build"
	ln -s "boot/vmlinuz-$release" "$dir/vmlinuz"
	echo "$release" >"$dir/release"
	depmod -b "$dir" "$release"
}

# Point the headers' absolute paths and links at the unpacked copies.
relocate_headers() {
	local dir=$1 link

	sed -i "s| /usr/src/| $dir/usr/src/|" "$dir"/usr/src/linux-headers-*-amd64/Makefile
	find "$dir/usr/src" -maxdepth 2 -lname '/*' | while read -r link; do
		ln -sfn "$dir$(readlink "$link")" "$link"
	done
}

# configure_kernel TREE BUILD CONFIG: everything off but what CONFIG names.
configure_kernel() {
	local lost

	quietly "$2.log" make -C "$1" O="$2" KCONFIG_ALLCONFIG="$3" allnoconfig
	lost=$(grep ^CONFIG "$3" | grep -vxFf "$2/.config") || return 0
	die "the kernel did not take these options: $lost"
}

debug_recipe() {
	grep ^CONFIG "$LAB/debug-kernel.config"
	echo "$UNINSTRUMENTED"
}

# Unlike make's arguments, the environment yields to a folder's own choice.
build_debug_kernel() {
	local tree=$1 dir=$2 wanted="\$(if \$(filter $UNINSTRUMENTED,\$(obj)),n)"
	local make=(nice env {KASAN,UBSAN}_SANITIZE="$wanted" make -C "$dir/build" -j"$(nproc)")

	say "Building the debug kernel, once; it takes about 30 CPU-minutes"
	configure_kernel "$tree" "$dir/build" "$LAB/debug-kernel.config"
	quietly "$dir/build.log" "${make[@]}" bzImage modules
	quietly "$dir/install.log" "${make[@]}" INSTALL_MOD_PATH="$dir" modules_install
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
	cp "$dir/build/include/config/kernel.release" "$dir/release"
}
