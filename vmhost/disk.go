package vmhost

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/image"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

func (h Host) imageFile(hash string) string { return h.find(imageName(hash)) }

func (h Host) loadImage(hash string) (shm.Disk, error) {
	disk, err := load[shm.Disk](h.imageFile(hash))
	if err != nil {
		err = fmt.Errorf("image %.12s is not in %s: give it to `fsrace fuzz --image` again", hash, h.Cache)
	}
	return disk, err
}

// WithImage returns a file system that starts each run from a user's image. The
// file is only read, and a copy is cached so that races replay without it.
func (h Host) WithImage(ctx context.Context, fs FileSystem, name string) (FileSystem, error) {
	if len(fs.MoreDisks) > 0 {
		return fs, fmt.Errorf("%w: the profile %s has several disks, and --image is one: choose another profile",
			ErrBadTarget, fs.Profile)
	}
	file, err := os.Open(name)
	if err != nil {
		return fs, fmt.Errorf("%w: %w: give --image a file that holds a file system", ErrBadTarget, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > shm.MaxDisk {
		return fs, fmt.Errorf("%w: %s is no image: give --image a plain file, of at most %s",
			ErrBadTarget, name, humanize.IBytes(shm.MaxDisk))
	}
	return h.withImage(ctx, fs, file, info.Size())
}

func (h Host) withImage(ctx context.Context, fs FileSystem, file *os.File, size int64) (FileSystem, error) {
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return fs, err
	}
	fs.Image = fmt.Sprintf("%x", sum.Sum(nil))
	fs.Mkfs = nil
	fs.Size = shm.WholePages(size)
	fs.DiskSize = 0
	_, err := cached(ctx, h.imageFile(fs.Image), h.Progress, func() (shm.Disk, error) {
		pages, err := shm.ReadPages(file)
		return shm.Disk{Size: fs.Size, Pages: pages}, err
	})
	return fs, err
}

// loadDisk gives the machine its image as mkfs, or the user, made it.
func (m *Machine) loadDisk(ctx context.Context, g *Guest) (err error) {
	fs := m.fs
	switch {
	case fs.Image != "":
		m.parts[diskPart] = g.host.imageFile(fs.Image)
		m.disk, err = g.host.loadImage(fs.Image)
	case len(fs.Mkfs) > 0:
		m.parts[diskPart] = g.file("image-" + messages.ID(fmt.Sprint(fs.Mkfs, fs.MkfsDefaults, fs.Size, fs.blank())))
		m.disk, err = cached(ctx, m.parts[diskPart], g.host.Progress, func() (shm.Disk, error) {
			return fs.makeImage(ctx)
		})
		if errors.Is(err, image.ErrRefused) {
			err = fmt.Errorf("%w: %w\ncheck the profile and the mkfs options", ErrBadTarget, err)
		}
	}
	m.disk.Size, m.disk.More = fs.blank().Size, fs.MoreDisks
	return err
}

// makeImage gives a recipe one meaning under every version of mkfs. Only mkfs can say which of the defaults apply:
// it refuses one for a feature that it is too old to have, and one that the recipe's own options contradict.
func (fs FileSystem) makeImage(ctx context.Context) (shm.Disk, error) {
	command := fs.Mkfs
	disk, err := image.Make(ctx, command, fs.Size, fs.blank())
	for _, option := range fs.MkfsDefaults {
		if err != nil {
			break
		}
		// Where mkfs takes both, the later one counts.
		longer := slices.Insert(slices.Clone(command), 1, option...)
		made, refusal := image.Make(ctx, longer, fs.Size, fs.blank())
		if !errors.Is(refusal, image.ErrRefused) {
			command = longer
			disk = made
			err = refusal
		}
	}
	return disk, err
}
