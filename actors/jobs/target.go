package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/coverage"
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

// recall returns the target that a campaign ran on.
func (e *Env) recall(campaign *messages.Campaign) (Target, error) {
	catalog, err := e.Catalog()
	if err != nil {
		return Target{}, err
	}
	fs, err := catalog.Recall(campaign)
	if err != nil {
		return Target{}, err
	}
	return NewTarget(fs, campaign.Ageing)
}

func (t Target) label() string {
	if t.Profile == vmhost.DefaultProfile || t.Profile == "" {
		return t.Name
	}
	return t.Name + " (" + t.Profile + ")"
}

// Programs says which programs suit the target. With calls, they have only those and what they need.
func (t Target) Programs(calls ...string) corpus.Target {
	return corpus.Target{
		FS: t.Name, Remounts: t.Remounts, Extras: t.Extras, HasMoreDisks: len(t.MoreDisks) > 0,
		Ageing: t.ageing, Calls: calls,
	}
}

// Identify names the campaign of a kernel and the target, or that of one program on them.
func (t Target) Identify(guest *vmhost.Guest, program *messages.Program) (*messages.Campaign, error) {
	c := &messages.Campaign{
		Fs: t.Name, Kernel: guest.ID, KernelRelease: guest.Release, Program: program, Folders: t.Folders,
		Profile: t.Profile, Mkfs: vmhost.Quote(t.Mkfs...), MountOptions: t.MountOptions,
		Size: t.Size, DiskSize: t.DiskSize, Ageing: t.ageing, Image: t.Image, Workload: t.Workload, Command: t.Command,
		MoreDisks: t.MoreDisks, Extras: t.Extras,
	}
	// A work folder resumes its campaigns by this id, so its recipe never changes.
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
	if len(c.MoreDisks)+len(c.Extras) > 0 {
		parts = append(parts, fmt.Sprint(c.MoreDisks, c.Extras))
	}
	c.Id = messages.ID(parts...)
	return c, nil
}

// EveryProfile stands for all those of a file system.
const EveryProfile = "all"

// TargetOptions say what is tested.
type TargetOptions struct {
	Kernel                    Kernel
	FS                        string
	Profiles                  []string // by default, the default one
	MkfsOptions, MountOptions string
	Extras                    []string
	Image                     string // a file, in place of a new image
	Fresh                     bool   // leave a new image empty
	Workload                  *vmhost.Workload
}

// isOwn reports whether the user had a say in the image or its mount, which may then fail.
func (e *Env) isOwn(o TargetOptions) bool {
	return o.MkfsOptions+o.MountOptions+o.Image+e.Config+e.Module != "" || len(o.Extras) > 0
}

// targets returns one for each profile. The image for one program is aged only if that asks for it.
func (e *Env) targets(ctx context.Context, o TargetOptions, program *messages.Program) (targets []Target, err error) {
	catalog, err := e.Catalog()
	if err != nil {
		return nil, err
	}
	o.FS = cmp.Or(o.FS, catalog.OfModule())
	if o.FS == "" {
		return nil, BadInputf("no file system named: give --fs one of %s", strings.Join(catalog.Names(), ", "))
	}
	profiles, err := o.profiles(catalog)
	if err != nil {
		return nil, err
	}
	for _, profile := range profiles {
		fs, err := e.fileSystem(ctx, catalog, o, profile)
		if err != nil {
			return nil, err
		}
		target, err := NewTarget(fs, o.ageing(fs, program))
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func (o TargetOptions) profiles(catalog *vmhost.Catalog) (profiles []string, err error) {
	named := o.Profiles
	switch {
	case named == nil:
		named = []string{vmhost.DefaultProfile}
	case slices.Contains(named, EveryProfile):
		named = slices.DeleteFunc(catalog.Profiles(o.FS), func(profile string) bool {
			fs, _ := catalog.Find(o.FS, profile) // an unknown name is refused with the default profile
			return o.Image != "" && !fs.IsPlain()
		})
	}
	for _, profile := range named {
		if !slices.Contains(profiles, profile) {
			profiles = append(profiles, profile)
		}
	}
	if len(profiles) == 0 {
		return nil, BadInputf("--profile names none: `fsrace profiles` lists them")
	}
	return profiles, nil
}

func (o TargetOptions) ageing(fs vmhost.FileSystem, program *messages.Program) *messages.Program {
	switch {
	case len(fs.Mkfs) == 0:
		return nil
	case !o.Fresh && len(fs.MoreDisks) > 0:
		return corpus.AgeingOfSeveralDisks(fs.Name, fs.Extras...)
	case !o.Fresh && (program == nil || corpus.NeedsAgeing(program, fs.Name)):
		return corpus.Ageing(fs.Name, fs.Extras...)
	default:
		return corpus.Preparation(fs.Name, fs.Extras...)
	}
}

func (e *Env) fileSystem(
	ctx context.Context, catalog *vmhost.Catalog, o TargetOptions, profile string,
) (vmhost.FileSystem, error) {
	fs, err := catalog.Find(o.FS, profile)
	if err == nil && o.Image != "" {
		fs, err = e.host().WithImage(ctx, fs, o.Image)
	}
	if err == nil {
		fs, err = fs.With(o.MkfsOptions, o.MountOptions)
	}
	if err == nil {
		fs, err = fs.WithExtras(o.Extras)
	}
	if err == nil && o.Workload != nil {
		fs, err = e.host().WithWorkload(ctx, fs, *o.Workload)
	}
	return fs, err
}

// likeliestFS returns the file system whose folders have the highest score, or else a module's, or else ext4.
func likeliestFS(catalog *vmhost.Catalog, score func(folders []string) int) string {
	chosen, highest := cmp.Or(catalog.OfModule(), "ext4"), 0
	for _, name := range catalog.Names() {
		fs, _ := catalog.Find(name, vmhost.DefaultProfile) // which each has
		if points := score(fs.Folders); points > highest {
			chosen, highest = name, points
		}
	}
	return chosen
}

// likeliestProfiles returns those that a patch needs, given the files that it changes.
// The default one is among them unless each file has another.
func likeliestProfiles(catalog *vmhost.Catalog, name string, files []string) (profiles []string) {
	for _, file := range files {
		needed := vmhost.DefaultProfile
		for _, profile := range slices.Backward(catalog.Profiles(name)) {
			if fs, _ := catalog.Find(name, profile); (coverage.Tally{File: file}).Within(fs.Reaches...) {
				needed = profile
			}
		}
		profiles = append(profiles, needed)
	}
	return profiles
}
