package vm

import "errors"

// ErrKernelFailed marks a kernel that fails before any program can run, as opposed to a fault of this machine.
var ErrKernelFailed = errors.New("the kernel failed")

// KernelFailure adds ErrKernelFailed to an error, and leaves its text alone.
func KernelFailure(err error) error { return kernelFailure{err} }

type kernelFailure struct{ error }

func (f kernelFailure) Unwrap() []error { return []error{f.error, ErrKernelFailed} }
