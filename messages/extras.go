package messages

import (
	"fmt"
	"slices"
)

// An extra is something that a target has besides its mkfs and its mount options.
const (
	ExtraCasefold = "casefold"
	ExtraEncrypt  = "encrypt"
	ExtraFaults   = "faults"
	ExtraOverlay  = "overlay"
	ExtraRepair   = "repair"
	ExtraSwap     = "swap"
	ExtraVerity   = "verity"
)

// Extras lists them all.
func Extras() []string {
	return []string{ExtraCasefold, ExtraEncrypt, ExtraFaults, ExtraOverlay, ExtraRepair, ExtraSwap, ExtraVerity}
}

// The others only add calls, which a program shows.
var extraSetUps = map[string]string{
	ExtraCasefold: "The calls are made in a folder that ignores case (chattr +F).",
	ExtraEncrypt:  "The calls are made in a folder with a v2 encryption policy, whose key is 64 zero bytes.",
	ExtraFaults: "fail_alloc writes to /proc/thread-self/fail-nth, with failslab's ignore-gfp-wait off. " +
		"fail_io has the disk fail one later request, which only the fuzzer's own disk can do.",
	ExtraOverlay: "The calls are made in an overlay with index=on,redirect_dir=on,metacopy=on. " +
		"Its layers are on that file system, and the aged files are in the lower one.",
	ExtraSwap: "/dev/fsrace1 is swap space.",
}

// MoreDisk returns the guest's name for a further disk, from 0.
func MoreDisk(i int) string { return fmt.Sprint("/dev/fsrace", i+1) }

// SetUp says in sentences what the campaign's target has besides its image and its mount.
func (c *Campaign) SetUp() (sentences []string) {
	for i, size := range c.GetMoreDisks() {
		sentences = append(sentences, fmt.Sprintf("%s is a further disk of %d MiB.", MoreDisk(i), size>>20))
	}
	for _, extra := range c.GetExtras() {
		sentences = append(sentences, extraSetUps[extra])
	}
	return slices.DeleteFunc(sentences, func(sentence string) bool { return sentence == "" })
}
