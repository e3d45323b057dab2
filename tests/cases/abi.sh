# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Documentation/ABI against the sysfs files that the modules really have.

# Prints "WHAT ACCESS" for each What: line. ACCESS is the "(RO)" or "(RW)" with
# which the description starts, or "-". Fails if an entry lacks a field.
abi_entries() {
	awk 'function end_entry() {
			if (whats && fields != " Date: KernelVersion: Contact: Description:") {
				print "the entry of" whats " has only" fields >"/dev/stderr"
				incomplete = 1
			}
			whats = fields = ""
		}
		/^What:/ { if (fields) end_entry(); whats = whats " " $2; next }
		/^[A-Za-z]+:\t+[^\t]/ { fields = fields " " $1 }
		/^Description:/ {
			for (i = split(whats, list, " "); i; i--)
				print list[i], $2 ~ /^\(R[OW]\)$/ ? $2 : "-"
		}
		END { end_entry(); exit incomplete }' "$ROOT"/Documentation/ABI/sysfs-*
}

# abi_list SIDE FIND_ARGUMENTS: prints "PATH ACCESS" for what find(1) finds, less the
# files that the driver core gives every device. A directory's path ends with "/".
abi_list() {
	on "$1" "find -H $2 \\( -name power -o -name uevent -o -name subsystem \\) -prune -o \
		-type d -printf '%p/ -\\n' -o -type l -printf '%p -\\n' -o \
		-perm -200 -printf '%p (RW)\\n' -o -printf '%p (RO)\\n'"
}

# abi_files DISK DEVICE: lists all that our modules have in sysfs on both sides.
abi_files() {
	local side names name

	for side in srv clt; do
		abi_list $side '/sys/class/{rtrs,rnbd}-*/* /sys/module/{rtrs,rnbd}_*/parameters'
	done
	abi_list srv /sys/kernel/rtrs-server
	# What the server's own disk has too comes from the block layer.
	srv ls "/sys/block/$2" >"$SCRATCH/generic"
	names=$(clt ls "/sys/block/$1" | grep -vxFf "$SCRATCH/generic")
	for name in $names; do
		abi_list clt "/sys/block/$1/$name"
	done
}

testcase abi-entries
case_abi_entries() {
	local disk entries files what access pattern path actual found faults=''
	local -A documented=()

	entries=$(abi_entries)
	load
	ram_disk disk0 8
	put srv /sys/class/rnbd-server/ctl/add_export 'name=vm1 device=/dev/disk0 allow=any'
	put srv /sys/kernel/rtrs-server/add_identity host1
	disk=$(map vm1)
	files=$(abi_files "$disk" disk0)

	while read -r what access; do
		# A word in angle brackets stands for any name.
		pattern=^$(sed -E 's|<[a-zA-Z]+>|[^/]+|g' <<<"$what")\$
		found=''
		while read -r path actual; do
			[[ $path =~ $pattern ]] || continue
			found=1
			documented[$path]=1
			[[ $actual == "$access" ]] || faults+=$'\n'"$path is $actual, but its entry says $access"
		done <<<"$files"
		[[ $found ]] || faults+=$'\n'"the entry $what has no file"
	done <<<"$entries"
	# A directory that only holds other things needs no entry.
	while read -r path _; do
		[[ $path == */ || ${documented[$path]:-} ]] || faults+=$'\n'"$path has no entry"
	done <<<"$files"
	[[ -z $faults ]] || fail "Documentation/ABI and sysfs differ:$faults"
	remark "$(wc -l <<<"$entries") entries"
}
