# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A server disk that holds chosen requests for as long as a case likes, while
# later ones for the same blocks overtake them. It is dm-switch over three
# linear maps of one RAM disk, two of which are gates that can be suspended.

GATED=/dev/mapper/gated
# Blocks are routed in regions of 64 KiB.
REGION_BLOCKS=16

gated_disk() {
	local sectors=16384

	ram_disk backing 8
	srv "modprobe dm-switch
		for name in gate1 gate2; do
			dmsetup create \$name --table '0 $sectors linear /dev/backing 0'
		done
		dmsetup create gated --table '0 $sectors switch 3 $((REGION_BLOCKS * 8)) 0 \
			/dev/backing 0 /dev/mapper/gate1 0 /dev/mapper/gate2 0'
		dmsetup message gated 0 set_region_mappings 0:0 R1,7f"
	GATED_INFLIGHT=/sys/dev/block/$(srv "stat -Lc %Hr:%Lr $GATED")/inflight
}

# route_regions FIRST COUNT GATE: prints the command. Gate 0 is the direct way.
route_regions() {
	printf 'dmsetup message gated 0 set_region_mappings %x:%x R1,%x' "$1" "$3" $(($2 - 1))
}

# close_gate GATE REGION [COUNT]: hold all requests for those regions.
close_gate() {
	srv "dmsetup suspend --nolockfs gate$1; $(route_regions "$2" "${3:-1}" "$1")"
}

# bypass_gate REGION [COUNT]: new requests run at once; the held ones stay held.
bypass_gate() {
	srv "$(route_regions "$1" "${2:-1}" 0)"
}

open_gate() {
	srv "dmsetup resume gate$1"
}

held_requests() {
	get srv "$GATED_INFLIGHT" | awk '{ print $1 + $2 }'
}

holds() {
	prints "$1" held_requests
}

# await_held COUNT: until the disk has exactly that many requests.
await_held() {
	wait_until 30 holds "$1"
}
