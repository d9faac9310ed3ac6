package actors

import (
	"fmt"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// A Target is a file system with the program that ages its image, if one does.
type Target struct {
	vmhost.FileSystem
	ageing *messages.Program
}

// NewTarget returns a file system that is aged by a program, which may be nil.
func NewTarget(fs vmhost.FileSystem, ageing *messages.Program) (t Target, err error) {
	fs.Ageing, err = corpus.Flatten(ageing)
	return Target{fs, ageing}, err
}

// Recall returns the target that a campaign ran on.
func Recall(catalog *vmhost.Catalog, campaign *messages.Campaign) (Target, error) {
	fs, err := catalog.Recall(campaign)
	if err != nil {
		return Target{}, err
	}
	return NewTarget(fs, campaign.Ageing)
}

// Programs says which programs suit the target. With calls, they have only those and what they need.
func (t Target) Programs(calls ...string) corpus.Target {
	return corpus.Target{FS: t.Name, Remounts: t.Remounts, Ageing: t.ageing, Calls: calls}
}

// Identify names the campaign of a kernel and a file system that is not aged. With
// a program, it is the campaign that explores that program alone.
func Identify(guest *vmhost.Guest, fs vmhost.FileSystem, program *messages.Program) (*messages.Campaign, error) {
	return Target{FileSystem: fs}.Identify(guest, program)
}

// Identify names the campaign of a kernel and the target, or that of one program on them.
func (t Target) Identify(guest *vmhost.Guest, program *messages.Program) (*messages.Campaign, error) {
	c := &messages.Campaign{
		Fs: t.Name, Kernel: guest.ID, KernelRelease: guest.Release, Mkfs: vmhost.Quote(t.Mkfs...), MountOptions: t.MountOptions, Program: program,
		Profile: t.Profile, Size: t.Size, DiskSize: t.DiskSize, Ageing: t.ageing, Image: t.Image, Folders: t.Folders,
		Workload: t.Workload, Command: t.Command,
	}
	parts := []string{c.Fs, c.Kernel, c.Mkfs, c.MountOptions, fmt.Sprint(c.Size, c.DiskSize), c.Image}
	for _, p := range []*messages.Program{t.ageing, program} {
		text, err := corpus.Format(p)
		if err != nil {
			return nil, err
		}
		parts = append(parts, messages.ID(text...))
	}
	if c.Workload != "" {
		parts = append(parts, c.Workload)
	}
	c.Id = messages.ID(parts...)
	return c, nil
}
