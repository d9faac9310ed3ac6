package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func (a *app) buildCommand() *cobra.Command {
	var kernel string
	var options vmhost.BuildOptions
	command := &cobra.Command{
		Use:   "build",
		Short: "Get the ClickHouse engine and build the guest, as other commands do when needed",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if _, err := vmhost.FindSource(kernel); err != nil {
				return err
			}
			guest, err := a.build(command.Context(), kernel, a.withFileSystem(options, vmhost.FileSystem{}))
			if err != nil {
				return err
			}
			a.progress.clear()
			_, err = fmt.Printf("Linux %s is built, as guest %s\n", guest.Release, guest.ID)
			return err
		},
	}
	kernelFlag(command, &kernel)
	buildFlags(command, &options)
	command.Flags().BoolVar(&options.Stock, "stock", false, "build the kernel with KCSAN in it, for \"fsrace bench kcsan\"")
	return command
}

// build gets the engine first, so that a failed download does not wait for a kernel.
func (a *app) build(ctx context.Context, kernel string, options vmhost.BuildOptions) (*vmhost.Guest, error) {
	if a.storageOptions(false).Embedded() {
		if err := storage.FetchEngine(ctx, a.cache, a.progress.update); err != nil {
			return nil, err
		}
	}
	return a.buildOn(ctx, a.host(), kernel, options)
}

func (a *app) buildOn(
	ctx context.Context, host vmhost.Host, kernel string, options vmhost.BuildOptions,
) (*vmhost.Guest, error) {
	guest, err := host.Build(ctx, kernel, options)
	if err == nil && len(guest.Unseen) > 0 {
		a.progress.note(describeUnseen(guest.Unseen))
	}
	return guest, err
}

func describeUnseen(unseen []string) string {
	return "in this kernel fsrace does not see, or cannot turn on: " + strings.Join(unseen, "; ") + "\n" +
		"What it reports is still true, but it reaches less, or more of its predictions fail to collide."
}
