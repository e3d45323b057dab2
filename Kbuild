# SPDX-License-Identifier: GPL-2.0-or-later

include $(src)/compat/external.mk

# Headers of another folder, and those of the tracepoints, are named from here.
ccflags-y += -I$(src)

# rtrs-core-main.o is rtrs-core.c under another name.
rtrs-core-y := rtrs-core-main.o core/addr.o core/auth.o core/congestion.o
rtrs-core-y += core/conn.o core/error.o core/heartbeat.o core/iu.o core/path.o
rtrs-core-y += core/port.o core/quirks.o core/sendq.o core/wire.o
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += core/fault.o

rtrs-client-y := rtrs-clt.o rtrs-clt-sysfs.o client/abort.o client/bounce.o client/buffers.o
rtrs-client-y += client/cm.o client/con.o client/data.o client/events.o client/failover.o
rtrs-client-y += client/handshake.o client/link.o client/liveness.o
rtrs-client-y += client/mapper.o client/multipath.o client/path-set.o client/path-state.o
rtrs-client-y += client/path.o client/permits.o client/policy.o client/pool.o
rtrs-client-y += client/proto-ext.o client/proto-legacy.o client/queues.o
rtrs-client-y += client/quirks.o client/recv.o client/replace.o client/request.o client/revoke.o
rtrs-client-y += client/session-state.o client/session.o client/settings.o
rtrs-client-y += client/slots.o client/stale.o client/trace.o client/work.o

rtrs-server-y := rtrs-srv.o rtrs-srv-sysfs.o server/addresses.o server/admission.o server/budget.o
rtrs-server-y += server/buffers.o server/con-end.o server/con.o server/connect.o
rtrs-server-y += server/events.o server/handshake-ext.o
rtrs-server-y += server/handshake-legacy.o server/handshake.o
rtrs-server-y += server/identity-sysfs.o server/identity.o server/link-state.o
rtrs-server-y += server/link.o server/listen.o server/liveness.o server/loans.o
rtrs-server-y += server/log.o server/moderation.o server/module.o server/pace.o
rtrs-server-y += server/params.o server/path.o
rtrs-server-y += server/poller.o server/proto-ext.o server/proto-legacy.o
rtrs-server-y += server/request.o server/session-state.o server/session.o
rtrs-server-y += server/shrinker.o server/stall.o server/trace.o server/worker.o

# Built in, these start in the order given.
obj-$(CONFIG_INFINIBAND_RTRS) += rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT) += rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER) += rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += tests/kunit/

include $(src)/compat/Makefile
