# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The manual and the man pages. package-life runs the manual's commands.

. "$LAB/rtrsctl.sh"

testcase docs-sphinx on=host
case_docs_sphinx() {
	local link

	/usr/bin/sphinx-build -q -n -W --keep-going Documentation "$SCRATCH/html"
	grep -oP '\]\(\K[^)#]+' README.md | while read -r link; do
		[[ -e $link ]] || fail "the README links to $link, which does not exist"
	done
}

# Prints the page as text, and fails on any warning.
render_man_page() {
	MANWIDTH=200 man --warnings -l "tools/man/$1" 2>"$SCRATCH/warnings"
	expect_eq "$(<"$SCRATCH/warnings")" '' "the warnings about $1"
}

testcase docs-man-pages on=host
case_docs_man_pages() {
	local rtrsctl tool file command word

	rtrsctl=$(checked_rtrsctl)
	tool=$(render_man_page rtrsctl.8)
	file=$(render_man_page rtrs.conf.5)
	while read -r command; do
		expect_match "$tool" $'\n'" +${command}[ "$'\n]' rtrsctl.8
		# shellcheck disable=SC2086 # a command can be two words
		for word in $("$rtrsctl" $command --help | grep -o -- '--[a-z-]*'); do
			[[ $tool == *"$word"* ]] || fail "rtrsctl.8 lacks $word"
		done
	done < <("$rtrsctl" --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  )')
	grep -ohP '(is_word\(key, |^\t\{ )"\K[a-z_]+(?="(\)|, OF_))' tools/rtrsctl/{config,setting}.c | while read -r word; do
		[[ $file == *"$word"* ]] || fail "rtrs.conf.5 lacks $word"
	done
}
