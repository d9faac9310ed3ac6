package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/vmhost"
)

var packageManagers = []struct {
	install string
	name    func(vmhost.Need) string
}{
	{"apt-get install", func(n vmhost.Need) string { return n.Apt }},
	{"dnf install", func(n vmhost.Need) string { return n.Dnf }},
	{"pacman -S", func(n vmhost.Need) string { return n.Pacman }},
}

func (a *app) doctorCommand() *cobra.Command {
	var kernel jobs.Kernel
	var aptOnly bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine lacks, and whether fsrace can build the kernel",
		Long: "Say what this machine lacks, and how to get it. If it lacks nothing, make the first part of the\n" +
			"build, which shows whether fsrace suits the kernel. For a new kernel that takes a minute or two.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.doctor(command.Context(), kernel, aptOnly)
		},
	}
	buildFlags(command.Flags(), &kernel)
	command.Flags().BoolVar(&aptOnly, "apt-packages", false,
		"print only the Debian packages that are missing, for a script to install")
	return command
}

func (a *app) doctor(ctx context.Context, kernel jobs.Kernel, aptOnly bool) error {
	met, missing, err := a.Needs(kernel)
	if aptOnly {
		return a.printLines(strings.Join(packages(missing, packageManagers[0].name), " "))
	}
	for _, need := range met {
		fmt.Println("ok      ", need.Name)
	}
	for _, need := range missing {
		fmt.Println("missing ", need.Name)
	}
	if err = errors.Join(err, prescribe(missing)); err != nil {
		return err
	}
	path, unseen, err := a.TryBuild(ctx, kernel)
	if err != nil {
		return err
	}
	conclusion := "Nothing is missing."
	if len(unseen) > 0 {
		conclusion = "No tool is missing, but " + jobs.DescribeUnseen(unseen)
	}
	return a.printLines("ok       "+path, "", conclusion)
}

func prescribe(missing []vmhost.Need) error {
	if len(missing) == 0 {
		return nil
	}
	fmt.Println("\nInstall what is missing with one of:")
	for _, manager := range packageManagers {
		if names := packages(missing, manager.name); len(names) > 0 {
			fmt.Println("  sudo", manager.install, strings.Join(names, " "))
		}
	}
	if slices.Contains(missing, jobs.DefaultKernel) {
		fmt.Println("Elsewhere than on Debian, get a Linux tree or tarball and name it with --kernel.")
	}
	return fmt.Errorf("this machine lacks %s", prose.Plural(len(missing), "thing"))
}

func packages(needs []vmhost.Need, name func(vmhost.Need) string) (names []string) {
	for _, need := range needs {
		if name(need) != "" && !slices.Contains(names, name(need)) {
			names = append(names, name(need))
		}
	}
	return names
}
