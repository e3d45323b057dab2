# SPDX-License-Identifier: GPL-2.0-or-later
#
# Lets the drivers, which are written for the newest kernel, compile on an older
# one. A kbuild file includes this at its end, for its folder and those below.
#
# Vendors' kernels mix the interfaces of many releases, so version numbers tell
# little. Instead each file in probes/ uses one interface, and compat-features.h
# defines HAVE_<its name> if it compiles. compat.h then comes before every source.

compat-dir := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
compat-features := $(obj)/compat-features.h
compat-results := $(patsubst $(compat-dir)/probes/%.c,$(obj)/compat-%.probe,\
		    $(sort $(wildcard $(compat-dir)/probes/*.c)))

# The probes get the kernel's own flags, without those that are added below. Only
# the warnings that reveal a missing or changed interface may fail them.
compat-probe-flags := $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	$(filter-out -Werror,$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) \
	-include $(srctree)/include/linux/compiler_types.h \
	-DKBUILD_MODNAME='"probe"' -DKBUILD_MODFILE='"probe"' \
	-Werror=implicit-function-declaration -Werror=incompatible-pointer-types -Werror=int-conversion

quiet_cmd_compat_probe = PROBE   $*
      cmd_compat_probe = \
	if $(CC) $(compat-probe-flags) -fsyntax-only $< 2>$@.log; then \
		echo '$(pound)define HAVE_'$$(echo $* | tr a-z A-Z); \
	fi >$@

$(obj)/compat-%.probe: $(compat-dir)/probes/%.c $(objtree)/include/generated/utsrelease.h FORCE
	$(call if_changed,compat_probe)

filechk_compat_features = cat $(compat-results)

$(compat-features): $(compat-results) FORCE
	$(call filechk,compat_features)

targets += $(notdir $(compat-results))
clean-files += compat-features.h compat-*.probe.log

# Cleaning has the folders as targets too, and must not start the probes.
ifeq ($(filter %/Makefile.clean,$(MAKEFILE_LIST)),)
compat-parts := $(foreach object,$(obj-y) $(obj-m),$(or $($(object:.o=-y)),$(object)))
$(addprefix $(obj)/,$(compat-parts:/=)): $(compat-features)
endif

# Headers in include/ stand before the kernel's.
export NOSTDINC_FLAGS += -I$(compat-dir)/include
subdir-ccflags-y += -include $(compat-features) -include $(compat-dir)/compat.h
