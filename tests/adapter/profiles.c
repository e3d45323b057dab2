// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What each driver does, as read from drivers/infiniband/hw/ in Linux 7.3. A limit that
 * the firmware sets is a typical one, and is marked as such.
 */
#include <linux/module.h>

#include "adapter.h"

static const struct adapter_profile adapter_profiles[] = {
	{
		.name = "mlx5",
		.driver_id = RDMA_DRIVER_MLX5,
		/*
		 * The net driver's core/eq.c places vectors by their distance from the device.
		 * main.c: mlx5_ib_stage_caps_init() sets use_cq_dim.
		 */
		.habits = ADAPTER_VECTORS_DIFFER | ADAPTER_MODERATES,
		/* main.c: mlx5_ib_query_device(). The first and the last two are typical. */
		.max_qp_wr = 8192,
		.max_send_sge = 30,
		.max_mr_pages = 65536,
		.max_rd_atom = 16,
		/* qp.c: calc_sq_size() */
		.max_inline = 376,
	}, {
		.name = "mlx4",
		.driver_id = RDMA_DRIVER_MLX4,
		/* qp.c: set_kernel_sq_size() grants no inline data, and no post tests the flag. */
		.habits = ADAPTER_CLAMPS_INLINE | ADAPTER_INLINE_IGNORED,
		/* main.c: mlx4_ib_query_device(). The first two and the last are typical. */
		.max_qp_wr = 16351,
		.max_send_sge = 32,
		.max_sge_rd = 30,
		.max_mr_pages = 511,
		.max_rd_atom = 16,
	}, {
		.name = "bnxt_re",
		.driver_id = RDMA_DRIVER_BNXT_RE,
		/*
		 * ib_verbs.c: bnxt_re_copy_wr_payload() fills a field that
		 * bnxt_qplib_put_inline() does not read. bnxt_re_req_notify_cq() does not
		 * look at the flush list; here that race is always lost.
		 */
		.habits = ADAPTER_INLINE_IS_LOST | ADAPTER_FLUSH_IS_SILENT,
		/* ib_verbs.c: bnxt_re_query_device(); qplib_sp.c: bnxt_qplib_get_dev_attr() */
		.max_qp_wr = 4351,
		.max_send_sge = 6,
		.max_mr_pages = 512,
		.max_rd_atom = 126,
		.max_inline = 96,
	}, {
		.name = "irdma",
		.driver_id = RDMA_DRIVER_IRDMA,
		/* uk.c: irdma_uk_rdma_write() */
		.habits = ADAPTER_WRITE_TAKES_SGE,
		/* verbs.c: irdma_query_device(), with the E810's values from icrdma_hw.h */
		.max_qp_wr = 4063,
		.max_send_sge = 13,
		.max_mr_pages = 262144,
		.max_rd_atom = 127,
		.max_inline = 101,
	}, {
		.name = "hns",
		.driver_id = RDMA_DRIVER_HNS,
		/*
		 * hns_roce_hw_v2.c: set_rc_opcode() and fill_ext_sge_inl_data();
		 * hns_roce_mr.c: hns_roce_map_mr_sg(); hns_roce_qp.c: get_max_inline_data()
		 */
		.habits = ADAPTER_NO_LOCAL_INV | ADAPTER_INLINE_LOSES_TAIL |
			  ADAPTER_MAP_MR_SLEEPS | ADAPTER_CLAMPS_INLINE,
		/* hns_roce_main.c: hns_roce_query_device(). The others are the firmware's. */
		.max_mr_pages = 512,
		.max_inline = 128,
	}, {
		.name = "qedr",
		.driver_id = RDMA_DRIVER_QEDR,
		/* The net driver's qed_roce.c: qed_roce_sp_modify_requester() */
		.habits = ADAPTER_FLUSH_NEEDS_RTS,
		/* verbs.c: qedr_query_device() and qedr_check_qp_attrs() */
		.max_qp_wr = 32767,
		.max_send_sge = 4,
		.max_mr_pages = 16383,
		.max_rd_atom = 32,
		.max_inline = 256,
	}, {
		.name = "hfi1",
		.driver_id = RDMA_DRIVER_HFI1,
		/* ../sw/rdmavt/qp.c: rvt_create_qp() and rvt_post_one_wr() */
		.habits = ADAPTER_CLAMPS_INLINE | ADAPTER_INLINE_IGNORED,
		/* verbs.c: hfi1_fill_device_attr(). Its 96 SGEs are more than Soft-RoCE has. */
		.max_qp_wr = 16383,
		.max_rd_atom = 16,
	}, {
		.name = "ionic",
		.driver_id = RDMA_DRIVER_IONIC,
		/* ionic_controlpath.c: ionic_notify_flush_cq() */
		.habits = ADAPTER_FLUSH_INTERRUPTS,
		.max_inline = 96,
	}, {
		.name = "mana",
		.driver_id = RDMA_DRIVER_MANA,
		/* qp.c: mana_ib_create_rc_qp() */
		.habits = ADAPTER_NO_KERNEL_RC,
	},
};

const struct adapter_profile *adapter_profile = &adapter_profiles[0];

static int adapter_set_profile(const char *name, const struct kernel_param *kp)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(adapter_profiles); i++) {
		if (sysfs_streq(name, adapter_profiles[i].name)) {
			adapter_profile = &adapter_profiles[i];
			return 0;
		}
	}
	return -EINVAL;
}

module_param_call(profile, adapter_set_profile, NULL, NULL, 0);
MODULE_PARM_DESC(profile, "The driver to behave like");
