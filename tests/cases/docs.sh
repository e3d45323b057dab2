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

# expect_word TEXT WORD PAGE: as a whole, so that "identity" does not pass for "id".
expect_word() {
	[[ $1 =~ (^|[^a-z_-])"$2"([^a-z_-]|$) ]] || fail "$3 lacks $2"
}

testcase docs-man-pages on=host
case_docs_man_pages() {
	local rtrsctl tool entries commands command words word

	rtrsctl=$(checked_rtrsctl)
	tool=$(render_man_page rtrsctl.8)
	commands=$("$rtrsctl" --help | grep -oP '^  \K[a-z]+( [a-z]+)?(?=  )')
	while read -r command; do
		expect_match "$tool" $'\n'" +${command}[ "$'\n]' rtrsctl.8
		# shellcheck disable=SC2086 # a command can be two words
		words=$("$rtrsctl" $command --help)
		for word in $(grep -o -- '--[a-z][a-z-]*' <<<"$words" || (($? == 1))); do
			expect_word "$tool" "$word" rtrsctl.8
		done
	done <<<"$commands"

	# Keys such as "port" are also words of the prose, so each must head an entry.
	render_man_page rtrs.conf.5 >/dev/null
	entries=$(grep -A 1 '^\.T[PQ]' tools/man/rtrs.conf.5)
	words=$(grep -oP 'is_word\(key, "\K[a-z_]+' tools/rtrsctl/config.c
		grep -oP '^\t\{ "\K[a-z_]+(?=", OF_)' tools/rtrsctl/setting.c)
	for word in $words; do
		expect_word "$entries" "$word" rtrs.conf.5
	done
}
