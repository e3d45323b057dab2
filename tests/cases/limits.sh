# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The server's stated limits, and where it listens.

. "$LAB/peer.sh"

only_bystander_left() {
	[[ $(srv ls /sys/class/rtrs-server) == lab ]]
}

# with_limit PARAMETER VALUE COMMAND...
with_limit() {
	local file before

	file=$(parameters srv)/$1
	before=$(get srv "$file")
	wait_until 30 only_bystander_left
	put srv "$file" "$2"
	mark_log srv
	"${@:3}"
	put srv "$file" "$before"
}

# try_limit PARAMETER VALUE PEER_ARGUMENT...: the refusal must name the parameter.
try_limit() {
	local protocol

	for protocol in -2 -x; do
		with_limit "$1" "$2" peer_client "$protocol" "${@:3}"
		wait_until 10 has_logged srv "path ip:[^ ]+@ip:$(address srv '[12]') refused: $1"
	done
}

testcase limits on=latest long=debug
case_limits() {
	start_bystander
	clt "for host in 3 4 5 6; do ip address add 10.0.1.\$host/24 dev link1; done"
	try_limit max_sessions 3 -c 2 limit-sessions
	try_limit max_paths 1 limit-paths
	try_limit max_connections 3 -c 3 limit-connections
	try_limit max_handshakes 8 -c 2 limit-handshakes
	try_limit max_handshakes 4 limit-all-handshakes
	try_limit memory_budget_mb 4 -c 40 limit-memory
	with_limit max_sessions 1 expect_errno EUSERS map /dev/probed sessname=second
	clt "for host in 3 4 5 6; do ip address delete 10.0.1.\$host/24 dev link1; done"
	stop_bystander
}

# expect_log_rate REGEX BURST: at most so many such lines in each 5 s since the mark.
expect_log_rate() {
	local count seconds

	read -r count seconds <<<"$(log_since_mark srv | tr -d '[]' | awk -v wanted="$1" \
		'$0 ~ wanted { if (!count++) first = $1; last = $1 } END { print count + 0, int(last - first) }')"
	note "$count lines in $seconds s match '$1'"
	expect_that "$count >= $2 && $count <= $2 * (($seconds + 1) / 5 + 1)" "the lines that match '$1'"
}

expect_few_lines() {
	wait_until 10 has_logged "$1" "deep: path $(path 1) $2"
	expect_that "$(log_since_mark "$1" | wc -l) <= 6" "the lines that $1 logged"
}

is_deep() {
	(($(get clt "$(path_dir clt 1 deep)/stats/inflight") >= 32))
}

testcase limits-log on= long=latest
case_limits_log() {
	local deep writer

	start_bystander sess_queue_depth=128
	mark_log srv
	peer_client -n flood -c 120 flood
	expect_log_rate "path $(path 1) refused: malformed connect request" 50
	expect_log_rate 'rnbd_server: session flood: ' 20

	note "a path that is dropped at full depth"
	slow_disk
	deep=$(map /dev/mapper/slow sessname=deep)
	srv dmsetup suspend --nolockfs slow
	fio_verify "$deep" --iodepth=128 --size=512k &
	writer=$!
	wait_until 30 is_deep
	mark_log srv
	mark_log clt
	put srv "$(path_dir srv 1 deep)/disconnect" 1
	srv dmsetup resume slow
	wait $writer
	expect_few_lines srv 'is down: .*sysfs'
	expect_few_lines clt 'lost: disconnected by the peer'
	stop_bystander
}

testcase listen-addresses
case_listen_addresses() {
	local later=10.0.2.9

	load sess_queue_depth=12 "listen_addrs=ip:$(address srv 1),$(address srv 2 ipv6),$later"
	ram_disk disk0 8
	unmap "$(map /dev/disk0 "path=$(path 1)" "path=$(path 2 ipv6)")"
	expect_errno EADDRNOTAVAIL map /dev/disk0 "path=$(path 2)"
	expect_errno EADDRNOTAVAIL map /dev/disk0 "path=$(path 1 ipv6)"
	srv "ip address add $later/24 dev link2"
	disk=$(map /dev/disk0 "path=ip:$later")
	fio_verify "$disk" --size=256k
	unmap "$disk"
	srv "ip address delete $later/24 dev link2"
}
