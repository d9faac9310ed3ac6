package image

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

const (
	// An image of a few hundred MiB is checked in well under a second.
	fsckLimit = time.Minute
	// What is kept of each end of a long output: the first has the first damage, and the last the verdict.
	keptBytes = 1500
)

// findsDamage tells, for each fsck that departs from fsck(8), whether a failure is a finding of damage.
// They exit alike whatever went wrong, so only what they print on getting through their checks says so.
var findsDamage = map[string]func(status int, output string) bool{
	"btrfs":      prints(`error\(s\) found|(?:checksum|transid) verify failed|corrupt (?:leaf|node)|bad tree block`),
	"xfs_repair": prints(`No modify flag set, skipping|Metadata (?:CRC error|corruption) detected`),
	"fsck.f2fs": func(status int, output string) bool {
		return f2fsFails(status, output) && !misplacesCluster.MatchString(output)
	},
}

var f2fsFails = prints(`\[FSCK\].*\[Fail\]|\[ASSERT\].* -->`)

// fsck.f2fs 1.15 miscounts the pages of a hole under an indirect node of a compressed file. It then drops a sound
// cluster as misaligned, with no assertion before, and objects to the counts that this leaves.
var misplacesCluster = regexp.MustCompile(`\A(?:[^[\n].*\n|\n)*\[FIX\] \(fsck_chk_dnode_blk:`)

// refusal matches how these and e2fsck answer an option or a feature that they do not know.
// Some then guess at the image, and some exit with 0.
var refusal = regexp.MustCompile(`(?im)^usage:|(?:unsupported|unknown) [\w/ -]*features?|` +
	`newer (?:version of e2fsck|xfsprogs)`)

// fsck.f2fs quotes this host's /proc/version, which names a user and a machine. Reports are sent to others.
var hostVersion = regexp.MustCompile(`(?m)^Info: (?:MKFS|FSCK) version\n(?: +.*"Linux version .*\n)+`)

func prints(pattern string) func(int, string) bool {
	damage := regexp.MustCompile(pattern)
	return func(_ int, output string) bool { return damage.MatchString(output) }
}

// asInFsck8 reads a status as a sum of flags. Those up to 4 are for errors that were found, and the
// rest for a check that failed to run. An e2fsck that finds too much to go on sets one of each.
func asInFsck8(status int, _ string) bool {
	const found, operationalError = 1 | 2 | 4, 8
	return status&found != 0 && status&^(found|operationalError) == 0
}

// Check runs a fsck command line on an image. A fsck that cannot judge the image gives a verdict, not an error.
func Check(ctx context.Context, fsck []string, disk shm.Disk) (*messages.Fsck, error) {
	limited, cancel := context.WithTimeout(ctx, fsckLimit)
	defer cancel()
	var output string
	err := withFiles(disk, func(files files) error {
		out, err := files.run(limited, fsck...)
		output = hostVersion.ReplaceAllString(string(out), "")
		return err
	})
	said := func(ending string) string {
		return strings.ToValidUTF8(fmt.Sprintf("%s: %s\n%s", fsck[0], ending, shorten(output)), "?")
	}
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil || err != nil && !failed:
		return nil, errors.Join(ctx.Err(), err)
	case !failed && !refusal.MatchString(output):
		return &messages.Fsck{}, nil
	case !failed:
		return &messages.Fsck{Inconclusive: said("exit status 0")}, nil
	case limited.Err() != nil:
		return &messages.Fsck{Inconclusive: said("stopped after " + fsckLimit.String())}, nil
	case exit.Exited() && isDamage(filepath.Base(fsck[0]), exit.ExitCode(), output):
		return &messages.Fsck{Complaint: said(exit.String())}, nil
	default:
		return &messages.Fsck{Inconclusive: said(exit.String())}, nil
	}
}

func isDamage(tool string, status int, output string) bool {
	judge, known := findsDamage[tool]
	if !known {
		judge = asInFsck8
	}
	return judge(status, output) && !refusal.MatchString(output)
}

func shorten(output string) string {
	if len(output) <= 2*keptBytes {
		return output
	}
	return output[:keptBytes] + "\n[...]\n" + output[len(output)-keptBytes:]
}
