# SPDX-License-Identifier: GPL-2.0-or-later

include $(src)/compat/external.mk

# For the tracepoint headers, which the kernel includes by name.
ccflags-y += -I$(src)

objects = $(patsubst $(src)/%.c,%.o,$(filter-out %.mod.c,$(wildcard $(addprefix $(src)/,$1))))

# rtrs-core-main.o is rtrs-core.c under another name.
rtrs-core-y := $(filter-out rtrs-core.o rtrs-clt% rtrs-srv% %fault.o,$(call objects,*.c core/*.c))
rtrs-core-$(CONFIG_FAULT_INJECTION_DEBUG_FS) += $(call objects,*fault.c core/fault.c)
rtrs-client-y := $(call objects,rtrs-clt*.c client/*.c)
rtrs-server-y := $(call objects,rtrs-srv*.c server/*.c)

# Built in, these start in the order given.
obj-$(CONFIG_INFINIBAND_RTRS) += rtrs-core.o
obj-$(CONFIG_INFINIBAND_RTRS_CLIENT) += rtrs-client.o
obj-$(CONFIG_INFINIBAND_RTRS_SERVER) += rtrs-server.o
obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += tests/kunit/

include $(src)/compat/Makefile
