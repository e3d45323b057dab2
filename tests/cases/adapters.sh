# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Both ends on the test adapter, which does real DMA and has the habits of a real driver.

. "$LAB/adapter.sh"
. "$LAB/faults.sh"
. "$LAB/random-faults.sh"

# The sizes are those of a copied request, a registered one, and one that is split.
verify_page_sizes() {
	fio_verify "$1" --iodepth=8 --name=small --bs=512 --size=8k \
		--name=mixed --stonewall --bsrange=4k-256k --offset=1m --size=2m \
		--name=large --stonewall --bs=1m --offset=4m --size=2m
}

expect_undisturbed() {
	expect_no_path_lost
	expect_eq "$(clt "sort -u $(session_dir clt)/paths/*/stats/replaced_connections")" 0 \
		'the count of replaced connections'
}

# carries_io PROFILE: checked IO, an idle time with probes, a refusal and a failover.
carries_io() {
	local disk

	use_adapters "$1"
	plain_session
	tune mpath_policy=round-robin heartbeat_interval_ms=200
	verify_page_sizes "$disk"
	sleep 1
	expect_undisturbed
	LIMIT=20 expect_errno ECONNRESET map /dev/disk0 sessname=other dest_port=1235

	start_load "$disk" 4 16
	cut_link 1
	wait_for_path 1 disconnected
	await_io "$disk"
	heal_link 1
	wait_for_path 1 connected
	await_io "$disk"
	stop_load "$disk" 20
}

for profile in mlx5 mlx4 bnxt_re irdma hns qedr hfi1; do
	testcase "adapter-$profile" on=latest long=debug "$ADAPTER_GUESTS" run="carries_io $profile"
done

# Bouncing moves data that starts or ends within a page.
testcase adapter-any-offset long=debug "$ADAPTER_GUESTS"
case_adapter_any_offset() {
	local disk

	use_adapter srv mlx5
	use_adapter clt hns
	plain_session
	verify_sizes "$disk"
	expect_no_path_lost
}

# with_mainline SERVER_FLAVOUR CLIENT_FLAVOUR: our end is on hns, which cannot invalidate.
with_mainline() {
	local disk

	use_adapter srv "$([[ $1 == ours ]] && echo hns || echo mlx5)"
	use_adapter clt "$([[ $2 == ours ]] && echo hns || echo mlx5)"
	load_server "$1" sess_queue_depth=16
	load_client "$2"
	ram_disk disk0 8
	disk=$(map /dev/disk0)
	verify_page_sizes "$disk"
	if [[ $1 == ours ]]; then
		expect_silent get srv "$(session_dir srv)/last_error"
	else
		expect_no_path_lost
	fi
}

testcase adapter-hns-mainline-client "$ADAPTER_GUESTS" run='with_mainline ours mainline'
testcase adapter-hns-mainline-server on= long=latest "$ADAPTER_GUESTS" \
	run='with_mainline mainline ours'

# Large requests are taken back, though the client cannot invalidate their rkeys. Each costs
# the same connection, which must not be held against its path.
testcase adapter-hns-abort long=debug "$ADAPTER_GUESTS"
case_adapter_hns_abort() {
	local disk n

	use_adapters hns
	build_stamp
	load sess_queue_depth=64
	gated_disk
	disk=$(map "$GATED" "path=$(path 1)" nr_io_cons=1)
	put clt "$(disk_file io_timeout)" 1
	close_gate 1 0
	for n in {1..7}; do
		expect_failure '' stamp clt check "/dev/$disk" 0 16 0
	done
	bypass_gate 0
	open_gate 1
	stamp clt write "/dev/$disk" 0 16 1
	stamp srv check /dev/backing 0 16 1
	expect_no_path_lost
}

# The end of a polled connection raises an interrupt that nobody has asked for.
testcase adapter-ionic-polled "$ADAPTER_GUESTS"
case_adapter_ionic_polled() {
	local disk

	use_adapters ionic
	load
	ram_disk disk0 8
	disk=$(map /dev/disk0 nr_poll_queues=1)
	verify_page_sizes "$disk"
	unmap "$disk"
}

testcase adapter-unfit "$ADAPTER_GUESTS"
case_adapter_unfit() {
	use_adapter srv mana
	use_adapter clt mlx5
	load
	ram_disk disk0 8
	expect_errno ESOCKTNOSUPPORT map /dev/disk0
	wait_until 10 srv 'dmesg | grep "the RDMA device has no reliable connections"'

	unload_client
	use_adapter clt mana
	load_client
	expect_errno ESOCKTNOSUPPORT map /dev/disk0
	clt 'dmesg | grep "the RDMA device has no reliable connections"'
}

# The two adapters interrupt different CPUs for the same connection number.
testcase adapter-stalled-cpu "$ADAPTER_GUESTS"
case_adapter_stalled_cpu() {
	local disk

	use_adapters mlx5
	plain_session
	tune mpath_policy=round-robin
	start_load "$disk" 4 1
	adapter clt stalled_cpu 1
	sleep 4
	await_io "$disk"
	adapter clt stalled_cpu -1
	stop_load "$disk"
	expect_undisturbed
}

# The algorithm reacts only to thousands of completions a second, which takes this clock.
testcase adapter-moderation on= long=latest icount "$ADAPTER_GUESTS"
case_adapter_moderation() {
	local disk

	use_adapter srv mlx5
	plain_session
	count_calls rtrs_srv_moderation_apply
	run_fio "$disk" --rw=randread --bs=4k --size=4m --name=one --iodepth=1 \
		--name=many --stonewall --iodepth=32 >/dev/null
	expect_that "$(calls rtrs_srv_moderation_apply srv) > 0" "the changes of the server's moderation"
}

# A short soak. "make soak ADAPTER=mlx5" is the long one.
testcase adapter-random-faults long=debug "$ADAPTER_GUESTS" limit=300
case_adapter_random_faults() {
	use_adapters mlx5
	random_faults "${SEED:-$RANDOM}" 12
}
