# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# Reads and writes, byte for byte. fio checks what the client reads back; the
# server's own view then shows that the data also lies in the right place.

# mapped_ram_disk [SERVER_PARAMETER...]: sets "disk".
mapped_ram_disk() {
	load "$@"
	ram_disk disk0 6
	disk=$(map /dev/disk0)
}

testcase io-sizes on=latest long=debug,6.12,6.1 run='io_sizes always_invalidate=Y'
testcase io-sizes-fixed-keys on= long=latest run='io_sizes always_invalidate=N'
testcase io-sizes-small-server run='io_sizes sess_queue_depth=3 max_chunk_size=8192'
io_sizes() {
	mapped_ram_disk "$@"
	verify_sizes "$disk"
	expect_same_data "$disk" /dev/disk0
}

testcase io-depths run='io_depths always_invalidate=Y'
testcase io-depths-fixed-keys on= long=latest run='io_depths always_invalidate=N'
io_depths() {
	mapped_ram_disk "$@"
	fio_verify "$disk" \
		--name=one --iodepth=1 --size=256k \
		--name=batches --stonewall --iodepth=64 --iodepth_batch=16 --offset=256k --size=768k \
		--name=over-queue-depth --stonewall --iodepth=1024 --bs=512 --offset=1m --size=1m \
		--name=large --stonewall --iodepth=64 --bs=48k --offset=2m --size=3m \
		--name=each-cpu --stonewall --numjobs=2 --cpus_allowed=0,1 --cpus_allowed_policy=split \
		--rw=randrw --offset=5m --offset_increment=512k --size=512k
	expect_same_data "$disk" /dev/disk0
}

# Writeback sends requests of many scattered pages.
testcase io-page-cache
case_io_page_cache() {
	mapped_ram_disk
	clt "head -c 4567890 /dev/urandom >/run/data; dd if=/run/data of=/dev/$disk bs=1M conv=fsync
		blockdev --flushbufs /dev/$disk; cmp -n 4567890 /run/data /dev/$disk"
	expect_eq "$(checksum srv /dev/disk0 count=4567552)" "$(clt 'head -c 4567552 /run/data | cksum')"
}

testcase io-4k-sectors
case_io_4k_sectors() {
	load
	ram_disk disk0 2 blocksize=4096
	disk=$(map /dev/disk0)
	expect_file clt "/sys/block/$disk/queue/logical_block_size" 4096
	expect_file clt "/sys/block/$disk/size" 4096
	fio_verify "$disk" --bsrange=4k-256k
	expect_same_data "$disk" /dev/disk0
	expect_errno EINVAL clt "dd if=/dev/zero of=/dev/$disk bs=512 count=1 oflag=direct"
}

testcase io-last-sectors-of-3-tib
case_io_last_sectors_of_3_tib() {
	local last=$(((3 << 40) - (1 << 20)))

	load
	ram_disk disk0 $((3 << 20))
	disk=$(map /dev/disk0)
	fio_verify "$disk" --offset=$last --size=1m
	expect_same_data "$disk" /dev/disk0 skip=$last
	expect_errno ENOSPC clt "dd if=/dev/zero of=/dev/$disk bs=512 count=1 oflag=direct seek=$((3 << 31))"
}

testcase io-error-from-disk
case_io_error_from_disk() {
	load
	ram_disk disk0 8 badblocks=+2048-2055
	disk=$(map /dev/disk0)
	expect_errno EIO clt "dd if=/dev/$disk of=/dev/null bs=4k skip=256 count=1 iflag=direct"
	expect_errno EIO clt "dd if=/dev/zero of=/dev/$disk bs=256k seek=4 count=1 oflag=direct"
	fio_verify "$disk" --size=1m
	expect_file clt "$(path_dir clt 1)/stats/reconnects" '0 0'
}

# How often the client asked for a completion interrupt during 512 requests.
interrupts_for_io() {
	local before

	before=$(calls rxe_req_notify_cq clt)
	fio_verify "$1" --ioengine=io_uring --iodepth=1 --size=1m "${@:2}"
	echo $(($(calls rxe_req_notify_cq clt) - before))
}

testcase io-polled on=latest long=6.12,6.1
case_io_polled() {
	local interrupts

	load
	ram_disk disk0 32
	disk=$(map /dev/disk0 "path=$(path 1)" nr_poll_queues=-1)
	expect_file clt "/sys/block/$disk/rnbd/nr_poll_queues" 2
	expect_file clt "/sys/block/$disk/queue/io_poll" 1
	expect_eq "$(clt "ls /sys/block/$disk/mq | wc -l")" 4 'the number of hardware queues'
	fio_verify "$disk" --ioengine=io_uring --hipri --bsrange=4k-256k
	expect_same_data "$disk" /dev/disk0 count=2M
	ours_on clt || return 0

	# The poll queues carry the IO, on a path that was added later too.
	put clt "$(session_dir clt)/add_path" "$(path 2)"
	put clt "$(path_dir clt 1)/remove_path" 1
	count_calls rxe_req_notify_cq
	interrupts=$(interrupts_for_io "$disk")
	expect_that "$interrupts >= 256" 'interrupts without polling'
	interrupts=$(interrupts_for_io "$disk" --hipri)
	expect_that "$interrupts < 128" 'interrupts with polling'
}
