// Package spec describes the system calls that programs are made of.
package spec

import "slices"

// A Syscall is one way to use a system call.
type Syscall struct {
	Name    string
	Number  uint32 // on x86-64
	Params  []Param
	Returns Object // what the descriptor that it returns refers to, if any
	Weight  int    // how often it is generated, against the others

	// CreatesIf, if set, is the flag in the second argument without which the
	// path in the first must exist already.
	CreatesIf int64
}

// An Object is what a path or a descriptor refers to. Values combine as a set.
type Object uint8

// The objects of a file system.
const (
	File Object = 1 << iota
	Dir
	Symlink
	Anything = File | Dir | Symlink
)

// A Kind is the sort of value that a parameter takes.
type Kind uint8

// Programs give an argument for each parameter but a Buffer or a Fixed one.
const (
	Descriptor Kind = iota // returned by an earlier call
	OldPath                // made by an earlier call
	NewPath                // made by this call
	Number
	Flags
	Text
	Buffer // the thread's scratch memory
	Fixed  // always Min
)

// A Param is one parameter of a system call.
type Param struct {
	Name string
	Kind Kind

	Object  Object // for a Descriptor or a path
	Removes bool   // the call takes an OldPath or a Descriptor away

	Min, Max int64   // for a Number
	Likely   []int64 // numbers at which file systems change their ways
	Octal    bool

	OneOf, AnyOf []Constant // for Flags: one of the first, with any of the second
	Texts        []string   // for a Text
}

// A Constant is a number with its name in the kernel's headers.
type Constant struct {
	Name  string
	Value int64
}

// Arguments returns the parameters for which a program gives an argument.
func (s *Syscall) Arguments() []Param {
	return slices.DeleteFunc(slices.Clone(s.Params), Param.Implicit)
}

// Implicit reports whether the parameter is filled in for the program.
func (p Param) Implicit() bool { return p.Kind == Buffer || p.Kind == Fixed }

// IsPath reports whether the parameter names something in the file system.
func (p Param) IsPath() bool { return p.Kind == OldPath || p.Kind == NewPath }

// Find returns the system call of a name, or nil.
func Find(name string) *Syscall {
	if i := slices.IndexFunc(Syscalls, func(s *Syscall) bool { return s.Name == name }); i >= 0 {
		return Syscalls[i]
	}
	return nil
}
