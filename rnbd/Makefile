# SPDX-License-Identifier: GPL-2.0-or-later

RTRS_DIR ?= $(srctree)/drivers/infiniband/ulp/rtrs
subdir-ccflags-y += -I$(src) -I$(RTRS_DIR)

rnbd-client-y := client/admin.o client/backlog.o client/check.o
rnbd-client-y += client/disk-state.o client/disk.o client/doubt.o
rnbd-client-y += client/hold.o client/idle-flush.o client/io.o client/main.o
rnbd-client-y += client/map-options.o client/map.o client/recovery.o
rnbd-client-y += client/resume.o client/session-state.o client/session.o
rnbd-client-y += client/sysfs.o client/wire.o

rnbd-server-y := server/boot-id.o server/device.o server/disk-id.o
rnbd-server-y += server/export-options.o server/export.o server/io.o
rnbd-server-y += server/log.o server/main.o server/map.o server/open.o
rnbd-server-y += server/service.o server/session.o server/sharing.o
rnbd-server-y += server/sysfs.o server/trace.o server/wire.o

obj-$(CONFIG_BLK_DEV_RNBD_CLIENT) += rnbd-client.o
obj-$(CONFIG_BLK_DEV_RNBD_SERVER) += rnbd-server.o
obj-$(CONFIG_BLK_DEV_RNBD_KUNIT_TEST) += tests/
