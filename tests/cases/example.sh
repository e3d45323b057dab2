# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The example consumer of Documentation/api.rst.

NOTE=/sys/kernel/rtrs_note

load_example() {
	on_both dmesg --clear
	load_test_module srv tests/modules/example-server
	load_test_module clt tests/modules/example-client "path=$(path 1)"
}

# exchange TEXT: the server puts the three kvecs of the message before the note.
exchange() {
	put clt $NOTE "$1"
	expect_file clt $NOTE "note of example: $1"
}

# has_logged SIDE TEXT: all that the example has said there, joined by commas.
has_logged() {
	[[ $(on "$1" dmesg | sed -n 's/.* example_[a-z]*: //p' | grep -v taint | paste -sd,) == "$2" ]]
}

testcase example
case_example() {
	local limits='up to 512 requests of 131072 bytes' control

	load_example
	exchange hello
	expect_errno EFBIG put clt $NOTE "$(printf '%0300d' 0)"

	control=$(path_dir clt 1 example)
	put clt "$control/disconnect" 1
	expect_errno ECONNABORTED put clt $NOTE lost
	wait_until 30 has_logged srv 'example has arrived,example has left'
	put clt "$control/reconnect" 1
	wait_until 10 has_logged clt "$limits,the server is gone,the server is back"
	exchange again
}

# The number of completion interrupts that the client asks for in 100 requests.
interrupts_for_notes() {
	local before

	put clt /sys/module/example_client/parameters/poll "$1"
	before=$(calls rxe_req_notify_cq clt)
	clt "for n in {1..100}; do echo \$n >$NOTE; done"
	echo $(($(calls rxe_req_notify_cq clt) - before))
}

testcase example-polls-added-path
case_example_polls_added_path() {
	load_example
	put clt "$(session_dir clt example)/add_path" "$(path 2)"
	put clt "$(path_dir clt 1 example)/remove_path" 1
	count_calls rxe_req_notify_cq
	expect_that "$(interrupts_for_notes N) >= 90" 'interrupts without polling'
	expect_that "$(interrupts_for_notes Y) < 30" 'interrupts with polling'
	exchange polled
}

# Two consumers, and so two server contexts, share each machine.
testcase example-beside-rnbd
case_example_beside_rnbd() {
	local disk

	load
	expect_errno EADDRINUSE load_test_module srv tests/modules/example-server port=1234
	load_example
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	expect_file srv "$(session_dir srv example)/port" 4000
	expect_file srv "$(session_dir srv)/port" 1234
	exchange before
	fio_verify "$disk" --size=256k

	srv rmmod rnbd_server
	expect_file clt $NOTE 'note of example: before'
	expect_file clt "$(path_dir clt 1 example)/stats/reconnects" '0 0'
}
