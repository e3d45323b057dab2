# SPDX-License-Identifier: GPL-2.0-or-later
#
# The commands for people. The kernel's build system reads Kbuild instead.

KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean tools install install-modules install-tools install-in-tree
.PHONY: test test-long lint demo soak fuzz bench

modules clean:
	@test -d "$(KDIR)" || { echo "No kernel headers in $(KDIR): install them, or set KDIR" >&2; exit 1; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" $@

tools:
	$(MAKE) -C tools

install: install-modules install-tools

install-modules: modules
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" INSTALL_MOD_PATH="$(DESTDIR)" INSTALL_MOD_DIR=updates modules_install
	install -D -m 644 tools/modules/modprobe.conf "$(DESTDIR)/lib/modprobe.d/rtrs.conf"
	install -d "$(DESTDIR)/var/lib/rtrs"
	install -D -m 644 tools/modules/depmod.conf "$(DESTDIR)/lib/depmod.d/rtrs.conf"
	test -n "$(DESTDIR)" || depmod $$(modinfo -F vermagic rtrs-core.ko | cut -d' ' -f1)

install-tools:
	$(MAKE) -C tools install

install-in-tree:
	@scripts/install-in-tree "$(KSRC)"

test:
	@set -f; tests/run $(CASE)

test-long:
	@tests/run --long

lint:
	@tests/lint $(FILES)

demo:
	@tests/demo $(if $(DIR),"$(DIR)")

soak:
	@tests/soak

fuzz:
	@tests/fuzz/run $(INPUTS)

bench:
	@tests/bench/run
