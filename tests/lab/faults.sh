# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the fault cases and the soak share, on top of lab.sh.

. "$LAB/workload.sh"
. "$LAB/gate.sh"
. "$LAB/inject.sh"

# With a rate, netem keeps packets in order when its delay varies, as a fabric
# does. Soft-RoCE warns if an acknowledgement strays into a read's response.
NETEM='netem limit 100000 rate 100gbit'

# tune NAME=VALUE...: set tunables of the client's session.
tune() {
	local setting script

	script="cd $(session_dir clt "${SESSION:-lab}")"
	for setting; do
		script+="; echo ${setting#*=} >${setting%%=*}"
	done
	clt "$script"
}

# path_control SIDE LINK disconnect|reconnect|remove_path
path_control() {
	put "$1" "$(path_dir "$1" "$2")/$3" 1
}

# path_stat LINK FILE [FIELD]: a number from the statistics of a client's path.
path_stat() {
	get clt "$(path_dir clt "$1")/stats/$2" | awk -v field="${3:-1}" '{ print $field }'
}

# Prints the link whose path has a request in flight.
busy_link() {
	local in_flight

	in_flight=$(path_stat 1 rdma 5)
	echo $((in_flight ? 1 : 2))
}

all_paths_are() {
	prints "$1" clt 'sort -u /sys/class/rtrs-client/*/paths/*/state'
}

# await_paths connected|disconnected [SECONDS]: every path of every session.
await_paths() {
	wait_until "${2:-30}" all_paths_are "$1"
}

# expect_no_path_lost [SESSION]
expect_no_path_lost() {
	expect_silent get clt "$(session_dir clt "$@")/paths/*/last_error"
}

cut_links() {
	cut_link 1
	cut_link 2
}

heal_links() {
	heal_link 1
	heal_link 2
}

# prepare_shaping SIDE...: for shape, before there is traffic. Exchanging a link's
# queue drops packets for a moment, and Soft-RoCE then fails whichever queue pair
# was sending. If that is the connection manager's, nothing connects any more.
prepare_shaping() {
	local side

	for side; do
		on "$side" ": >/run/lab/shaped
			printf 'qdisc add dev link%d root handle 1: $NETEM\n' 1 2 | tc -batch -"
	done
}

# shape_script LINK [NETEM_OPTION...]: prints the command. No option ends delay and loss.
shape_script() {
	echo "tc qdisc change dev link$1 root handle 1: $NETEM ${*:2}"
}

# shape SIDE LINK [NETEM_OPTION...]
shape() {
	on "$1" "$(shape_script "${@:2}")"
}

# restart_server [FLAVOUR] [PARAMETER=VALUE...]: reload its modules.
restart_server() {
	unload_server
	load_server "$@"
}

# await_disk DISK STATE [SECONDS]
await_disk() {
	wait_until "${3:-30}" reads clt "/sys/block/$1/rnbd/state" "$2"
}

is_running() {
	kill -0 "$1" 2>/dev/null
}

has_ended() {
	! is_running "$1"
}

# give_time JOB SECONDS: let a job that may be rightly blocked go as far as it can.
give_time() {
	local tenths

	for ((tenths = $2 * 10 * SLOW; tenths > 0; tenths--)); do
		is_running "$1" || break
		sleep 0.1
	done
}

# mark_log SIDE, then expect_logged SIDE REGEX: the kernel has said that since.
mark_log() {
	put "$1" /dev/kmsg 'lab: mark'
}

log_since_mark() {
	on "$1" dmesg | sed -n 'H; /lab: mark$/h; ${g; p}'
}

expect_logged() {
	expect_match "$(log_since_mark "$1")" "$2" "the kernel log of $1"
}

has_logged() {
	[[ $(log_since_mark "$1") =~ $2 ]]
}

# plain_session [SERVER_FLAVOUR] [SERVER_PARAMETER=VALUE...]: sets "disk" to a
# RAM disk, mapped over both links.
plain_session() {
	build_stamp
	load_server "$@"
	load_client
	ram_disk disk0 64
	disk=$(map /dev/disk0)
}

# gated_session [SERVER_FLAVOUR] [CLIENT_FLAVOUR]: the same with the gated disk,
# and so few slots that each is soon used again.
gated_session() {
	build_stamp
	load_server "${1:-$(default_flavour)}" sess_queue_depth=8
	load_client "${2:-$(default_flavour)}"
	gated_disk
	disk=$(map "$GATED")
}

# disk_file NAME: a file in the sysfs folder of $disk.
disk_file() {
	echo "/sys/block/$disk/rnbd/$1"
}

# expect_job_fails JOB: a background job must end, with an error.
expect_job_fails() {
	wait_until 30 has_ended "$1"
	if wait "$1"; then
		fail "a job succeeded, but should not have"
	fi
}

# expect_blocked JOB SECONDS: a background job must still be waiting after that.
expect_blocked() {
	sleep "$2"
	is_running "$1" || fail "a job ended that should still be waiting"
}

# pick BELOW: sets "picked". Subshells reseed $RANDOM, so this prints nothing.
pick() {
	picked=$((RANDOM % $1))
}
