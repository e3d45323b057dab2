# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The packages, from building them to removing them, and "make install".

. "$ROOT/tests/package/debian.sh"
. "$ROOT/tests/package/manual.sh"

FIVE_MODULES='rtrs-core rtrs-client rtrs-server rnbd-client rnbd-server'

testcase package-lintian on=host
case_package_lintian() {
	local findings

	findings=$(lintian --fail-on error,warning "$(packages_dir)"/*.changes 2>&1) ||
		fail "lintian: $findings"
	expect_eq "$(/usr/bin/dpkg-parsechangelog -S Version)" "$(<VERSION)" "the packages' version"
}

# In the folder where the lab builds the modules, so as not to build them again.
install_from() {
	build_ours latest "$SCRATCH"
	rsync -a --delete --exclude=build "$ROOT/tools" "$ROOT/VERSION" "$1"
	install -D -m 644 -t "$1/tests/bench" "$ROOT/tests/bench/jobs.fio"
	for_kernel latest make -s -C "$1" install-modules DESTDIR="$SCRATCH/dest" KDIR="$(kernel_dir latest)/build" \
		"${NO_DEBUG_INFO[@]}" CONFIG_MODULE_COMPRESS_ALL=
	make -s -C "$1" install-tools DESTDIR="$SCRATCH/dest" CFLAGS=-O0
}

testcase package-make-install on=host
case_package_make_install() {
	local dir dest=$SCRATCH/dest release module

	dir=$(work_dir latest ours)
	locked "$dir" install_from "$dir"
	release=$(<"$(kernel_dir latest)/release")
	depmod -b "$dest" "$release" 2>/dev/null
	for module in $FIVE_MODULES; do
		expect_match "$(modinfo -b "$dest" -k "$release" -n "$module")" /updates/ "$module"
	done
	expect_match "$(modprobe -C "$dest/lib/modprobe.d" -c)" 'options rnbd_server require_exports=1'
	expect_eq "$("$dest/usr/local/sbin/rtrsctl" --version)" "rtrsctl $(<VERSION)"
	grep -q '^ExecStart=/usr/local/sbin/rtrsctl ' "$dest"/usr/local/lib/systemd/system/rtrs-client.service
	test -d "$dest/etc/rtrs/conf.d"
	test -f "$dest/usr/local/lib/udev/rules.d/60-rnbd.rules"
}

# As in a distribution that ships mainline's.
plant_mainline_modules() {
	local dir=$DEBIAN/lib/modules/$DEBIAN_RELEASE/kernel/drivers/distribution

	mkdir "$dir"
	build_mainline "$(debian_kernel)" "$dir"
	strip --strip-debug "$dir"/*.ko
	in_debian "depmod $DEBIAN_RELEASE"
}

# expect_modules_from REGEX
expect_modules_from() {
	local module

	for module in $FIVE_MODULES; do
		expect_match "$(in_debian "modinfo -k $DEBIAN_RELEASE -n $module")" "$1" "$module"
	done
}

# What the packages could leave behind.
our_traces() {
	(cd "$DEBIAN" && find . -path ./root -prune -o \( -name '*rtrs*' -o -name '*rnbd*' \) -print | sort)
}

expect_closed_at_first() {
	srv modprobe rtrs-server
	clt modprobe rtrs-client
	srv 'modprobe rnbd-server; rtrsctl doctor --soft-roce eth1 --soft-roce eth2'
	clt 'rtrsctl doctor --soft-roce eth1 --soft-roce eth2'
	expect_failure 'no export named /dev/vdb' clt rtrsctl map /dev/vdb 10.0.1.1
}

start_over() {
	clt rtrsctl unmap --all
	srv 'rtrsctl export remove --force vm1; rtrsctl set --server require_auth=no; find /etc/rtrs -type f -delete'
}

follow_manual() {
	follow_page README.md
	start_over
	follow_page Documentation/security.rst
	start_over
	follow_page Documentation/administration.rst
	follow_page Documentation/monitoring.rst
	follow_page Documentation/failover.rst
	follow_page Documentation/troubleshooting.rst
}

is_mounted() {
	clt 'mountpoint -q /srv/data'
}

# Unsynced data only reaches the server if the unmount comes before the network's end.
shut_client_down() {
	clt "echo $1 >/srv/data/note"
	shut_down clt
	expect_match "$(grep -a 'lab-network: down' "$VM/clt/console.log" | tail -n 1)" 'with 0 RNBD'
	wait_until 20 srv '[[ $(rtrsctl status) == "No sessions."* ]]'
	srv 'dumpe2fs -h /dev/vdb 2>/dev/null' >"$SCRATCH/superblock"
	! grep needs_recovery "$SCRATCH/superblock" || fail 'the filesystem was not unmounted'
}

expect_disk_back() {
	wait_until 300 is_mounted
	expect_eq "$(get clt /srv/data/note)" "$1" 'the note on the disk'
	wait_until 60 clt '[[ $(rtrsctl status | grep -c " connected ") == 2 ]]'
	expect_eq "$(get clt /sys/block/rnbd0/rnbd/hold_time)" 300
	expect_eq "$(on_both 'systemctl --failed --no-legend')" '' 'the failed units'
}

reboot_server_first() {
	shut_client_down 'server first'
	shut_down srv
	power_on srv
	power_on clt
	expect_disk_back 'server first'
}

reboot_client_first() {
	shut_client_down 'client first'
	shut_down srv
	power_on clt
	wait_until 120 clt 'journalctl -b -u rtrs-client | grep "rtrs.conf:[0-9]*: .*10.0.1.1"'
	expect_failure '' is_mounted
	power_on srv
	expect_disk_back 'client first'
}

expect_stable_names() {
	local name

	expect_eq "$(clt 'realpath /dev/disk/by-label/data')" /dev/rnbd0
	clt 'umount /srv/data; rtrsctl unmap vm1'
	srv 'rtrsctl export change vm1 --id serial-1'
	name=$(clt 'rtrsctl map vm1 10.0.1.1 --session a,b --identity host1 --access ro --json >/tmp/mapped
		realpath -e /dev/disk/by-path/rnbd-vm1@a_b >&2; cat /tmp/mapped' | jq -r .stable_path)
	expect_eq "$name" /dev/disk/by-path/rnbd-vm1@a_b
	clt rtrsctl unmap vm1
	clt 'rtrsctl apply; echo , | sfdisk -q --wipe always --lock /dev/rnbd0; udevadm settle'
	for name in 'by-path/rnbd-vm1@host1-part1' 'by-id/rnbd.*-part1' 'by-partuuid/*-01'; do
		wait_until 20 clt "[[ \$(realpath /dev/disk/$name) == /dev/rnbd0p1 ]]"
	done
}

# start_checked_io DEVICE PAUSE: on the client, until stop_checked_io.
start_checked_io() {
	LIMIT=1800 clt "rm -f /run/stop; while [[ ! -e /run/stop ]]; do
		head -c 64k /dev/urandom >/run/block
		dd if=/run/block of=$1 bs=64k oflag=direct status=none
		dd if=$1 bs=64k count=1 iflag=direct status=none | cmp - /run/block
		touch /run/checked; sleep $2
	done" &
	checked_io=$!
	await_checked_io
}

await_checked_io() {
	clt 'rm -f /run/checked'
	wait_until 120 clt '[[ -e /run/checked ]]'
}

stop_checked_io() {
	await_checked_io
	clt touch /run/stop
	wait "$checked_io"
}

# The bound is generous, but less than what the array stalls for at the default settings.
expect_array_outlives_server() {
	local began

	clt 'mdadm --wait /dev/md0 || :; rtrsctl doctor'
	clt 'rtrsctl set half@raid-a hold_time=60; rtrsctl doctor | grep "stalls md0 for 62 s"
		rtrsctl set half@raid-a hold_time=0'
	pause_guest srv
	began=$SECONDS
	clt 'dd if=/dev/zero of=/dev/md0 bs=4k count=1 oflag=direct'
	remark "the array stalled for $((SECONDS - began)) s"
	expect_that "SECONDS - began < 10 * SLOW" 'the stall'
	expect_eq "$(get clt /sys/block/md0/md/degraded)" 1
	resume_guest srv
}

follow_recipes() {
	local checked_io

	clt 'ip address add 10.0.1.3/24 dev eth1; rtrsctl doctor | grep "LVM ignores mapped disks"'
	start_checked_io /dev/rnbd0p1 2
	follow_page Documentation/recipes.rst
	stop_checked_io
	srv 'grep -qa hello /var/backups/data.img'
	expect_array_outlives_server
	clt 'mdadm --stop /dev/md0; umount /srv/files; vgchange --activate n work'
}

expect_removal_unloads() {
	clt 'dpkg --purge rtrs-tools'
	srv 'dpkg --purge rtrs-tools'
	expect_silent on_both "awk '/^rnbd/' /proc/modules"
}

testcase package-life on=host boots limit=2400
case_package_life() {
	local before

	((EUID == 0)) || skip 'bootstrapping a Debian root needs root'
	copy_debian_root
	plant_mainline_modules
	before=$(our_traces)
	install_packages
	expect_modules_from /updates/dkms/

	boot_debian
	expect_closed_at_first
	follow_manual
	reboot_server_first
	reboot_client_first
	expect_stable_names
	follow_recipes
	expect_removal_unloads
	expect_manual_was_right
	check_consoles
	stop_guests

	in_debian 'apt-get --yes purge rtrs-dkms rtrs-tools'
	expect_modules_from /kernel/
	expect_eq "$(our_traces)" "$before" 'what the packages left'
}

# Guests are too slow for DKMS, so the root builds the modules, and a disk brings them in.
upgrade_root() {
	install_packages
	expect_eq "$(in_debian 'dkms status' | cut -d, -f1)" "rtrs/$(<VERSION)" 'what DKMS has'
	(cd "$DEBIAN" && tar -c root/rtrs-tools_*.deb "usr/lib/modules/$DEBIAN_RELEASE"/{updates,modules.*} \
		usr/lib/modprobe.d/rtrs.conf var/lib/rtrs) >"$SCRATCH/upgrade.tar"
	dd if="$SCRATCH/upgrade.tar" of="$SCRATCH/second-disk" conv=notrunc status=none
	dd if="$SCRATCH/upgrade.tar" of="$SCRATCH/client-disk" conv=notrunc status=none
}

# upgrade_guest SIDE DISK
upgrade_guest() {
	on "$1" "dd if=$2 bs=1M iflag=direct status=none | tar -C / -xi; dpkg -i /root/rtrs-tools_$(<VERSION)_*.deb"
	expect_eq "$(on "$1" rtrsctl apply --dry-run)" 'Nothing to change.' "the plan of $1"
}

testcase package-upgrade on= long=host boots limit=2400
case_package_upgrade() {
	local checked_io

	((EUID == 0)) || skip 'bootstrapping a Debian root needs root'
	needs_release
	copy_debian_root
	cached "$RUN/modules/release-packages" build_release_packages
	install_packages "$RUN/modules/release-packages"
	boot_debian
	on_both 'rtrsctl doctor --soft-roce eth1 --soft-roce eth2'
	ROOT=$(release_source) follow_page Documentation/administration.rst
	upgrade_root

	start_checked_io /srv/data/block 0
	upgrade_guest srv /dev/vdc
	srv 'modprobe --remove rnbd-server rtrs-server rtrs-core; systemctl restart rtrs-server
		test -e /sys/class/rnbd-server/ctl/evict'
	await_checked_io
	upgrade_guest clt /dev/vdb
	stop_checked_io
	clt 'echo upgraded >/srv/data/note; umount /srv/data; systemctl restart rtrs-client'
	wait_until 60 clt 'test -e /dev/disk/by-path/rnbd-vm1@host1'
	clt 'mountpoint -q /srv/data || mount /srv/data'
	expect_disk_back upgraded
	expect_match "$(clt rtrsctl discover --session host1)" 'vm1 .* taken'
	expect_manual_was_right
	check_consoles
}
