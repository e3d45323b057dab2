# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Bash completion for rtrsctl. Commands and options come from its --help.

# Offer the lines of standard input. Names come from peers, so they must not
# pass through compgen -W, which would expand them.
_rtrsctl_offer() {
	local word

	while IFS= read -r word; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done
}

# _rtrsctl_names PATTERN...: the names in those places in sysfs.
_rtrsctl_names() {
	local pattern

	for pattern; do
		compgen -G "${RTRSCTL_SYSFS:-/sys}/$pattern"
	done | sed 's|.*/||'
}

_rtrsctl_commands() {
	"$program" --help | sed -n 's/^  \([a-z]*\( [a-z][a-z]*\)\?\)  .*/\1/p'
}

_rtrsctl_operands() {
	local sessions='class/rtrs-*/*' disks='block/rnbd*'

	case ${words[*]} in
	unmap* | resize | remap) _rtrsctl_names "$disks" ;;
	status | top | events | metrics) _rtrsctl_names "$sessions" ;;
	set | get) _rtrsctl_names 'class/rtrs-client/*' "$disks" ;;
	'set '*) "$program" get "${words[1]}" 2>/dev/null | sed '1d; s/ .*/=/' ;;
	'export change' | 'export evict' | 'export remove')
		_rtrsctl_names 'class/rnbd-server/ctl/exports/*' | tr '!' /
		;;
	'path add '*) ;;
	'path '*' '*) _rtrsctl_names "class/rtrs-*/${words[2]}/paths/*" | sed 's/.*@\(ip:\)\?//' ;;
	'path '*) _rtrsctl_names "$sessions" ;;
	'identity limit') _rtrsctl_names 'kernel/rtrs-server/identities/*' | cut -d: -f2 ;;
	'identity evict') "$program" key list --server 2>/dev/null | sed '1d; s/ .*//' | uniq ;;
	'link '*) _rtrsctl_names 'class/net/*' 'class/infiniband/*' ;;
	path | link | export | identity | key | selftest) _rtrsctl_commands | sed -n "s/^${words[0]} //p" ;;
	'' | help) _rtrsctl_commands | cut -d' ' -f1 | uniq ;;
	esac
}

_rtrsctl_choices() {
	case $previous in
	--access) printf '%s\n' ro rw migration ;;
	--allow-take-over) printf '%s\n' yes no ;;
	--max-*) echo none ;;
	--session) _rtrsctl_names 'class/rtrs-*/*' ;;
	--soft-roce) _rtrsctl_names 'class/net/*' ;;
	--config | --key-file) ;;
	*)
		if [[ $current == -* ]]; then
			"$program" --help "${words[@]:0:2}" 2>/dev/null | grep -o '^  --[a-z-]*' | cut -c3-
			echo --help
		else
			_rtrsctl_operands
		fi
		;;
	esac
}

_rtrsctl() {
	local program=$1 current=$2 previous=$3 word words=()

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -* ]] || words+=("$word")
	done
	COMPREPLY=()
	_rtrsctl_offer < <(_rtrsctl_choices)
	[[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null || true
}

complete -o default -F _rtrsctl rtrsctl
