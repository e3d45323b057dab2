# SPDX-License-Identifier: GPL-2.0-or-later

RTRS_DIR ?= $(srctree)/drivers/infiniband/ulp/rtrs
subdir-ccflags-y += -I$(src) -I$(RTRS_DIR)

rnbd-client-y := client/admin.o client/check.o client/discover.o
rnbd-client-y += client/disk-state.o client/disk.o client/doubt.o
rnbd-client-y += client/follow.o client/hold.o client/hw-queue.o
rnbd-client-y += client/idle-flush.o client/io.o
rnbd-client-y += client/limits.o client/main.o client/map-options.o client/map.o
rnbd-client-y += client/page-cache.o client/paths.o client/recovery.o client/resume.o
rnbd-client-y += client/session-state.o client/session.o client/sg.o client/sysfs.o
rnbd-client-y += client/wire.o

rnbd-server-y := server/claim.o server/describe.o server/device.o server/discover.o
rnbd-server-y += server/disk-id.o server/export-options.o server/export.o
rnbd-server-y += server/flush.o server/hand-over.o server/io.o
rnbd-server-y += server/kernel-ids.o server/log.o server/main.o server/map.o
rnbd-server-y += server/open.o server/opener.o server/order.o server/probe.o server/release.o
rnbd-server-y += server/rivals.o server/service.o server/session.o server/sharing.o
rnbd-server-y += server/state-dir.o server/stats.o server/submitter.o server/sysfs.o
rnbd-server-y += server/trace.o server/wire.o
rnbd-server-$(CONFIG_BLK_CGROUP) += server/cgroup.o

obj-$(CONFIG_BLK_DEV_RNBD_CLIENT) += rnbd-client.o
obj-$(CONFIG_BLK_DEV_RNBD_SERVER) += rnbd-server.o
obj-$(CONFIG_BLK_DEV_RNBD_KUNIT_TEST) += tests/
