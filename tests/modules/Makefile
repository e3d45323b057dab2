# SPDX-License-Identifier: GPL-2.0-or-later
#
# Modules that only the tests load. Each file here is one module.

ccflags-y += -I$(src)/../..

obj-m += $(patsubst %.c,%.o,$(filter-out %.mod.c,$(notdir $(wildcard $(src)/*.c))))

include $(src)/../../compat/Makefile
