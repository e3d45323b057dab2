# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Copying a folder of the host onto ext4 on a mapped disk, in steps between which
# a link can be cut. The demo and the filesystem case share it.

# A few thousand real files that every lab has: Debian's driver modules.
sample_files() {
	echo "$(kernel_dir latest)"/lib/modules/*/kernel/drivers
}

# pack_files DIR TO: makes TO/files.tar, which the steps below expect in $SHARE,
# and sets FILE_COUNT and FILE_BYTES.
pack_files() {
	tar -C "$1" --numeric-owner -cf "$2/files.tar" .
	FILE_COUNT=$(tar -tf "$2/files.tar" | wc -l)
	FILE_BYTES=$(stat -c %s "$2/files.tar")
}

disk_mib_for_files() {
	echo $(((FILE_BYTES * 5 / 4 + FILE_COUNT * 8192) / 1048576 + 64))
}

# make_filesystem DISK: and mount it on the client.
make_filesystem() {
	clt "mkfs.ext4 -q -b 4096 -N $((FILE_COUNT + 1024)) /dev/$1
		mkdir -p /mnt/files; mount -t ext4 /dev/$1 /mnt/files"
}

# The copy runs in the background, as the job $COPY, and unmounts at its end. It
# syncs all along, so that there is IO to lose. After a third it is time_to_cut,
# and it passes two thirds only after allow_copy_to_end.
start_copy() {
	local third=$((FILE_BYTES / 3))

	LIMIT=$((200 + FILE_BYTES / 200000)) clt "
		while [[ ! -e /run/copied ]]; do sync -f /mnt/files; sleep 0.2; done &
		{
			head -c $third; : >$SHARE/time-to-cut; head -c $third
			until [[ -e $SHARE/may-end ]]; do sleep 0.1; done
			cat
		} < <(dd if=$SHARE/files.tar bs=256k status=none) |
			tar -C /mnt/files --numeric-owner --warning=no-timestamp -xf -
		: >/run/copied; wait %1; rm /run/copied
		sync -f /mnt/files; umount /mnt/files" &
	COPY=$!
}

time_to_cut() {
	[[ -e $SHARE/time-to-cut ]]
}

allow_copy_to_end() {
	touch "$SHARE/may-end"
}

# verify_files SIDE DEVICE: mount it afresh, and compare each file and its metadata.
verify_files() {
	LIMIT=$((200 + FILE_BYTES / 200000)) on "$1" "blockdev --flushbufs $2
		mkdir -p /mnt/files; mount -t ext4 -o ro $2 /mnt/files
		dd if=$SHARE/files.tar bs=256k status=none | tar -C /mnt/files --numeric-owner --compare -f -
		umount /mnt/files"
}
