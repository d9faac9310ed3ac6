#!/bin/bash
# Runs one test under the tree's own harness. The argument is "traced" or "untraced", and then those for ./check.
read -r mode arguments <<<"$1"
cd /xfstests || exit
umount "$TEST_DIR"
export TEST_FS_MOUNT_OPTS=$MOUNT_OPTIONS

# The trace lasts for as long as this device is open: from the end of a test's preamble to that of its last process.
if [ "$mode" = traced ]; then
	cat >>common/preamble <<-'END'
		eval "_untraced$(declare -f _begin_fstest)"
		_begin_fstest() { _untraced_begin_fstest "$@"; exec {_fsrace_trace}>/dev/fsrace-trace; }
	END
fi

# shellcheck disable=SC2086 # several words
./check $arguments && exit
find results -name '*.full' -exec tail -v -n 30 {} +
exit 1
