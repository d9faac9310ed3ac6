package vmhost

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var recipient = regexp.MustCompile(`(?m)^(.*@.*?) \(([^@]*)\)$`)

// Recipients returns the To and Cc lines for a report on some files, as the kernel's
// get_maintainer.pl names them. The source is as Build takes it.
func (h Host) Recipients(ctx context.Context, source string, files ...string) (lines []string, err error) {
	tree, unlock, err := h.openTree(ctx, source)
	if err != nil {
		return nil, err
	}
	defer unlock()
	// Recent committers would take git minutes to find, and are a poor guess.
	script := exec.CommandContext(ctx, "perl", "scripts/get_maintainer.pl", "--no-tree", "--no-git",
		"--no-git-fallback", "--rolestats")
	for _, file := range files {
		if filepath.IsLocal(file) {
			script.Args = append(script.Args, "-f", "./"+file)
		}
	}
	script.Dir = tree
	out, err := script.Output()
	if err != nil {
		return nil, fmt.Errorf("get_maintainer.pl fails in %s for %s: %w",
			script.Dir, strings.Join(files, " and "), err)
	}
	for _, match := range recipient.FindAllStringSubmatch(string(out), -1) {
		header := "Cc: "
		role := match[2]
		if strings.HasPrefix(role, "maintainer") || strings.HasPrefix(role, "supporter") ||
			strings.Contains(role, "list:") {
			header = "To: "
		}
		lines = append(lines, header+match[1])
	}
	slices.SortStableFunc(lines, func(a, b string) int { return int(b[0]) - int(a[0]) })
	return lines, nil
}
