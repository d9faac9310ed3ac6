package vmhost

import (
	"context"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// Pack puts the user's own image and workload into a race file, which no recipe could make again.
func (h Host) Pack(file *messages.RaceFile) error {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		return err
	}
	if hash := file.Campaign.Image; hash != "" {
		disk, err := h.loadImage(hash)
		if err != nil {
			return err
		}
		image := &shm.Mapping{Bytes: make([]byte, disk.Size)}
		image.Write(disk.Pages)
		file.Image = encoder.EncodeAll(image.Bytes, nil)
	}
	if hash := file.Campaign.Workload; hash != "" {
		archive, err := h.loadWorkload(hash)
		if err != nil {
			return err
		}
		file.Workload = encoder.EncodeAll(archive, nil)
	}
	return nil
}

// Unpack returns a file system with the image and the workload that a race file holds, if it holds any.
func (h Host) Unpack(ctx context.Context, fs FileSystem, file *messages.RaceFile) (FileSystem, error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(shm.MaxDisk))
	if err != nil {
		return fs, err
	}
	defer decoder.Close()
	image, imageErr := decoder.DecodeAll(file.Image, nil)
	archive, archiveErr := decoder.DecodeAll(file.Workload, nil)
	if err := errors.Join(imageErr, archiveErr); err != nil {
		return fs, fmt.Errorf("%w: the image or the workload in the race file is damaged (%w): export it again",
			ErrBadTarget, err)
	}
	if len(archive) > 0 {
		fs, err = h.withArchive(ctx, fs, archive)
		if err != nil {
			return fs, err
		}
	}
	if len(image) == 0 {
		return fs, nil
	}
	copied, err := shm.Map("image", len(image))
	if err != nil {
		return fs, err
	}
	defer copied.Close()
	copy(copied.Bytes, image)
	return h.withImage(ctx, fs, copied.File, int64(len(image)))
}
