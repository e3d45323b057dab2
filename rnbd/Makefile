# SPDX-License-Identifier: GPL-2.0-or-later

RTRS_DIR ?= $(srctree)/drivers/infiniband/ulp/rtrs
subdir-ccflags-y += -I$(src) -I$(RTRS_DIR)

objects = $(patsubst $(src)/%.c,%.o,$(filter-out %.mod.c,$(wildcard $(addprefix $(src)/,$1))))
rnbd-client-y := $(call objects,rnbd-clt*.c client/*.c)
rnbd-server-y := $(call objects,rnbd-srv*.c server/*.c)

obj-$(CONFIG_BLK_DEV_RNBD_CLIENT) += rnbd-client.o
obj-$(CONFIG_BLK_DEV_RNBD_SERVER) += rnbd-server.o
obj-$(CONFIG_BLK_DEV_RNBD_KUNIT_TEST) += tests/
