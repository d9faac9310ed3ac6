// Package guest holds the source of everything that runs inside the VM. It is
// embedded so that the binary can build a guest with no checkout at hand.
package guest

import "embed"

// Source holds the kernel runtime in runtime/, the init process in executor/,
// and the kernel's options in the .config files. For a kernel that keeps KCSAN, the
// files in stock/ take the place of the runtime's.
//
//go:embed runtime executor stock needed.config optional.config
var Source embed.FS
