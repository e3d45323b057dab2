# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Doing what the manual says. A page's "server#" and "client#" lines are run in
# order, and must print what the page shows below them, if it shows anything. A
# block with the caption "server: FILE" or "client: FILE" is written to that file.
# The client guest also plays the hosts "source", "target", "backup" and "mirror".

declare -gA SIDE_OF=([server]=srv [client]=clt [source]=clt [target]=clt [backup]=clt [mirror]=clt)
MISMATCHES=''

# Latencies differ from run to run, and with them the widths of columns.
comparable() {
	sed -E 's/ ([0-9.]+ (ns|us|ms|s)|-) / TIME /; s/ +/ /g; s/ $//' <<<"$1"
}

# The guests have no ssh.
copy_to_client() {
	local file=$1 content

	content=$(get srv "$file")
	clt "umask 077; echo $content >$file"
}

# run_example SIDE COMMAND EXPECTED
run_example() {
	local output should_fail status=0

	if [[ $2 =~ ^scp\ -p\ (/etc/rtrs/[^/ ]+)\ client:/etc/rtrs/$ ]]; then
		copy_to_client "${BASH_REMATCH[1]}"
		return
	fi
	output=$(on "$1" "$2" 2>&1) || status=$?
	echo "$output"
	[[ $3 == rtrsctl:* ]] && should_fail=1 || should_fail=0
	if (((status != 0) != should_fail)) || [[ $3 && $(comparable "$output") != "$(comparable "$3")" ]]; then
		MISMATCHES+="'$2' ended with status $status and printed: $output"$'\n'
	fi
}

# One run shows all of them.
expect_manual_was_right() {
	[[ -z $MISMATCHES ]] || fail "the manual says otherwise: $MISMATCHES"
}

# Prints each step as "run" or "write", side, command or file, and text, all ended by NULs.
steps_of() {
	awk 'function end_step() {
			sub(/\n+$/, "", text); sub(/^\n+/, "", text)
			if (kind) printf "%s%c%s%c%s%c%s%c", kind, 0, side, 0, subject, 0, text, 0
			kind = text = ""
		}
		{ indented = sub(/^   /, "") }
		/^(server|client|source|target|backup|mirror)# / { end_step(); kind = "run"; side = substr($0, 1, 6); subject = substr($0, 9); next }
		/^:caption: (server|client): / { end_step(); kind = "write"; side = substr($2, 1, 6); subject = $3; next }
		kind == "run" && /^(```|$)/ || kind == "write" && !indented && $0 != "" { end_step() }
		kind { text = text $0 "\n" }
		END { end_step() }' "$1"
}

# follow_page FILE
follow_page() {
	local steps i

	mapfile -d '' steps < <(steps_of "$ROOT/$1")
	expect_that "${#steps[@]} > 0" "the examples in $1"
	for ((i = 0; i < ${#steps[@]}; i += 4)); do
		if [[ ${steps[i]} == run ]]; then
			run_example "${SIDE_OF[${steps[i + 1]}]}" "${steps[i + 2]}" "${steps[i + 3]}"
		else
			put "${SIDE_OF[${steps[i + 1]}]}" "${steps[i + 2]}" "${steps[i + 3]}"
		fi
	done
}
