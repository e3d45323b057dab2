# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The main job: real files onto ext4, with a link cut in mid-copy.

. "$LAB/file-copy.sh"

testcase ext4-link-cut on=6.12,debug long=latest,6.1 limit=300
case_ext4_link_cut() {
	local disk folder=net/wireless

	[[ $KERNEL != debug ]] || folder+=/ath
	pack_files "$(sample_files)/$folder" "$SHARE"
	load
	ram_disk disk0 "$(disk_mib_for_files)"
	disk=$(map /dev/disk0)
	put clt "$(session_dir clt)/mpath_policy" round-robin
	make_filesystem "$disk"

	start_copy
	wait_until 120 time_to_cut
	expect_that "$(path_requests 1) > 0 && $(path_requests 2) > 0" 'requests on both paths'
	cut_link 1
	allow_copy_to_end
	wait "$COPY"
	wait_for_path 1 disconnected

	verify_files clt "/dev/$disk"
	unmap "$disk"
	srv e2fsck -fn /dev/disk0
	verify_files srv /dev/disk0
}
