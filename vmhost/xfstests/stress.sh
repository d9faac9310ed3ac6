#!/bin/bash
# Runs fsstress for an even seed and fsx for an odd one, each for a few seconds of an emulator's time.
seed=$1
cd "$TEST_DIR" || exit
if ((seed % 2 == 0)); then
	/xfstests/ltp/fsstress -d stress -p 4 -n 100 -s "$seed" >/dev/null
	exit
fi
# Every other fsx uses direct I/O, and so no mapping.
((seed % 4 == 1)) || direct='-Z -R -W -r 4096 -w 4096 -t 4096'
# shellcheck disable=SC2086 # several words
/xfstests/ltp/fsx -q -N 500 -S "$seed" -P /tmp $direct fsx >/tmp/fsx.out 2>&1 && exit
echo "fsrace: fsx fails"
head -n 20 /tmp/fsx.out
