# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The server's table of exports, and what the server enforces with or without it.

. "$LAB/two-hosts.sh"

# The options of export $1, on one line.
export_options() {
	srv "cd '$SERVER_CTL/exports/$1'; cat name device allow access_mode id" | xargs
}

read_block() {
	clt "dd if=/dev/$1 of=/dev/null bs=4k count=1 iflag=direct status=none"
}

write_block() {
	clt "dd if=/dev/zero of=/dev/$1 bs=4k count=1 oflag=direct status=none"
}

testcase exports-options on=latest long=debug
case_exports_options() {
	local good='name=new device=/dev/disk0 allow=any' long many

	printf -v long 'x%.0s' {1..255}
	printf -v many 'any,%.0s' {1..64}
	load_server
	expect_file srv "$SERVER_CTL/exports_required" 0
	expect_eq "$(srv "cd $SERVER_CTL
		for bad in colour=red name= name=. name=a..b 'name=a!b' name=$long device=disk0 \
			allow=all allow=none,any allow=any, allow=id: allow=ip:10.0.1 allow=10.0.1.2 \
			allow=ip:10.0.1.0/33 allow=gid:10.0.1.2 allow=${many}any access_mode=wo id=$long; do
			if echo $good \$bad 2>/dev/null >add_export; then echo \$bad; fi
		done")" '' 'the bad options that were taken'
	expect_errno EINVAL export_ctl add 'name=new device=/dev/disk0'
	expect_match "$(srv dmesg | tail -n 1)" 'add_export: allow is required$'
	expect_errno ENOTBLK export_ctl add "$good device=/dev/null"
	expect_errno ENOENT export_ctl change "$good"
	expect_errno ENOENT export_ctl remove new
	expect_file srv "$SERVER_CTL/exports_required" 0

	# The shell would write each line by itself.
	printf '\n ALLOW=IP:10.0.0.0/8,id:vm\tAccess_Mode=RO device=/dev/absent\r\nname=pool/vm\r\n' >"$SHARE/options"
	srv "cat $SHARE/options >$SERVER_CTL/add_export"
	expect_file srv "$SERVER_CTL/exports_required" 1
	expect_eq "$(export_options 'pool!vm')" 'pool/vm /dev/absent IP:10.0.0.0/8,id:vm ro'
	expect_errno EEXIST export_ctl add "$good name=pool/vm"
	export_ctl change 'name=pool/vm id=serial allow=none'
	expect_errno EINVAL export_ctl change 'name=pool/vm allow=any access_mode=wo'
	expect_eq "$(export_options 'pool!vm')" 'pool/vm /dev/absent none ro serial'

	export_ctl remove $'pool/vm\r'
	expect_eq "$(srv ls "$SERVER_CTL/exports")" '' 'the exports'
	expect_errno EINVAL put srv "$SERVER_CTL/exports_required" 0
	expect_file srv "$SERVER_CTL/exports_required" 1
}

testcase exports-access on=latest long=6.12,6.1
case_exports_access() {
	local disk link1

	link1=path=$(path 1)
	load require_exports=Y
	ram_disk disk0 8
	ram_disk disk1 8
	expect_errno ENOENT map /dev/disk0 "$link1"
	# This keeps the session, so that each refusal below is quick.
	export_ctl add 'name=anchor device=/dev/disk1 allow=any'
	map anchor "$link1"

	export_ctl add 'name=vm device=/dev/absent allow=any'
	expect_failure 'No medium found' map vm
	export_ctl change 'name=vm device=/dev/disk0 allow=ip:10.0.1.3,ip:10.0.2.0/23,id:lab,ip:::/0'
	expect_errno ECONNREFUSED map vm
	export_ctl change 'name=vm allow=id:lab,ip:10.0.0.0/23 access_mode=ro'
	expect_errno EROFS map vm
	export_ctl change 'name=vm access_mode=rw'
	expect_errno ECONNREFUSED map vm access_mode=migration
	disk=$(map vm)
	fio_verify "$disk" --size=256k
	expect_same_data "$disk" /dev/disk0 count=256k

	expect_errno ECONNREFUSED map vm sessname=six "path=$(path 1 ipv6)" access_mode=ro
	export_ctl change 'name=vm allow=ip:10.0.1.2,ip:fd00:1::/64'
	map vm sessname=six "path=$(path 1 ipv6)" access_mode=ro
	write_block "$disk"
}

testcase exports-withdrawal on=latest long=debug
case_exports_withdrawal() {
	local disk change remap

	load
	ram_disk disk0 8
	ram_disk disk1 8
	export_ctl add 'name=vm device=/dev/disk0 allow=any'
	disk=$(map vm)
	remap=/sys/block/$disk/rnbd/remap_device

	# Another path to the same device, and an id, disturb nobody.
	srv ln -sfn disk0 /dev/alias
	export_ctl change 'name=vm device=/dev/alias id=first'
	write_block "$disk"

	for change in access_mode=ro allow=none device=/dev/disk1; do
		export_ctl change "name=vm $change"
		srv test ! -e "$SERVER_CTL/devices/disk0"
		expect_errno EIO write_block "$disk"
		expect_file clt "/sys/block/$disk/rnbd/io_state" failing
		export_ctl change 'name=vm device=/dev/disk0 allow=any access_mode=rw'
		put clt "$remap" 1
		write_block "$disk"
	done
	expect_file clt "/sys/block/$disk/wwid" 'rnbd\.[0-9a-f]{32}'

	export_ctl change 'name=vm device=/dev/disk1 id=second'
	expect_errno EIO read_block "$disk"
	expect_failure 'Wrong medium type' put clt "$remap" 1
	put clt "$remap" force
	read_block "$disk"

	export_ctl remove vm
	expect_errno EIO read_block "$disk"
	expect_errno ENOENT put clt "$remap" 1
	expect_errno ENOENT map /dev/disk0
	srv rm /dev/alias
}

testcase exports-server-claims on=latest long=6.12,6.1
case_exports_server_claims() {
	local disk

	load
	ram_disk disk0 8
	srv 'mkfs.ext4 -q /dev/disk0; mkdir -p /mnt/local; mount /dev/disk0 /mnt/local'
	expect_errno EBUSY map /dev/disk0
	disk=$(map /dev/disk0 access_mode=ro)
	srv umount /mnt/local
	unmap "$disk"

	disk=$(map /dev/disk0)
	expect_failure "busy|already mounted|Can't open blockdev" srv mount /dev/disk0 /mnt/local
	unmap "$disk"
	srv mount /dev/disk0 /mnt/local
}

testcase exports-search-path
case_exports_search_path() {
	local disk link1

	link1=path=$(path 1)
	load dev_search_path=/run/disks/%SESSNAME% max_devices=2 "listen_addrs=$(address srv 1)"
	expect_match "$(srv dmesg | tail)" 'open to any client'
	ram_disk disk0 8
	ram_disk disk1 8
	srv 'mkdir -p /run/disks/lab; cd /run/disks/lab
		ln -sfn /dev/disk0 a; ln -sfn /dev/disk0 b; ln -sfn /dev/disk1 c'
	expect_failure 'write error' map a "path=ip:$(address srv 2)"
	expect_errno ENOENT map a "$link1" sessname=other
	disk=$(map a "$link1")
	expect_errno EEXIST map b access_mode=ro
	map c
	expect_failure 'Too many open files' map b

	# Requiring exports leaves it open, until an export of its name disagrees.
	put srv "$SERVER_CTL/exports_required" 1
	read_block "$disk"
	export_ctl add 'name=a device=/dev/disk0 allow=none'
	expect_errno EIO read_block "$disk"
	srv rm -r /run/disks
}
