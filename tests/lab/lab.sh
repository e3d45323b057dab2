# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The whole lab. Documentation/development.rst describes it.

set -Eeuo pipefail
shopt -s inherit_errexit

# shellcheck source=tests/lab/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"
. "$LAB/debian.sh"
. "$LAB/kernels.sh"
. "$LAB/modules.sh"
. "$LAB/release.sh"
. "$LAB/images.sh"
. "$LAB/qemu.sh"
. "$LAB/other-host.sh"
. "$LAB/assert.sh"
. "$LAB/links.sh"
. "$LAB/rnbd.sh"

SLOW=1

# Make $RUN, this run's own folder, and drop those of runs long past.
new_run() {
	mkdir -p "$CACHE/runs"
	find "$CACHE/runs" -mindepth 1 -maxdepth 1 -mtime +2 -exec rm -rf {} +
	RUN=$(mktemp -d "$CACHE/runs/$(date +%m%d-%H%M%S)-XXX")
	export RUN
}

# Join the guests that another process has booted in $VM.
attach_guests() {
	# shellcheck source=/dev/null
	. "$VM/env"
}

# lab_start [OPTION...]: guests for a script of its own, until it exits or calls
# lab_stop. The options are those of a case, with one kernel.
lab_start() {
	[[ ${RUN:-} ]] || new_run
	trap 'stop_guests; rm -rf "$RUN"' EXIT
	parse_shape "$@"
	prepare_guests "$KERNEL"
	take_slot
	boot_guests "$(mktemp -d "$RUN/guests-XXX")"
}

lab_stop() {
	stop_guests
	release_slot
}
