# SPDX-License-Identifier: GPL-2.0
# What a stock KCSAN kernel needs to run the same programs on the same disk.

KCSAN_SANITIZE := n
ccflags-y := -Werror

obj-y := control.o disk.o host.o output.o watchdog.o
