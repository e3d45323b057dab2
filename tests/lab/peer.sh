# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The peer of tests/peer/, secrets, and the session that must not notice either.

. "$LAB/faults.sh"

ERRNO_TEXT+=(
	[EADDRNOTAVAIL]='Cannot assign requested address' [ENOPROTOOPT]='Protocol not available'
	[EUSERS]='Too many users'
)
declare -gA SECRET=([alice]=the-secret-of-alice [bob]=the-secret-of-bob)

compile_peer() {
	gcc -O2 -g -D_GNU_SOURCE -Wall -Werror -o "$1/peer" "$ROOT"/tests/peer/*.c \
		-lrdmacm -libverbs -lcrypto
}

# run_peer ARGUMENT...: in the client's guest.
run_peer() {
	local dir

	dir=$CACHE/peer/$(cat "$ROOT"/tests/peer/*.[ch] | digest)
	cached "$dir" compile_peer
	LIMIT=400 clt "[[ -e /dev/infiniband/rdma_cm ]] || modprobe rdma_ucm
		$dir/peer -t $((15 * SLOW)) -i alice:${SECRET[alice]} -i bob:${SECRET[bob]}" \
		"$(printf '%q ' "$@")"
}

# peer_client [OPTION...] PATTERN...: checks of the other guest's server.
peer_client() {
	run_peer -a "$(address srv 1)" -a "$(address srv 2)" -s "$(address clt 1)" \
		-s "$(address clt 2)" -d /dev/probed -w /dev/mapper/slow -z /dev/unfilled "$@"
}

# peer_server [OPTION...] PATTERN...: checks of the client in the peer's own guest.
peer_server() {
	run_peer -a "$(address clt 1)" -p 4321 "$@"
}

# set_secret SIDE NAME SECRET: add or replace a key, such as "rtrs:alice".
set_secret() {
	on "$1" "keyctl session - sh -ec 'keyctl link \$(keyctl add logon $2 $3 @s) \$0' \
		\$(<$(parameters "$1")/keyring)"
}

# give_secrets SIDE: those that the peer has.
give_secrets() {
	set_secret "$1" rtrs:alice "${SECRET[alice]}"
	set_secret "$1" rtrs:bob "${SECRET[bob]}"
}

parameters() {
	[[ $1 == clt ]] && echo /sys/module/rtrs_client/parameters || echo /sys/module/rtrs_server/parameters
}

# start_bystander [SERVER_PARAMETER=VALUE...]: a server with few and small slots,
# which the peer can afford to fill, and a session that does verified IO on it.
start_bystander() {
	load sess_queue_depth=12 max_chunk_size=65536 max_io_size=131072 "$@"
	# The delay leaves the CPUs to the peer.
	ram_disk disk0 8 irqmode=2 completion_nsec=50000000
	ram_disk probed 8
	disk=$(map /dev/disk0 nr_io_cons=1)
	start_load "$disk" 1
}

stop_bystander() {
	stop_load "$disk"
	expect_no_path_lost
}

# The peer's disk on which writes take a while.
slow_disk() {
	ram_disk delayed 8
	srv "modprobe dm-delay
		dmsetup create slow --table '0 16384 delay /dev/delayed 0 0 /dev/delayed 0 500'"
}
