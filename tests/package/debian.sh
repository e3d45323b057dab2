# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A root of the host's Debian release with our packages in it, and guests that boot
# from it. $DEBIAN is the root. Nothing of the checkout is in sight there but the
# packages.

PACKAGE_TESTS=$ROOT/tests/package
# Each costs seconds under emulation. udev still handles every device that appears.
SLOW_UNITS=(getty.target timers.target e2scrub_reap systemd-logind modprobe@.service
	systemd-{udev-trigger,random-seed,sysusers,update-utmp,update-utmp-runlevel,binfmt,pstore}
	systemd-{sysctl,user-sessions,tmpfiles-setup-dev} kmod-static-nodes lvm2-monitor
	{dev-hugepages,dev-mqueue,sys-kernel-debug,sys-kernel-config,sys-fs-fuse-connections}.mount)

# build_packages DIR: from a copy of what git would clone. The packages land in DIR.
build_packages() {
	mkdir "$1/rtrs"
	git -C "$ROOT" ls-files -z --cached --others --exclude-standard |
		rsync -a --from0 --files-from=- --ignore-missing-args "$ROOT" "$1/rtrs"
	compile_packages "$1"
}

build_release_packages() {
	mkdir "$1/rtrs"
	unpack_release "$1/rtrs"
	compile_packages "$1"
}

compile_packages() {
	quietly "$1/build.log" env -C "$1/rtrs" PATH=/usr/bin:/usr/sbin \
		bash -c "$(readme_command dpkg-buildpackage)"
}

packages_dir() {
	cached "$RUN/modules/packages" build_packages
	echo "$RUN/modules/packages"
}

# The README's line for a shell that starts with $1.
readme_command() {
	sed -n "s/^\\\$ \\(sudo \\)\\?\\($1.*\\)/\\2/p" "$ROOT/README.md" | grep .
}

# The kernel that the host's release comes with.
debian_kernel() {
	[[ $(host_release) == bookworm ]] && echo 6.1 || echo 6.12
}

# Sets DEBIAN and DEBIAN_RELEASE. Package managers replace what is in /usr and
# never write into it, so that part can be links to the cached root.
copy_debian_root() {
	local cache

	DEBIAN=$SCRATCH/root
	DEBIAN_RELEASE=$(stock_release "$(debian_kernel)")
	cache=$CACHE/debian/$DEBIAN_RELEASE-$(digest <"$PACKAGE_TESTS/make-root")
	cached "$cache" "$PACKAGE_TESTS/make-root" "$(host_release)" "$(debian_mirror)" "$DEBIAN_RELEASE"
	rsync -a --exclude=/usr "$cache/root/" "$DEBIAN"
	cp -al "$cache/root/usr" "$DEBIAN"
}

in_debian() {
	note "chroot: $*"
	unshare --mount --pid --fork --kill-child --root="$DEBIAN" --mount-proc \
		env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
		bash -e -o pipefail -c "$*"
}

# install_packages [DIR]
install_packages() {
	mkdir -p "$DEBIAN/root/rtrs"
	rm -f "$DEBIAN"/root/*.deb
	cp "${1:-$(packages_dir)}"/*.deb "$DEBIAN/root"
	in_debian "cd /root/rtrs; $(readme_command 'apt install') --yes"
}

add_lab_services() {
	install -t "$DEBIAN/usr/local/sbin" "$(channel_dir)/agent" "$PACKAGE_TESTS/lab-network"
	install -m 644 -t "$DEBIAN/etc/systemd/system" "$PACKAGE_TESTS"/units/*
	printf '%s\n' virtio_console virtio_net >"$DEBIAN/etc/modules-load.d/lab.conf"
	echo '/dev/vda / ext4 defaults 0 0' >"$DEBIAN/etc/fstab"
	rm -f "$DEBIAN/etc/hostname"
	in_debian "systemctl -q enable lab-agent lab-network; systemctl -q mask ${SLOW_UNITS[*]}
		systemd-machine-id-setup"
}

# The compiler and the headers are most of the root, and guests build nothing.
make_image() {
	cp -al "$DEBIAN" "$SCRATCH/slim"
	rm -rf "$SCRATCH"/slim/{boot/*,usr/{src/linux-*,lib/gcc,include,share/{locale,perl}}}
	mkfs.ext4 -q -d "$SCRATCH/slim" "$1" 1G
}

# Later options replace the lab's own kernel, initramfs and command line.
debian_arguments() {
	local -n arguments=$1
	local cmdline="root=/dev/vda rw console=ttyS0 loglevel=5 printk.devkmsg=on net.ifnames=0"

	cmdline+=" systemd.hostname=$2 systemd.show_status=1 systemd.default_timeout_start_sec=300"
	cmdline+=" norandmaps mitigations=off no_timer_check tsc=reliable cryptomgr.notests nosoftlockup audit=0"
	[[ $(accelerator) == kvm ]] || cmdline+=" tsc_early_khz=$("$(channel_dir)/tsc-rate")"
	arguments=(-initrd "$DEBIAN/boot/initrd.img-$DEBIAN_RELEASE" -append "$cmdline"
		-drive "file=$SCRATCH/image,format=raw,if=virtio,snapshot=on")
}

# add_drive ARGUMENTS FILE MIB
add_drive() {
	local -n qemu=$1

	truncate -s "$3M" "$SCRATCH/$2"
	qemu+=(-drive "file=$SCRATCH/$2,format=raw,if=virtio")
}

# The server has the disks vdb and vdc, and the client vdb.
boot_debian() {
	add_lab_services
	make_image "$SCRATCH/image"
	debian_arguments QEMU_SRV server
	debian_arguments QEMU_CLT client
	add_drive QEMU_SRV disk 256
	add_drive QEMU_SRV second-disk 128
	add_drive QEMU_CLT client-disk 16
	parse_shape "on=$(debian_kernel)" cpus=1
	prepare_guests "$KERNEL"
	trap 'keep_consoles; stop_guests' EXIT
	TMPDIR=$SCRATCH boot_guests "$(mktemp -d "$RUN/guests-XXX")"
}

keep_consoles() {
	local side

	for side in ${VM:+srv clt}; do
		cp "$VM/$side/console.log" "${LOG%.log}.$side.console" || true
	done
}

restarts() {
	grep -ac 'reboot: Restarting system' "$VM/$1/console.log" || true
}

has_restarted() {
	(($(restarts "$1") > $2))
}

# Shut down through systemd, and stay off until power_on.
shut_down() {
	local before

	before=$(restarts "$1")
	rm "$VM/$1/ready"
	on "$1" 'systemctl --no-block --job-mode=replace-irreversibly start reboot.target' || true
	wait_until 300 has_restarted "$1" "$before"
	pause_guest "$1"
}
