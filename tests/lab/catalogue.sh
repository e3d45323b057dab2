# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Finding and choosing cases. A job is one case on one kernel, as a line:
#
#   kernel|shape|name|file|command|limit|flags
#
# Its flags say "first" for the first kernel of its case, "manual", "fresh",
# "boots" and "long".

# testcase NAME [OPTION...]: how a file in tests/cases/ declares a case.
testcase() {
	local name=$1 command=case_${1//-/_} kernels=latest limit='' shape='' flags='' first=first
	local long='' option kernel

	for option in "${@:2}"; do
		case $option in
		on=*) kernels=${option#*=} ;;
		long=*) long=${option#*=} ;;
		run=*) command=${option#*=} ;;
		limit=*) limit=${option#*=} ;;
		manual | fresh | boots) flags+=" $option" ;;
		*) shape+=" $option" ;;
		esac
	done
	# The host's cases yield the CPU to guests, so they can take very long.
	[[ $kernels$long == host ]] && limit=${limit:-3600} || limit=${limit:-180}
	for kernel in ${kernels//,/ }; do
		echo "$kernel|$shape|$name|$CASE_FILE|$command|$limit|$first$flags"
		first=
	done
	for kernel in ${long//,/ }; do
		echo "$kernel|$shape|$name|$CASE_FILE|$command|$limit|$first$flags long"
		first=
	done
}

# A file that does not load becomes a job that fails in the same way.
all_jobs() {
	for CASE_FILE in "$ROOT"/tests/cases/*.sh; do
		# shellcheck source=/dev/null
		(. "$CASE_FILE") 2>/dev/null ||
			testcase "$(basename "$CASE_FILE")" on=host run=false
	done
}

# jobs_matching SELECTOR: filter jobs by NAME, NAME@KERNEL, @KERNEL or FILE.
jobs_matching() {
	local pattern=${1%@*} wanted='' kernel shape name file command limit flags

	[[ $1 != *@* ]] || wanted=${1##*@}
	while IFS='|' read -r kernel shape name file command limit flags; do
		# shellcheck disable=SC2053 # the pattern may hold wildcards
		if [[ $name == "$pattern" && $wanted != all ]]; then
			# By its exact name, a case runs once, on any kernel.
			[[ $flags == first* ]] || continue
			[[ $kernel == host ]] || kernel=${wanted:-$kernel}
		elif [[ $name == ${pattern:-*} || ${file##*/} == "${pattern##*/}" ]]; then
			[[ $flags != *manual* && ${wanted:-all} == @(all|"$kernel") ]] || continue
		else
			continue
		fi
		echo "$kernel|$shape|$name|$file|$command|$limit|$flags"
	done
}

# select_jobs [SELECTOR...]: jobs that can share guests come out together.
select_jobs() {
	local all selector

	all=$(all_jobs)
	if [[ $* == --long ]]; then
		all=$(grep ' long$' <<<"$all")
		shift
	elif (($# == 0)); then
		all=$(grep -v ' long$' <<<"$all")
	fi
	for selector in "${@:-@all}"; do
		jobs_matching "$selector" <<<"$all" | grep . ||
			die "no case matches '$selector'; tests/run --list shows them"
	done | awk -F'|' '!seen[$1 FS $3 FS $4]++' | sort -s -t'|' -k1,1 -k2,2
}
