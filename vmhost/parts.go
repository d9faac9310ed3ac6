package vmhost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
	"github.com/fsrace/fsrace/vmhost/internal/vm"
)

// The roles of a machine's parts. A file system that needs no disk has none.
const (
	kernelPart   = "vmlinux"
	initrdPart   = "initrd"
	sitesPart    = "sites"
	snapshotPart = "snapshot"
	diskPart     = "disk"
	workloadPart = "workload"
)

var hexadecimal = regexp.MustCompile(`^[0-9a-f]+$`)

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Spec describes the machine to other hosts, and names the file of each part by its hash.
func (m *Machine) Spec() (spec *messages.MachineSpec, files map[string]string, err error) {
	if m.borrowed != nil {
		return m.borrowed, nil, nil // its parts are where they came from
	}
	spec = &messages.MachineSpec{Parts: map[string]string{}, Qemu: m.recipe, CheckImages: len(m.fs.Fsck) > 0}
	files = map[string]string{}
	for role, name := range m.parts {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, nil, err
		}
		spec.Parts[role] = hashOf(data)
		files[spec.Parts[role]] = name
	}
	return spec, files, nil
}

// A Loan is another host's machine, as a worker knows of it.
type Loan struct {
	Campaign *messages.Campaign
	Spec     *messages.MachineSpec
	Fetch    func(ctx context.Context, hash string) ([]byte, error)
	Catalog  *Catalog          // has the fsck, since no other host may choose what runs on this one
	Warn     func(line string) // told of what this host cannot do as the other does
}

// CheckWorkerTools fails if Borrow would.
func CheckWorkerTools() error { return require(vmTools[:1]) }

// Borrow returns another host's machine, and fetches the parts that the cache lacks.
func (h Host) Borrow(ctx context.Context, loan Loan) (m *Machine, sites *messages.SiteTable, err error) {
	h.evict()
	c := loan.Campaign
	m = &Machine{RunLimit: runLimit, borrowed: loan.Spec, fs: FileSystem{Name: c.Fs, MountOptions: c.MountOptions, Fsck: loan.fsck()}}
	if sites, err = h.BorrowSites(ctx, loan); err != nil {
		return nil, nil, err
	}
	if loan.Spec.Parts[diskPart] != "" {
		if m.disk, err = borrow[shm.Disk](ctx, h, loan, diskPart); err != nil {
			return nil, nil, err
		}
	}
	m.disk.Size = max(c.Size, c.DiskSize)
	m.snapshot, err = h.borrowSnapshot(ctx, loan)
	return m, sites, err
}

// BorrowSites is Borrow for the site table alone.
func (h Host) BorrowSites(ctx context.Context, loan Loan) (*messages.SiteTable, error) {
	return borrow[*messages.SiteTable](ctx, h, loan, sitesPart)
}

func (l Loan) fsck() []string {
	if !l.Spec.CheckImages {
		return nil
	}
	if fs, err := l.Catalog.Find(l.Campaign.Fs, DefaultProfile); err == nil && len(fs.Fsck) > 0 && (Need{Name: fs.Fsck[0]}).Met() {
		return fs.Fsck
	}
	l.Warn("this host has no fsck for " + l.Campaign.Fs + ", so the images that its trials leave go unchecked")
	return nil
}

// borrowSnapshot boots the guest anew only where it must. A confirmation repeats
// the run that predicted its race, which it can only do from the same snapshot.
func (h Host) borrowSnapshot(ctx context.Context, loan Loan) (*vm.Snapshot, error) {
	recipe, err := qemuRecipe(ctx)
	if err != nil {
		return nil, err
	}
	if recipe == loan.Spec.Qemu {
		return borrow[*vm.Snapshot](ctx, h, loan, snapshotPart)
	}
	loan.Warn("this host's QEMU is not the coordinator's version, so its runs will not repeat those of other hosts, " +
		"and fewer will confirm their race")
	if !hexadecimal.MatchString(loan.Campaign.Kernel) {
		return nil, fmt.Errorf("%q is no kernel's id", loan.Campaign.Kernel)
	}
	g := &Guest{ID: loan.Campaign.Kernel, host: h}
	for _, role := range []string{kernelPart, initrdPart} {
		name, err := h.part(ctx, loan, role)
		if err != nil {
			return nil, err
		}
		data, err := os.ReadFile(name)
		if err == nil {
			err = errors.Join(require(vmTools), g.makeFolder(), renameio.WriteFile(g.file(role), data, 0o644))
		}
		if err != nil {
			return nil, err
		}
	}
	m := &Machine{parts: map[string]string{}}
	if loan.Campaign.Workload != "" {
		archive, err := borrow[[]byte](ctx, h, loan, workloadPart)
		if err == nil {
			m.fs, err = h.withArchive(ctx, m.fs, archive)
		}
		if err != nil {
			return nil, err
		}
	}
	err = m.boot(ctx, g)
	return m.snapshot, err
}

func borrow[T any](ctx context.Context, h Host, loan Loan, role string) (value T, err error) {
	name, err := h.part(ctx, loan, role)
	if err != nil {
		return value, err
	}
	return load[T](name)
}

// part returns the name of a file that has the hash which the loan gives.
func (h Host) part(ctx context.Context, loan Loan, role string) (string, error) {
	hash := loan.Spec.Parts[role]
	if !hexadecimal.MatchString(hash) {
		return "", fmt.Errorf("the coordinator names no %s", role)
	}
	name := filepath.Join(h.Cache, partsDir, hash)
	if data, err := os.ReadFile(name); err == nil && hashOf(data) == hash {
		markUsed(name)
		return name, nil
	}
	h.Progress("fetching: the " + role)
	data, err := loan.Fetch(ctx, hash)
	if err != nil {
		return "", err
	}
	if hashOf(data) != hash {
		return "", fmt.Errorf("the %s on the bus does not have the hash %.12s", role, hash)
	}
	return name, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), renameio.WriteFile(name, data, 0o644))
}
