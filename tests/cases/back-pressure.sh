# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the client does when its tasks submit more than the session has slots or memory for.

. "$LAB/faults.sh"

# deep_load DISK: verified IO from two CPUs, each with more requests than the session has slots.
deep_load() {
	fio_verify "$1" --iodepth=96 --size=1m --numjobs=2 --offset_increment=1m --cpus_allowed=0,1 \
		--cpus_allowed_policy=split
}

# hold_deep_load DEPTH HELD [CLIENT_PARAMETER=VALUE...]: in a session of that depth, the server
# holds so many of the requests.
hold_deep_load() {
	load_server "sess_queue_depth=$1"
	load_client "$(default_flavour)" "${@:3}"
	gated_disk
	disk=$(map "$GATED")
	clt "echo 2 >/sys/block/$disk/queue/nomerges"
	COUNT_ON=clt count_calls rtrs_clt_await_permit
	close_gate 1 0 128
	deep_load "$disk" &
	writer=$!
	await_held "$2"
}

# A lone disk's tasks wait for its tags, which all CPUs share.
testcase pressure-tags
case_pressure_tags() {
	local disk writer

	hold_deep_load 64 32
	open_gate 1
	wait "$writer"
	expect_eq "$(calls rtrs_clt_await_permit clt)" 0 'the requests that found no permit'
}

# Each of the two CPUs waits for tags of its own.
testcase pressure-cpu-tags
case_pressure_cpu_tags() {
	local disk writer

	hold_deep_load 64 40 cpu_tags=20
	expect_eq "$(clt "cat /sys/block/$disk/mq/[01]/nr_tags" | xargs)" '20 20' "each CPU's tags"
	open_gate 1
	wait "$writer"
	expect_eq "$(calls rtrs_clt_await_permit clt)" 0 'the requests that found no permit'
}

# The first disk has all permits but one, which the CPUs of the second take in turn.
testcase pressure-turns on=latest,6.1 long=debug
case_pressure_turns() {
	local disk writer other

	hold_deep_load 8 7
	ram_disk disk1 8
	other=$(map /dev/disk1)
	clt "echo mq-deadline >/sys/block/$other/queue/scheduler"
	deep_load "$other"
	expect_that "$(calls rtrs_clt_await_permit clt) > 2" 'the requests that found no permit'
	open_gate 1
	wait "$writer"
}

# dm-multipath frees a request that the disk has refused, and makes a new one.
testcase pressure-dm-multipath on= long=latest
case_pressure_dm_multipath() {
	local disk other job

	plain_session sess_queue_depth=8
	ram_disk disk1 8
	other=$(map /dev/disk1)
	clt "modprobe -a dm-multipath dm-round-robin
		dmsetup create paths --table '0 16384 multipath 0 0 1 1 round-robin 0 1 1 /dev/$other 1'"
	COUNT_ON=clt count_calls rnbd_clt_hwq_check rtrs_clt_await_permit
	deep_load "$disk" &
	job=$!
	fio_verify mapper/paths --iodepth=16 --size=1m
	wait $job
	expect_that "$(calls rtrs_clt_await_permit clt) > 0" 'the requests that found no permit'
	wait_until 10 has_settled rnbd_clt_hwq_check clt
	clt dmsetup remove --retry paths
	unmap "$other"
	deep_load "$disk"
}

client_regions() {
	clt rdma resource show mr | grep -c ' mrn '
}

has_regions() {
	(($(client_regions) == $1))
}

# Each connection keeps one region for its buffers, and one for large data.
testcase pressure-client-memory long=debug
case_pressure_client_memory() {
	local disk writer

	load
	gated_disk
	disk=$(map "$GATED")
	clt "echo 2 >/sys/block/$disk/queue/nomerges"
	wait_until 30 has_regions 12
	close_gate 1 0 128
	fio_verify "$disk" --bs=32k --iodepth=48 --size=1536k --cpus_allowed=0 &
	writer=$!
	await_held 48
	expect_that "$(client_regions) >= 12 + 48" 'the memory regions under load'
	open_gate 1
	wait "$writer"
	wait_until 30 has_regions 12
	fio_verify "$disk" --bsrange=4k-64k --iodepth=16 --size=1m
	expect_no_path_lost
}
