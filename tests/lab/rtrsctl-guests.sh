# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Guests that are set up with rtrsctl, as an operator would.

. "$LAB/rtrsctl.sh"

BOTH='10.0.1.1 10.0.2.1'

# rtrsctl is left to load the modules.
prepare() {
	use_rtrsctl
	use_modules srv "${1:-ours}"
	use_modules clt "${2:-ours}"
	ram_disk disk0 64
}

export_and_map() {
	prepare
	srv rtrsctl export add vm1 /dev/disk0 --allow 10.0.0.0/16,fd00::/16
	expect_eq "$(clt "rtrsctl map vm1 $BOTH --session lab $*")" /dev/rnbd0
}

# query SIDE ARGUMENTS JQ_FILTER: the results, on one line.
query() {
	on "$1" "rtrsctl $2 --json" | jq -r "[$3] | map(tostring) | join(\" \")"
}

# give_key IDENTITY: the server has it loaded, and both sides have $SHARE/IDENTITY.key.
give_key() {
	srv "rtrsctl key generate $SHARE/$1.key; rtrsctl key add --server $1 $SHARE/$1.key"
}

# login IDENTITY: the options with which the client authenticates.
login() {
	echo "--identity $1 --key-file $SHARE/$1.key"
}
