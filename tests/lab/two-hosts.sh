# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Several hosts and one export, "vm". Each host is a session of the client guest,
# with one path: "b" over link 2, and any other over link 1.

SERVER_CTL=/sys/class/rnbd-server/ctl

# export_ctl add|change|remove TEXT
export_ctl() {
	put srv "$SERVER_CTL/$1_export" "$2"
}

# The folder is the host's, and so outlasts the server's power.
state_dir() {
	mkdir -p "$SHARE/state"
	echo "$SHARE/state"
}

# serve DEVICE [SERVER_PARAMETER=VALUE...]: load the server, and export the device.
serve() {
	SERVED=("$@")
	load_server "state_dir=$(state_dir)" require_exports=Y "${@:2}"
	export_ctl add "name=vm device=$1 allow=any access_mode=migration"
}

serve_again() {
	unload_server
	serve "${SERVED[@]}"
}

# hosts_and_ram_disk [SERVER_PARAMETER=VALUE...]
hosts_and_ram_disk() {
	build_stamp
	use_modules srv
	ram_disk disk0 8
	serve /dev/disk0 "$@"
	load_client check_interval=1
}

link_of() {
	[[ $1 == b ]] && echo 2 || echo 1
}

# map_on HOST [OPTION...]: prints the disk.
map_on() {
	map vm "sessname=$1" "path=$(path "$(link_of "$1")")" "${@:2}"
}

# leave HOST: it loses its path, and keeps its disks.
leave() {
	put clt "$(path_dir clt "$(link_of "$1")" "$1")/disconnect" 1
}

# go_away HOST: the same, and the server forgets its session.
go_away() {
	leave "$1"
	wait_until 30 srv "test ! -e $(session_dir srv "$1")"
}

come_back() {
	wait_until 30 put clt "$(path_dir clt "$(link_of "$1")" "$1")/reconnect" 1
}

# disk_says DISK FILE REGEX
disk_says() {
	[[ $(get clt "/sys/block/$1/rnbd/$2") =~ $3 ]]
}

# await_stopped DISK REGEX: until it fails its IO, for that reason.
await_stopped() {
	wait_until 30 disk_says "$1" io_state failing
	expect_file clt "/sys/block/$1/rnbd/state" closed
	expect_match "$(get clt "/sys/block/$1/rnbd/last_error")" "$2" "the last error of $1"
}

# hold_write DISK BLOCK GENERATION: sets "held" to the job of a write that waits.
hold_write() {
	LIMIT=300 stamp clt write "/dev/$1" "$2" 1 "$3" &
	# shellcheck disable=SC2034 # for the caller
	held=$!
	wait_until 30 clt "read -r _ writes </sys/block/$1/inflight; ((writes))"
}

# remap DISK 1|force|take_over
remap() {
	put clt "/sys/block/$1/rnbd/remap_device" "$2"
}
