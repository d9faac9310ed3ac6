package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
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

var (
	npm           = vmhost.Need{Name: "npm", Apt: "npm", Dnf: "nodejs-npm", Pacman: "npm"}
	defaultKernel = vmhost.Need{Name: "a kernel source", Apt: "linux-source-6.12"}
)

func (a *app) doctorCommand() *cobra.Command {
	var kernel string
	var options vmhost.BuildOptions
	var aptOnly bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine lacks, and whether fsrace can build the kernel",
		Long: "Say what this machine lacks, and how to get it. If it lacks nothing, make the first part of the\n" +
			"build, which shows whether fsrace suits the kernel. For a new kernel that takes a minute or two.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.doctor(command.Context(), kernel, a.withFileSystem(options, vmhost.FileSystem{}), aptOnly)
		},
	}
	kernelFlag(command, &kernel)
	buildFlags(command, &options)
	command.Flags().BoolVar(&aptOnly, "apt-packages", false, "print only the Debian packages that are missing, for a script to install")
	return command
}

func (a *app) doctor(ctx context.Context, kernel string, options vmhost.BuildOptions, aptOnly bool) error {
	needs := vmhost.Needs()
	if !storage.HasEngine(a.cache) {
		needs = append(needs, npm)
	}
	missing := slices.DeleteFunc(slices.Clone(needs), vmhost.Need.Met)
	source, sourceErr := vmhost.FindSource(kernel)
	if kernel == "" && sourceErr != nil {
		missing, sourceErr = append(missing, defaultKernel), nil
	}
	if aptOnly {
		fmt.Println(strings.Join(packages(missing, packageManagers[0].name), " "))
		return nil
	}
	printDiagnosis(needs, missing)
	if len(missing) > 0 || sourceErr != nil {
		return errors.Join(sourceErr, prescribe(missing))
	}
	unseen, err := a.host().TryBuild(ctx, source, options)
	if err != nil {
		return err
	}
	a.progress.clear()
	fmt.Println("ok      ", source.Path)
	if len(unseen) > 0 {
		fmt.Println("\nNo tool is missing, but", describeUnseen(unseen))
	} else {
		fmt.Println("\nNothing is missing.")
	}
	return nil
}

func printDiagnosis(needs, missing []vmhost.Need) {
	for _, need := range needs {
		if !slices.Contains(missing, need) {
			fmt.Println("ok      ", need.Name)
		}
	}
	for _, need := range missing {
		fmt.Println("missing ", need.Name)
	}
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
	if slices.Contains(missing, defaultKernel) {
		fmt.Println("Elsewhere than on Debian, get a Linux tree or tarball and name it with --kernel.")
	}
	return fmt.Errorf("this machine lacks %s", plural(len(missing), "thing"))
}

func packages(needs []vmhost.Need, name func(vmhost.Need) string) (names []string) {
	for _, need := range needs {
		if name(need) != "" && !slices.Contains(names, name(need)) {
			names = append(names, name(need))
		}
	}
	return names
}
