# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The two links between the guests, and their faults. Link N is the interface
# linkN and the RDMA device rxeN in each guest.

# address SIDE LINK [ipv4|ipv6|link-local]
address() {
	local host=1

	[[ $1 == srv || $GUESTS == single ]] || host=2
	case ${3:-ipv4} in
	ipv4) echo "10.0.$2.$host" ;;
	ipv6) echo "fd00:$2::$host" ;;
	link-local) echo "fe80::5054:ff:fe00:${2}0$host" ;;
	esac
}

# path LINK [FAMILY]: "source@destination", as in map_device and in sysfs.
path() {
	echo "ip:$(address clt "$@")@ip:$(address srv "$@")"
}

# The RDMA core can miss an early ARP reply, and then sits out its whole time limit.
# Mainline's client does not try again, so it needs the server's links known before.
find_neighbours() {
	clt "for link in 1 2; do busybox ping -c 1 -W 5 10.0.\$link.1 >/dev/null; done"
}

# at_receivers [to-srv|to-clt] COMMAND: run it where that traffic arrives.
at_receivers() {
	[[ $GUESTS == pair ]] || fail "a single guest's packets never reach a link"
	case $1 in
	both) on_both "$2" ;;
	to-srv | to-clt) on "${1#to-}" "$2" ;;
	*) fail "no direction '$1': there are both, to-srv and to-clt" ;;
	esac
}

# cut_link LINK [to-srv|to-clt]: drop its packets silently.
cut_link() {
	at_receivers "${2:-both}" "nft 'add table inet link$1
		add chain inet link$1 input { type filter hook input priority 0; }
		add rule inet link$1 input iifname link$1 drop'"
}

# heal_link LINK [to-srv|to-clt]
heal_link() {
	at_receivers "${2:-both}" "nft 'add table inet link$1; delete table inet link$1'"
}

# netem SIDE LINK OPTION...: shape what SIDE sends, as in "netem clt 1 delay 50ms".
netem() {
	on "$1" ": >/run/lab/shaped; tc qdisc replace dev link$2 root netem ${*:3}"
}

# netem_off SIDE LINK: this drops the packets that netem still holds.
netem_off() {
	on "$1" "tc qdisc del dev link$2 root"
}

# remove_address SIDE LINK
remove_address() {
	on "$1" guest remove_address "$2"
}

# remove_rdma_device SIDE LINK
remove_rdma_device() {
	on "$1" "rdma link delete rxe$2"
}

# restore_links SIDE: bring back missing addresses and RDMA devices.
restore_links() {
	on "$1" guest links_up
}
