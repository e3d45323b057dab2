# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# The test adapter of tests/adapter/ takes Soft-RoCE's place in a guest, until that guest
# ends. So only cases with ADAPTER_GUESTS among their options may use it.

# These guests bounce every buffer that is mapped for DMA.
ADAPTER_GUESTS=append=swiotlb=131072,force

# A profile's driver is not known to need the read barrier, so the defect that it is for
# is mended. On-demand paging is left out if the kernel lacks it.
copy_soft_roce() {
	local mend='s/!res->replay || qp->resp.length == 0/!res->replay || !res->read.length/'

	rm -rf "$2.new"
	cp -r "$(source_dir "$1")/linux/drivers/infiniband/sw/rxe" "$2.new"
	sed -i "$mend" "$2.new/rxe_resp.c"
	grep -qx CONFIG_INFINIBAND_ON_DEMAND_PAGING=y "$(kernel_dir "$1")/build/.config" ||
		rm "$2.new/rxe_odp.c"
	rsync --recursive --checksum --include='*.[ch]' --exclude='*' "$2.new/" "$2/"
	rm -r "$2.new"
}

# copy_adapter KERNEL DIR
copy_adapter() {
	mkdir -p "$2"
	rsync --recursive --checksum "$SRC/tests/adapter/" "$2/"
	copy_soft_roce "$1" "$2/rxe"
}

build_adapter() {
	local dir

	dir=$(work_dir "$1" adapter)
	copy_adapter "$1" "$dir"
	quietly "$dir.log" kbuild "$1" "$dir" modules
	strip --strip-debug -o "$2/test-adapter.ko" "$dir/test-adapter.ko"
}

stage_adapter() {
	locked "$(work_dir "$1" adapter)" build_adapter "$1" "$2"
}

# use_adapter SIDE PROFILE [PARAMETER=VALUE...]: before any of our modules is loaded there.
use_adapter() {
	local dir=$RUN/modules/$KERNEL-adapter

	cached "$dir" stage_adapter "$KERNEL"
	on "$1" "guest replace_rdma_driver $dir/test-adapter.ko profile=$2 ${*:3}"
}

# adapter SIDE PARAMETER [VALUE]: print or change a parameter of the adapter.
adapter() {
	local file=/sys/module/test_adapter/parameters/$2

	if (($# == 2)); then
		get "$1" "$file"
	else
		put "$1" "$file" "$3"
	fi
}

# use_adapters PROFILE [PARAMETER=VALUE...]
use_adapters() {
	use_adapter srv "$@"
	use_adapter clt "$@"
}
