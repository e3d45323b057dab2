# SPDX-License-Identifier: GPL-2.0-or-later
#
# What Kbuild needs outside a kernel tree. There is no Kconfig to ask, so every
# module is built, and RNBD is built along with the transport.

export CONFIG_INFINIBAND_RTRS := m
export CONFIG_INFINIBAND_RTRS_CLIENT := m
export CONFIG_INFINIBAND_RTRS_SERVER := m
export CONFIG_BLK_DEV_RNBD_CLIENT := m
export CONFIG_BLK_DEV_RNBD_SERVER := m

export RTRS_DIR := $(src)
obj-m += rnbd/
