# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# "make demo", which boots guests of its own.

# demo [DIR=FOLDER]
demo() {
	local output

	make -s demo "$@" | tee "$SCRATCH/output"
	output=$(<"$SCRATCH/output")
	expect_match "$output" '10.0.1.1 +connected.*Cutting link 1.*path 1: disconnected.*Healing link 1'
	expect_match "$output" 'Healing link 1.*10.0.1.1 +connected.*Verified: all [0-9]+ entries match'
}

testcase demo on=host boots limit=1800
case_demo() {
	local folder="$SCRATCH/my files"

	expect_failure 'is not a folder' make -s demo DIR="$folder"
	mkdir -p "$folder/empty"
	cp -r "$ROOT/Documentation" "$folder"
	head -c 3000000 /dev/urandom >"$folder/it's -résumé"
	ln "$folder/it's -résumé" "$folder/twin"
	ln -s nowhere "$folder/dangling"
	demo DIR="$folder"
}

testcase demo-default-folder on=host boots limit=1800 manual run=demo
