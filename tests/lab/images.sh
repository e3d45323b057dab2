# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What a guest boots from: the kernel image, the initramfs and the agent.

# Opening a file over 9p is slow even when its data is cached, so the initramfs
# carries the programs that most commands use.
HOT_PROGRAMS=(bash cat cksum dd grep ip ln mkdir modprobe mount nft rdma rm rmmod sleep)

compile_channel() {
	local program

	for program in agent call hub tsc-rate; do
		gcc -O2 -Wall -Werror -o "$1/$program" "$LAB/$program.c"
	done
}

channel_dir() {
	local dir

	dir=$CACHE/channel/$(cat "$LAB"/{channel.h,agent.c,call.c,hub.c,tsc-rate.c} | digest)
	cached "$dir" compile_channel
	echo "$dir"
}

# QEMU can start a PVH kernel directly, which saves unpacking it in the guest.
unpack_bzimage() {
	local sectors offset length

	sectors=$(od -An -tu1 -j $((0x1f1)) -N1 "$1")
	read -r offset length < <(od -An -tu4 -j $((0x248)) -N8 "$1")
	dd if="$1" iflag=skip_bytes,count_bytes bs=1M status=none \
		skip=$(((sectors + 1) * 512 + offset)) count=$((length - 4)) | zstd -dc >"$2/vmlinux"
}

kernel_image() {
	local dir

	dir=$(kernel_dir "$1")
	if grep -qx CONFIG_PVH=y "$dir/build/.config"; then
		cached "$dir/unpacked" unpack_bzimage "$dir/vmlinuz"
		echo "$dir/unpacked/vmlinux"
	else
		echo "$dir/vmlinuz"
	fi
}

# copy_with_links FILE ROOT: copy FILE and the chain of links that leads to it.
copy_with_links() {
	local dir file target

	dir=$(realpath "${1%/*}")
	file=$dir/${1##*/}
	mkdir -p "$2$dir"
	cp -Pf "$file" "$2$file"
	target=$(readlink "$file") || return 0
	[[ $target == /* ]] || target=$dir/$target
	copy_with_links "$target" "$2"
}

copy_hot_programs() {
	local programs file

	mapfile -t programs < <(PATH=/usr/sbin:/usr/bin type -P "${HOT_PROGRAMS[@]}")
	for file in "${programs[@]}" /etc/ld.so.cache \
		$(ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u); do
		copy_with_links "$file" "$1"
	done
	find /bin /sbin /lib /lib64 -maxdepth 0 -type l -exec cp -P {} "$1" \;
}

# make_initramfs BASE_MODULES RELEASE OUT
make_initramfs() {
	local root=$3/root file count=10

	mkdir -p "$root/modules"
	cp /bin/busybox "$root"
	install -m 755 "$LAB/initramfs-init" "$root/init"
	for file in $(module_files "$1" "$2" virtio_pci virtio_console 9pnet_virtio 9p overlay); do
		cp "$file" "$root/modules/$((count++)).ko"
	done
	copy_hot_programs "$root/hot"
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$3/initramfs"
	rm -r "$root"
}

# It is made for each run, as the host's programs may have changed.
initramfs() {
	local dir=$RUN/modules/$1-initramfs

	cached "$dir" make_initramfs "$(base_modules "$1")" "$(<"$(kernel_dir "$1")/release")"
	echo "$dir/initramfs"
}
