# SPDX-License-Identifier: GPL-2.0-or-later

ccflags-y += -I$(src)/../..

rtrs-kunit-y := main.o addr-test.o quirks-test.o sizing-test.o wire-test.o wire-request-test.o
rtrs-kunit-y += clt-state-test.o policy-test.o slots-test.o srv-state-test.o
rtrs-kunit-y += clt-session-test.o liveness-test.o
rtrs-kunit-y += api-abort-test.o api-fixture.o api-request-test.o api-session-test.o
rtrs-kunit-y += srv-session-test.o

obj-$(CONFIG_INFINIBAND_RTRS_KUNIT_TEST) += rtrs-kunit.o
