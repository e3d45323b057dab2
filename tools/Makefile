# SPDX-License-Identifier: GPL-2.0-or-later
#
# rtrsctl, and what goes with it. O=DIR builds outside the source tree.

O ?= build
PREFIX ?= /usr/local
SBINDIR ?= $(PREFIX)/sbin
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

libraries := json-c libkeyutils libmd libudev smartcols
objects := $(patsubst rtrsctl/%.c,$(O)/%.o,$(wildcard rtrsctl/*.c))
objects += $(patsubst rtrsctl/selftest/%.c,$(O)/selftest-%.o,$(wildcard rtrsctl/selftest/*.c))
units := $(patsubst systemd/%,$(O)/%,$(wildcard systemd/*.service))
rules := $(patsubst udev/%,$(O)/%,$(wildcard udev/*.rules))
flags = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(file <../VERSION)"' -MMD -MP -Wall -Wextra \
	-Wshadow -Wmissing-prototypes -Wno-missing-field-initializers \
	$(shell $(PKG_CONFIG) --cflags $(libraries))

.PHONY: install clean

$(O)/rtrsctl: $(objects)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(libraries))

$(O)/%.o: rtrsctl/%.c ../VERSION | $(O)
	$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/selftest-%.o: rtrsctl/selftest/%.c ../VERSION | $(O)
	$(CC) $(flags) -I$(O) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/selftest-benchmark.o: $(O)/jobs.inc

$(O)/jobs.inc: ../tests/bench/jobs.fio | $(O)
	od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(O):
	@$(PKG_CONFIG) --print-errors --exists $(libraries)
	mkdir -p $@

$(O)/%.service: systemd/%.service FORCE | $(O)
	sed 's|/usr/sbin/rtrsctl|$(SBINDIR)/rtrsctl|' $< >$@

$(O)/%.rules: udev/%.rules FORCE | $(O)
	sed 's|/usr/sbin/rtrsctl|$(SBINDIR)/rtrsctl|' $< >$@

install: $(O)/rtrsctl $(units) $(rules)
	install -D -t "$(DESTDIR)$(SBINDIR)" $(O)/rtrsctl
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" $(units)
	install -D -m 644 -t "$(DESTDIR)$(UDEVDIR)" $(rules)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" man/rtrsctl.8
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man5" man/rtrs.conf.5
	install -D -m 644 rtrsctl.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/rtrsctl"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/rtrs" prometheus/alerts.yml
	install -d "$(DESTDIR)/etc/rtrs/conf.d"

clean:
	rm -f $(O)/*.[od] $(O)/jobs.inc $(units) $(rules) $(O)/rtrsctl

FORCE:

-include $(objects:.o=.d)
