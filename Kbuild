# SPDX-License-Identifier: GPL-2.0-or-later

include $(src)/compat/external.mk

# Headers of another folder, and those of the tracepoints, are named from here.
ccflags-y += -I$(src)

# rtrs-core-main.o is rtrs-core.c under another name.
rtrs-core-y := rtrs-core-main.o core/addr.o core/auth.o core/conn.o core/error.o
rtrs-core-y += core/heartbeat.o core/iu.o core/path.o core/port.o core/quirks.o
rtrs-core-y += core/sendq.o core/wire.o
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += core/fault.o

rtrs-client-y := rtrs-clt.o rtrs-clt-sysfs.o client/buffers.o client/cm.o
rtrs-client-y += client/con.o client/events.o client/failover.o
rtrs-client-y += client/handshake.o client/link.o client/liveness.o
rtrs-client-y += client/multipath.o client/path-set.o client/path-state.o
rtrs-client-y += client/path.o client/permits.o client/policy.o
rtrs-client-y += client/proto-ext.o client/proto-legacy.o client/queues.o
rtrs-client-y += client/quirks.o client/recv.o client/request.o
rtrs-client-y += client/session-state.o client/session.o client/settings.o
rtrs-client-y += client/slots.o client/stale.o client/trace.o client/work.o

rtrs-server-y := rtrs-srv.o rtrs-srv-sysfs.o server/admission.o server/budget.o
rtrs-server-y += server/buffers.o server/con.o server/connect.o server/events.o
rtrs-server-y += server/handshake-ext.o server/handshake-legacy.o
rtrs-server-y += server/handshake.o server/identity-sysfs.o server/identity.o
rtrs-server-y += server/link-state.o server/link.o
rtrs-server-y += server/listen.o server/liveness.o server/log.o server/module.o
rtrs-server-y += server/params.o server/path.o server/poller.o
rtrs-server-y += server/proto-ext.o server/proto-legacy.o server/request.o
rtrs-server-y += server/session-state.o server/session.o server/shrinker.o
rtrs-server-y += server/trace.o server/worker.o

# Built in, these start in the order given.
obj-$(CONFIG_INFINIBAND_RTRS) += rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT) += rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER) += rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += tests/kunit/

include $(src)/compat/Makefile
