# SPDX-License-Identifier: GPL-2.0-or-later

# This folder for the tracepoint headers, and the one above for rtrs.h.
ccflags-y += -I$(src) -I$(src)/..

rnbd-client-y := rnbd-clt.o rnbd-clt-call.o rnbd-clt-check.o rnbd-clt-disk.o
rnbd-client-y += rnbd-clt-hold.o rnbd-clt-io.o rnbd-clt-state.o rnbd-clt-sysfs.o

rnbd-server-y := rnbd-srv.o rnbd-srv-export.o rnbd-srv-identity.o rnbd-srv-io.o
rnbd-server-y += rnbd-srv-map.o rnbd-srv-sysfs.o

obj-$(CONFIG_BLK_DEV_RNBD_CLIENT) += rnbd-client.o
obj-$(CONFIG_BLK_DEV_RNBD_SERVER) += rnbd-server.o
