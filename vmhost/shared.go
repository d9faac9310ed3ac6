package vmhost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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
	mountedPart  = "mounted"
	workloadPart = "workload"
)

var hexadecimal = regexp.MustCompile(`^[0-9a-f]+$`)

func hashOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// Spec describes the machine to other hosts, and names the file of each part by its hash.
func (m *Machine) Spec() (spec *messages.MachineSpec, files map[string]string, err error) {
	if m.fetched != nil {
		return m.fetched, nil, nil // its parts are where they came from
	}
	spec = &messages.MachineSpec{
		Parts: map[string]string{}, Qemu: m.recipe, CheckImages: len(m.fs.Fsck) > 0, Volatile: m.fs.Volatile,
	}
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

// A SharedMachine is another host's machine, as a worker knows of it.
type SharedMachine struct {
	Campaign *messages.Campaign
	Spec     *messages.MachineSpec
	Fetch    func(ctx context.Context, hash string) ([]byte, error)
	Catalog  *Catalog          // has the fsck, since no other host may choose what runs on this one
	Warn     func(line string) // told of what this host cannot do as the other does
}

// CheckWorkerTools fails if FetchMachine would.
func CheckWorkerTools() error { return require(vmTools[:1]) }

// FetchMachine returns another host's machine, and fetches the parts that the cache lacks.
func (h Host) FetchMachine(
	ctx context.Context, shared SharedMachine,
) (m *Machine, sites *messages.SiteTable, err error) {
	h.evict()
	c := shared.Campaign
	fs := FileSystem{
		Name: c.Fs, MountOptions: c.MountOptions, Fsck: shared.fsck(), Image: c.Image, Volatile: shared.Spec.Volatile,
		Size: c.Size, DiskSize: c.DiskSize, MoreDisks: c.MoreDisks, Extras: c.Extras,
		Mkfs: strings.Fields(c.Mkfs), // it is never run here, but says what the image promises
	}
	m = &Machine{RunLimit: runLimit, fetched: shared.Spec, fs: fs}
	sites, err = h.FetchSites(ctx, shared)
	if err != nil {
		return nil, nil, err
	}
	if shared.Spec.Parts[diskPart] != "" {
		m.disk, err = fetchPart[shm.Disk](ctx, h, shared, diskPart)
		if err != nil {
			return nil, nil, err
		}
	}
	m.disk.Size, m.disk.More = fs.blank().Size, fs.MoreDisks
	return m, sites, h.fetchSnapshots(ctx, shared, m)
}

// FetchSites is FetchMachine for the site table alone.
func (h Host) FetchSites(ctx context.Context, shared SharedMachine) (*messages.SiteTable, error) {
	return fetchPart[*messages.SiteTable](ctx, h, shared, sitesPart)
}

func (s SharedMachine) fsck() []string {
	if !s.Spec.CheckImages {
		return nil
	}
	if fsck := s.Catalog.fsckOf(s.Campaign); len(fsck) > 0 && (Need{Name: fsck[0]}).Met() {
		return fsck
	}
	s.Warn("this host has no fsck for " + s.Campaign.Fs + ", so the images that its trials leave go unchecked")
	return nil
}

// fetchSnapshots boots the guest anew only where it must. A confirmation repeats
// the run that predicted its race, which it can only do from the same snapshot.
func (h Host) fetchSnapshots(ctx context.Context, shared SharedMachine, m *Machine) error {
	recipe, err := qemuRecipe(ctx)
	if err != nil {
		return err
	}
	if recipe != shared.Spec.Qemu {
		m.snapshot, err = h.bootAnew(ctx, shared)
		return err
	}
	m.snapshot, err = fetchPart[*vm.Snapshot](ctx, h, shared, snapshotPart)
	if err == nil && shared.Spec.Parts[mountedPart] != "" {
		m.mounted, err = fetchPart[vm.Mounted](ctx, h, shared, mountedPart)
	}
	return err
}

func (h Host) bootAnew(ctx context.Context, shared SharedMachine) (*vm.Snapshot, error) {
	shared.Warn("this host's QEMU is not the coordinator's version, " +
		"so its runs will not repeat those of other hosts, and fewer will confirm their race")
	if !hexadecimal.MatchString(shared.Campaign.Kernel) {
		return nil, fmt.Errorf("%q is no kernel's id", shared.Campaign.Kernel)
	}
	g := &Guest{ID: shared.Campaign.Kernel, host: h}
	for _, role := range []string{kernelPart, initrdPart, sitesPart} {
		name, err := h.part(ctx, shared, role)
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
	if shared.Campaign.Workload != "" {
		archive, err := fetchPart[[]byte](ctx, h, shared, workloadPart)
		if err == nil {
			m.fs, err = h.withArchive(ctx, m.fs, archive)
		}
		if err != nil {
			return nil, err
		}
	}
	err := m.boot(ctx, g)
	return m.snapshot, err
}

func fetchPart[T any](ctx context.Context, h Host, shared SharedMachine, role string) (value T, err error) {
	name, err := h.part(ctx, shared, role)
	if err != nil {
		return value, err
	}
	return load[T](name)
}

// part returns the name of a file that has the hash which the machine's spec gives.
func (h Host) part(ctx context.Context, shared SharedMachine, role string) (string, error) {
	hash := shared.Spec.Parts[role]
	if !hexadecimal.MatchString(hash) {
		return "", fmt.Errorf("the coordinator names no %s", role)
	}
	name := filepath.Join(h.Cache, partsDir, hash)
	if data, err := os.ReadFile(name); err == nil && hashOf(data) == hash {
		markUsed(name)
		return name, nil
	}
	h.Progress("fetching: the " + role)
	data, err := shared.Fetch(ctx, hash)
	if err != nil {
		return "", err
	}
	if hashOf(data) != hash {
		return "", fmt.Errorf("the %s on the bus does not have the hash %.12s", role, hash)
	}
	return name, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), renameio.WriteFile(name, data, 0o644))
}
