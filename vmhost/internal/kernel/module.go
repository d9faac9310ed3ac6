package kernel

import (
	"context"
	"fmt"
	"path"
	"regexp"
)

// ModuleDir is where a module's source stands in the mirror, and so in reports.
const ModuleDir = "out-of-tree"

var buildsModule = regexp.MustCompile(`(?m)^\s*obj-m\s*[:+]?=`)

// moduleFiles returns a module's source as the mirror shows it: to be linked into the kernel. Code that
// is loaded during a run would have no sites, and QEMU's translation of it would outlive the reset.
func moduleFiles(ctx context.Context, dir string) (map[string][]byte, error) {
	shown := map[string][]byte{}
	if dir == "" {
		return shown, nil
	}
	files, err := scan(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("%w: cannot read the module in %s (%w): "+
			"give --module the folder that has its Kbuild or Makefile", ErrBadOption, dir, err)
	}
	builds := false
	for name := range files {
		text, err := readEntry(dir, name)
		if err != nil {
			return nil, err
		}
		if base := path.Base(name); base == "Kbuild" || base == "Makefile" {
			builds = builds || name == base && buildsModule.Match(text)
			text = append(text, "\nobj-y += $(obj-m)\nobj-m :=\n"...)
		}
		shown[path.Join(ModuleDir, name)] = text
	}
	if !builds {
		return nil, fmt.Errorf("%w: %s has no Kbuild or Makefile that sets obj-m: "+
			"add a line such as `obj-m := myfs.o`", ErrBadOption, dir)
	}
	return shown, nil
}
