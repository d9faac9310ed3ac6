package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

const everyProfile = "all"

// targetFlags say what is tested.
type targetFlags struct {
	fs, kernel, image         string
	mkfsOptions, mountOptions string
	profiles                  []string
	build                     vmhost.BuildOptions
	fresh                     bool
	execution                 *execution // of a workload
}

func (f *targetFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.fs, "fs", "", "the file system to test: "+strings.Join(vmhost.FileSystemNames(), ", ")+" (default: $FSTYP)")
	flags.StringSliceVar(&f.profiles, "profile", []string{vmhost.DefaultProfile},
		"the `names` of the mkfs and mount profiles that take turns, or all; \"fsrace profiles\" lists them")
	flags.StringVar(&f.mkfsOptions, "mkfs-options", "", "more `options` for mkfs (default: $MKFS_OPTIONS)")
	flags.StringVar(&f.mountOptions, "mount-options", "", "more mount `options` (default: $MOUNT_OPTIONS)")
	flags.StringVar(&f.image, "image", "", "start each run from a copy of this image `file`, in place of a new one")
	flags.BoolVar(&f.fresh, "fresh", false, "leave a new image empty, without the files that ageing adds")
	kernelFlag(command, &f.kernel)
	buildFlags(command, &f.build)
}

// readEnvironment takes xfstests' variables where no flag says otherwise. Their
// options are for $FSTYP, so they do not carry over to another file system.
func (f *targetFlags) readEnvironment(command *cobra.Command) {
	fstyp := os.Getenv("FSTYP")
	if f.fs = cmp.Or(f.fs, fstyp); fstyp != "" && !strings.EqualFold(f.fs, fstyp) {
		return
	}
	if !command.Flags().Changed("mkfs-options") && f.image == "" {
		f.mkfsOptions = os.Getenv("MKFS_OPTIONS")
	}
	if !command.Flags().Changed("mount-options") {
		f.mountOptions = os.Getenv("MOUNT_OPTIONS")
	}
}

// isOwn reports whether the user had a say in the image or its mount, which may then fail.
func (a *app) isOwn(f *targetFlags) bool {
	return f.mkfsOptions+f.mountOptions+f.image+a.config+a.module != ""
}

func (a *app) catalog() (*vmhost.Catalog, error) {
	catalog := vmhost.Builtin()
	if a.module != "" {
		if err := catalog.ReadModule(a.module); err != nil {
			return nil, badInput{err}
		}
	}
	if a.config == "" {
		return catalog, nil
	}
	file, err := os.Open(a.config)
	if err != nil {
		return nil, badInput{fmt.Errorf("%w: give --config a file that you can read", err)}
	}
	defer file.Close()
	if err := catalog.Read(a.config, file); err != nil {
		return nil, badInput{err}
	}
	return catalog, nil
}

// targets returns one for each profile. The image for one program is aged only if that asks for it.
func (a *app) targets(ctx context.Context, f *targetFlags, program *messages.Program) (targets []actors.Target, err error) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, err
	}
	if f.fs = cmp.Or(f.fs, catalog.OfModule()); f.fs == "" {
		return nil, badInput{fmt.Errorf("no file system named: give --fs one of %s", strings.Join(catalog.Names(), ", "))}
	}
	profiles := f.profiles
	if slices.Contains(profiles, everyProfile) {
		profiles = catalog.Profiles(f.fs)
	}
	if len(profiles) == 0 {
		return nil, badInput{errors.New("--profile names none: `fsrace profiles` lists them")}
	}
	for i, profile := range profiles {
		if slices.Contains(profiles[:i], profile) {
			continue
		}
		fs, err := a.fileSystem(ctx, catalog, f, profile)
		if err != nil {
			return nil, err
		}
		var ageing *messages.Program
		if len(fs.Mkfs) > 0 && !f.fresh && (program == nil || corpus.NeedsAgeing(program, fs.Name)) {
			ageing = corpus.Ageing(fs.Name)
		} else if len(fs.Mkfs) > 0 {
			ageing = corpus.Preparation(fs.Name)
		}
		target, err := actors.NewTarget(fs, ageing)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func (a *app) fileSystem(ctx context.Context, catalog *vmhost.Catalog, f *targetFlags, profile string) (vmhost.FileSystem, error) {
	fs, err := catalog.Find(f.fs, profile)
	if err == nil && f.image != "" {
		fs, err = a.host().WithImage(ctx, fs, f.image)
	}
	if err == nil {
		fs, err = fs.With(f.mkfsOptions, f.mountOptions)
	}
	if err == nil && f.execution != nil {
		fs, err = a.host().WithWorkload(ctx, fs, f.execution.Workload)
	}
	return fs, err
}

// profileJSON is a contract: add keys, and never change one.
type profileJSON struct {
	FS           string `json:"fs"`
	Profile      string `json:"profile"`
	Mkfs         string `json:"mkfs"`
	MountOptions string `json:"mount_options"`
}

func (a *app) profilesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "profiles",
		Short: "List the file systems, and how each of their profiles is made and mounted",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			catalog, err := a.catalog()
			if err != nil {
				return err
			}
			var rows []profileJSON
			for _, name := range catalog.Names() {
				for _, profile := range catalog.Profiles(name) {
					fs, err := catalog.Find(name, profile)
					if err != nil {
						return err
					}
					rows = append(rows, profileJSON{name, profile, vmhost.Quote(fs.Mkfs...), fs.MountOptions})
				}
			}
			return printRows(rows, asJSON, "FS\tPROFILE\tMOUNT OPTIONS\tMKFS", func(r profileJSON) string {
				return strings.Join([]string{r.FS, r.Profile, cmp.Or(r.MountOptions, "-"), cmp.Or(r.Mkfs, "-")}, "\t")
			})
		},
	}
	jsonFlag(command, &asJSON)
	return command
}
