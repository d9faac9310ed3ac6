package vmhost

import "github.com/fsrace/fsrace/vmhost/internal/vm"

// ErrKernelFailed marks a kernel that does not boot, mount its image or age it.
var ErrKernelFailed = vm.ErrKernelFailed
