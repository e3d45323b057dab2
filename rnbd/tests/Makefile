# SPDX-License-Identifier: GPL-2.0-or-later

rnbd-kunit-y := main.o export-test.o map-test.o resume-test.o wire-test.o
rnbd-kunit-y += client-state-test.o doubt-test.o

obj-$(CONFIG_BLK_DEV_RNBD_KUNIT_TEST) += rnbd-kunit.o
