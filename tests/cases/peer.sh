# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# A peer that is wrong (guarantees 5 and 6). The checks are in tests/peer/.

. "$LAB/peer.sh"

testcase peer-handshakes on=latest long=debug limit=400
case_peer_handshakes() {
	start_bystander
	give_secrets srv
	peer_client 'connect-*' 'auth-*'
	stop_bystander
}

testcase peer-requests on=latest long=debug limit=400
case_peer_requests() {
	start_bystander
	give_secrets srv
	slow_disk
	null_disk unfilled 8
	peer_client 'good-*' 'request-*' 'block-*' 'isolation-*'
	stop_bystander
}

testcase peer-fixed-keys
case_peer_fixed_keys() {
	start_bystander always_invalidate=N
	slow_disk
	peer_client -2 good-full-depth
	peer_client -2 'request-*' isolation-stale-bytes
	stop_bystander
}

testcase peer-as-server on=latest long=debug limit=400
case_peer_as_server() {
	local mute stalled

	start_bystander
	give_secrets clt
	# The peer cannot accept a request that the client has withdrawn meanwhile.
	put clt "$(parameters clt)/connect_timeout_ms" 5000
	# These two only wait for time to run out, at one end each.
	peer_server -p 4322 mute &
	mute=$!
	peer_client limit-expiry &
	stalled=$!
	peer_server 'answer-*' 'reply-*'
	wait $mute
	wait $stalled
	stop_bystander
}
