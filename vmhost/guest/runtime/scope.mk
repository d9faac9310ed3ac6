# SPDX-License-Identifier: GPL-2.0
# Which objects are instrumented. Included by scripts/Makefile.lib.

# The page cache is indexed by the XArray, and the file systems' own caches by
# its older face, the radix tree. Objects are published through both.
fsrace-page-cache := $(addprefix mm/,filemap.o readahead.o fadvise.o page-writeback.o truncate.o) \
	lib/xarray.o lib/radix-tree.o
fsrace-scope := fs/% $(addsuffix %,$(FSRACE_MODULE)) mm/shmem.o $(fsrace-page-cache)
fsrace-not-under-test := fs/proc/% fs/kernfs/% fs/sysfs/% fs/ramfs/% fs/devpts/% fs/nls/% fs/unicode/%
# It fetches one number from a tree block, and would make half of a btrfs trace in working out the address.
fsrace-not-under-test += fs/btrfs/accessors.o

fsrace-object = $(obj)/$(target-stem).o
fsrace-by-default = $(filter $(fsrace-scope),$(filter-out $(fsrace-not-under-test),$(fsrace-object)))
# The build sets FSRACE_INSTRUMENT to the patterns for what the user added.
fsrace-in-scope = $(if $(fsrace-by-default)$(filter $(FSRACE_INSTRUMENT),$(fsrace-object)),y,n)

# Left as built-ins, small copies are expanded after the sanitizer pass, unseen.
fsrace-gcc-flags := -fsanitize-coverage=trace-pc $(addprefix -fno-builtin-,memcpy memmove memset memcmp)
# Unlike gcc, clang skips blocks that others imply, and keeps its flags out of the debug information.
fsrace-clang-flags := $(fsrace-gcc-flags) -fsanitize-coverage=no-prune -grecord-gcc-switches

ifeq ($(FSRACE_RUNTIME),kernel/kcsan)
fsrace-cflags := $(if $(CONFIG_CC_IS_CLANG),$(fsrace-clang-flags),$(fsrace-gcc-flags))
# For x++, clang would call one hook after the load. Each access needs its own, before it.
CFLAGS_KCSAN := $(subst -tsan-compound-read-before-write,-tsan-instrument-read-before-write,$(CFLAGS_KCSAN))
else
# Stock KCSAN delays accesses up to the next barrier. It must see those outside the scope, or it reports false races.
fsrace-usual-scope = $(KCSAN_SANITIZE_$(target-stem).o)$(KCSAN_SANITIZE)$(if $(value is-kernel-object),$(is-kernel-object),y)
KCSAN_INSTRUMENT_BARRIERS ?= $(if $(patsubst n%,,$(fsrace-usual-scope)),y)
endif
