package kernel

import (
	"slices"
	"strings"
)

// A flavour is how a stock kernel's configuration differs from the guest's.
type flavour struct {
	suffix           string   // of its build folders
	without          []string // how the lines of needed.config begin that it leaves out
	needed, optional []string
}

var flavours = map[Stock]flavour{
	StockKCSAN: {
		suffix:  "-stock",
		without: []string{"CONFIG_DEBUG_LOCK_ALLOC="}, // KCSAN has no use for lockdep's annotations
		// The first four are on in a usual strict build, and allnoconfig would turn them off.
		// Each race need be printed only once.
		needed: []string{
			"CONFIG_KCSAN_EARLY_ENABLE=y", "CONFIG_KCSAN_DELAY_RANDOMIZE=y", "CONFIG_KCSAN_SKIP_WATCH_RANDOMIZE=y",
			"CONFIG_KCSAN_INTERRUPT_WATCHER=y",
			"CONFIG_KCSAN_REPORT_ONCE_IN_MS=600000",
		},
	},
	StockKASAN: {
		suffix:  "-kasan",
		without: []string{"CONFIG_KCSAN", "CONFIG_DEBUG_INFO"}, // its reports name their functions themselves
		needed: []string{
			"CONFIG_KASAN=y", "CONFIG_KASAN_GENERIC=y", "CONFIG_KASAN_INLINE=y", "CONFIG_KASAN_VMALLOC=y",
			"CONFIG_PROVE_LOCKING=y", "CONFIG_DETECT_HUNG_TASK=y",
		},
		// Lockdep switches itself off when a table is full, so these are larger than usual.
		optional: []string{
			"CONFIG_LOCKDEP_BITS=17", "CONFIG_LOCKDEP_CHAINS_BITS=18", "CONFIG_LOCKDEP_STACK_TRACE_BITS=20",
			"CONFIG_SLUB_RCU_DEBUG=y",
		},
	},
}

func (f flavour) drops(line string) bool {
	return slices.ContainsFunc(f.without, func(start string) bool { return strings.HasPrefix(line, start) })
}
