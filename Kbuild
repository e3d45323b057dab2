# SPDX-License-Identifier: GPL-2.0-or-later

# Outside a kernel tree there is no Kconfig to ask, so build every module.
ifneq ($(KBUILD_EXTMOD),)
export CONFIG_INFINIBAND_RTRS := m
export CONFIG_INFINIBAND_RTRS_CLIENT := m
export CONFIG_INFINIBAND_RTRS_SERVER := m
export CONFIG_BLK_DEV_RNBD_CLIENT := m
export CONFIG_BLK_DEV_RNBD_SERVER := m
endif

# For the tracepoint headers, which the kernel includes by name.
ccflags-y += -I$(src)

# rtrs-core-main.o is rtrs-core.c under another name.
rtrs-core-y := rtrs-core-main.o rtrs-addr.o rtrs-auth.o rtrs-hb.o rtrs-path.o
rtrs-core-y += rtrs-port.o rtrs-sq.o
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += rtrs-fault.o

rtrs-client-y := rtrs-clt.o rtrs-clt-chan.o rtrs-clt-cm.o rtrs-clt-fence.o
rtrs-client-y += rtrs-clt-ghost.o rtrs-clt-handshake.o rtrs-clt-io.o
rtrs-client-y += rtrs-clt-mem.o rtrs-clt-mpath.o rtrs-clt-path.o rtrs-clt-post.o
rtrs-client-y += rtrs-clt-recv.o rtrs-clt-sysfs.o rtrs-clt-tunables.o
rtrs-client-y += rtrs-clt-watch.o

rtrs-server-y := rtrs-srv.o rtrs-srv-chunk.o rtrs-srv-cm.o rtrs-srv-con.o
rtrs-server-y += rtrs-srv-ext.o rtrs-srv-hello.o rtrs-srv-io.o rtrs-srv-mem.o
rtrs-server-y += rtrs-srv-path.o rtrs-srv-piece.o rtrs-srv-sess.o rtrs-srv-sysfs.o

# Built in, these start in the order given.
obj-$(CONFIG_INFINIBAND_RTRS) += rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT) += rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER) += rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS) += rnbd/
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += tests/kunit/
