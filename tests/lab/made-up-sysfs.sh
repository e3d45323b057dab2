# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The modules' files as plain ones, for host cases that have called use_empty_sysfs.
# A file keeps what rtrsctl has last written to it, and nothing else follows from that.

MADE_UP_SERVER=sys/class/rnbd-server/ctl
MADE_UP_CLIENT=sys/class/rnbd-client/ctl

# make_up DIR [FILE[=TEXT]...]
make_up() {
	local file

	mkdir -p "$1"
	for file in "${@:2}"; do
		[[ $file == *=* ]] || file+='='
		echo "${file#*=}" >"$1/${file%%=*}"
	done
}

make_up_modules() {
	make_up $MADE_UP_SERVER exports_required=1 {add,change,remove}_export evict
	make_up $MADE_UP_CLIENT map_device features=claims
	make_up sys/kernel/rtrs-server {add,remove}_identity
	make_up sys/module/rtrs_server/parameters keyring=0 require_auth=N max_paths=128
	make_up sys/module/rtrs_client/parameters keyring=0 dead_path_ms=300
	make_up sys/module/rnbd_server/parameters port_nr=1234 listen_addrs state_dir
	make_up sys/module/rnbd_client/parameters hold_time=60
	make_up sys/class/infiniband/rxe0 parent=lo
	make_up sys/class/infiniband/rxe0/ports/1
	mkdir -p $MADE_UP_CLIENT/devices sys/class/net/lo
}

# Give each side a real keyring. Both end with the case, whose own session keyring has them.
make_up_keyrings() {
	local side

	keyctl new_session >/dev/null || skip 'this host has no keyrings'
	for side in client server; do
		keyctl newring $side @s >sys/module/rtrs_$side/parameters/keyring
	done
}

# make_up_session client|server NAME IDENTITY [SOURCE@SERVER...]: its paths are connected.
make_up_session() {
	local dir=sys/class/rtrs-$1/$2 path

	make_up "$dir" identity="$3" port=1234 add_path dead_path_ms=300
	mkdir -p "$dir/paths"
	for path in "${@:4}"; do
		make_up "$dir/paths/ip:${path/@/@ip:}" detailed_state=connected disconnect reconnect \
			remove_path last_connect_error
	done
}

# made_up_path SESSION SOURCE@SERVER: the folder of a client's path.
made_up_path() {
	echo "sys/class/rtrs-client/$1/paths/ip:${2/@/@ip:}"
}

# make_up_disk DISK EXPORT SESSION
make_up_disk() {
	make_up "sys/block/$1/rnbd" mapping_path="$2" session="$3" access_mode=rw nr_poll_queues=0 \
		state=open hold_time=60 unmap_device remap_device resize
	ln -s "../../../../block/$1" "$MADE_UP_CLIENT/devices/${2//\//!}@$3"
}

# make_up_export NAME ALLOW [FILE=TEXT...]: its device is /dev/vg0/NAME.
make_up_export() {
	make_up "$MADE_UP_SERVER/exports/${1//\//!}" name="$1" device="/dev/vg0/$1" allow="$2" \
		access_mode=rw "${@:3}"
}

# make_up_mapping EXPORT SESSION [ACCESS]: as the server sees it.
make_up_mapping() {
	make_up "$MADE_UP_SERVER/devices/$1/sessions/$2" mapping_path="$1" access_mode="${3:-rw}"
}

# write_lines FILE TEXT: '|' in TEXT ends a line.
write_lines() {
	echo "${2//|/$'\n'}" >"$1"
}

# apply_lines TEXT [OPTION...]
apply_lines() {
	write_lines rtrs.conf "$1"
	rtrsctl apply --config rtrs.conf "${@:2}"
}
