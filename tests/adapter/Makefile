# SPDX-License-Identifier: GPL-2.0-or-later
#
# The test adapter. tests/lab/adapter.sh puts the kernel's Soft-RoCE source into rxe/.

rxe-objects := $(addprefix rxe/,$(patsubst %.c,%.o,$(notdir $(wildcard $(src)/rxe/*.c))))

obj-m += test-adapter.o
test-adapter-y := device.o firmware.o infiniband.o interrupts.o profiles.o queues.o
test-adapter-y += $(rxe-objects)

ccflags-y += -I$(src)/rxe
$(foreach object,$(rxe-objects),$(eval CFLAGS_$(object) += -include $(src)/redirect.h))
CFLAGS_rxe/rxe_cq.o += -DADAPTER_KEEP_CQ_POST
