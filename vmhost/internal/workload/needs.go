package workload

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A library names no loader of its own.
const usualLoader = "/lib64/ld-linux-x86-64.so.2"

// The C library loads this only when a thread exits or is cancelled.
const lateLibrary = "libgcc_s.so.1"

var (
	foundLibrary   = regexp.MustCompile(`(?m)=> (/.*) \(0x\w+\)$`)
	missingLibrary = regexp.MustCompile(`(\S+)(?: => not found|: cannot open shared object)`)
)

func isScript(data []byte) bool { return bytes.HasPrefix(data, []byte("#!")) }
func isELF(data []byte) bool    { return bytes.HasPrefix(data, []byte(elf.ELFMAG)) }
func isShell(name string) bool {
	return strings.HasSuffix(name, "sh") && !strings.HasSuffix(name, ".sh")
}

// addProgram adds what is to be executed, with all that it needs.
func (r *root) addProgram(ctx context.Context, name string) error {
	data, err := r.add(name)
	if err != nil {
		return err
	}
	if info, err := os.Stat(name); err == nil && info.Mode()&0o111 == 0 {
		return fmt.Errorf("%s is not executable: chmod +x it", name)
	}
	if data != nil && !isScript(data) && !isELF(data) {
		return fmt.Errorf("%s is neither a Linux program nor a script: start a script with a line such as #!/bin/sh",
			name)
	}
	return r.addNeeds(ctx, name, data)
}

func (r *root) addNeeds(ctx context.Context, name string, data []byte) error {
	if dir := inGuest(filepath.Dir(name)); (isScript(data) || isELF(data)) && !slices.Contains(r.commandDirs, dir) {
		r.commandDirs = append(r.commandDirs, dir)
	}
	switch {
	case isScript(data):
		return r.addInterpreter(ctx, name, string(data))
	case isELF(data):
		return r.addLibraries(ctx, name, data)
	default:
		return nil
	}
}

func (r *root) addInterpreter(ctx context.Context, name, script string) error {
	first, rest, _ := strings.Cut(script[len("#!"):], "\n")
	words := strings.Fields(first)
	if strings.HasSuffix(first, "\r") {
		return fmt.Errorf("%s has CRLF line ends, which Linux takes for part of its interpreter's name: "+
			"convert it with dos2unix", name)
	} else if len(words) == 0 || !filepath.IsAbs(words[0]) {
		return fmt.Errorf("the first line of %s names no interpreter: write one such as #!/bin/sh", name)
	}
	if err := r.addProgram(ctx, filepath.Clean(words[0])); err != nil {
		return fmt.Errorf("the interpreter of %s: %w", name, err)
	}
	r.mention(first)
	if slices.ContainsFunc(words, isShell) {
		r.mention(rest)
	}
	return nil
}

// addLibraries asks the program's loader, which alone knows all the places that it looks in.
// That runs none of the program.
func (r *root) addLibraries(ctx context.Context, name string, data []byte) error {
	loader, err := loaderOf(name, data)
	if loader == "" || err != nil {
		return err
	}
	if _, err := r.add(loader); err != nil {
		return fmt.Errorf("%s needs the loader %s, which this machine lacks: install its C library, "+
			"or link it with -static", name, loader)
	}
	listing, err := exec.CommandContext(ctx, loader, "--list", name).CombinedOutput()
	if missing := missingLibrary.FindSubmatch(listing); missing != nil {
		return fmt.Errorf("%s needs the library %s, which this machine lacks: install it, "+
			"or name its folder in $LD_LIBRARY_PATH", name, missing[1])
	} else if err != nil {
		return fmt.Errorf("%s cannot load %s (%w): %s", loader, name, err, bytes.TrimSpace(listing))
	}
	for _, match := range foundLibrary.FindAllSubmatch(listing, -1) {
		library := filepath.Clean(string(match[1]))
		if _, err := r.add(library); err != nil {
			return err
		}
		if filepath.Base(library) == "libc.so.6" {
			_, _ = r.add(filepath.Join(filepath.Dir(library), lateLibrary)) // a host may lack it too
		}
		if dir := inGuest(filepath.Dir(library)); !slices.Contains(r.libraryDirs, dir) {
			r.libraryDirs = append(r.libraryDirs, dir)
		}
	}
	return nil
}

// loaderOf is empty for a static program.
func loaderOf(name string, data []byte) (string, error) {
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("%s is a damaged program (%w): build it again", name, err)
	}
	if program.Machine != elf.EM_X86_64 || program.Class != elf.ELFCLASS64 {
		return "", fmt.Errorf("%s is built for %s (%d bits), and the guest is x86-64: build it for that",
			name, strings.TrimPrefix(program.Machine.String(), "EM_"), 32*int(program.Class))
	}
	for _, segment := range program.Progs {
		if segment.Type == elf.PT_INTERP {
			loader, err := io.ReadAll(segment.Open())
			return filepath.Join("/", strings.TrimRight(string(loader), "\x00")), err
		}
	}
	if needed, _ := program.ImportedLibraries(); len(needed) > 0 {
		return usualLoader, nil
	}
	return "", nil
}
