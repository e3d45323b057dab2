# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Places, messages and locks that every part of the lab uses.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
LAB=$ROOT/tests/lab
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/rtrs-lab
# The folder whose kernel sources are built and tested.
SRC=$(cd "${RTRS_SRC:-$ROOT}" && pwd)
PATH=$PATH:/usr/sbin:/sbin
# The kernel's Makefile drops LC_ALL, and a compiler's root has no other locale.
export ROOT LAB CACHE SRC LC_ALL=C LANG=C
# A make above us must not steer the kernel's.
unset MAKEFLAGS MFLAGS MAKELEVEL

say() {
	echo "$*" >&2
}

die() {
	say "$*"
	exit 1
}

# A short name for whatever is on standard input.
digest() {
	sha256sum | cut -c1-10
}

# locked PATH COMMAND...: run COMMAND while holding the lock that guards PATH.
locked() {
	mkdir -p "$(dirname "$1")"
	(
		flock 9
		"${@:2}" 9>&-
	) 9>"$1.lock"
}

# cached DIR COMMAND...: have "COMMAND... DIR" fill DIR, unless it once has.
# Below a condition, as in "quietly", bash ignores errexit, so a COMMAND that may
# run there must die by itself when a step fails.
cached() {
	[[ $1 != */ ]] || die "a look-up failed, so the folder in $1 has no name"
	[[ -e $1/.complete ]] || locked "$1" fill_cache "$@"
}

fill_cache() {
	local dir=$1

	[[ -e $dir/.complete ]] && return
	rm -rf "$dir"
	mkdir -p "$dir"
	"${@:2}" "$dir" >&2
	# shellcheck disable=SC2181 # as a condition, COMMAND would lose errexit
	(($? == 0)) && touch "$dir/.complete"
}

# quietly LOG COMMAND...: keep COMMAND's output in LOG; show its end on failure.
quietly() {
	"${@:2}" >"$1" 2>&1 && return
	tail -n 40 "$1" >&2
	die "failed: ${*:2} (see $1)"
}
