# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The lab and the packages on the Debian release that this host is not.

testcase other-debian on= long=host boots limit=3600
case_other_debian() {
	local release=trixie

	((EUID == 0)) || skip 'bootstrapping a Debian root needs root'
	[[ $(host_release) != trixie ]] || release=bookworm
	"$LAB/in-debian" $release make test CASE='demo package-* ext4-link-cut@all' | tee "$SCRATCH/output"
	expect_match "$(tail -n 1 "$SCRATCH/output")" '^[1-9][0-9]* passed, 0 failed$'
	remark $release
}
