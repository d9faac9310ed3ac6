package inspect

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// cutOffIn holds the files not to show again what a truncation has cut off. Serial
// orders cannot do that, since a file system that keeps such bytes may do so in all of them.
func (in *inspection) cutOffIn(final observed.Survey) *messages.Breach {
	for _, c := range in.calls {
		node := final.At(c.Path)
		if !c.truncates() || !c.Observed.Succeeded() || node.Type() != unix.S_IFREG || !in.staysTruncated(c) {
			continue
		}
		if s, found := in.olderThan(c, node.Contents); found {
			data := node.Contents.Read(s.from, s.from+sampleSize)
			return &messages.Breach{
				Kind: messages.KindDataLoss, Aspect: messages.AspectContents, Path: c.Path, Offset: s.from, Sample: data,
				Text: fmt.Sprintf("After the calls, %s of %q %s. %s had cut those off.",
					s, c.Path, s.are(in.origin(data)), in.nameOf(c)),
			}
		}
	}
	return nil
}

// staysTruncated reports whether a truncation's path still names its file, and no call can have moved older data there.
func (in *inspection) staysTruncated(truncation call) bool {
	lookup := truncation
	if truncation.Opener != effect.Unknown {
		lookup = in.calls[truncation.Opener]
	}
	return !slices.ContainsFunc(in.calls, func(c call) bool {
		return c.Has(effect.Unbinds) && !c.Observed.Precedes(lookup.Observed) ||
			c.Has(effect.Moves) && !c.Observed.Precedes(truncation.Observed)
	})
}

// olderThan returns the first bytes past a truncation's size that are from before it. It looks once a sector.
func (in *inspection) olderThan(truncation call, contents observed.Contents) (s span, found bool) {
	for _, number := range slices.Sorted(maps.Keys(contents.Pages)) {
		page, start := contents.Pages[number][:], number*observed.PageSize
		for at := max(0, truncation.NewSize-start); at < observed.PageSize; at += sectorSize - at%sectorSize {
			offset, stamp := repeatedStamp(page[at:])
			if !in.predates(stamp, truncation) {
				continue
			}
			end := at + int64(offset)
			for bytes.HasPrefix(page[end:], stamp[:writerSize]) && end+stampSize <= observed.PageSize {
				end += stampSize
			}
			return span{start + at + int64(offset), start + end}, true
		}
	}
	return s, false
}

// predates reports whether a stamp was in its file before a truncation. That of a store
// does not count, since it may have gone past the end of a file that the truncation then grew.
func (in *inspection) predates(stamp []byte, truncation call) bool {
	number, isKnown := in.writerOf(stamp)
	if !isKnown || number == unnumbered {
		return isKnown
	}
	writer := in.calls[number]
	return !writer.Has(effect.Stores) && writer.Observed.Precedes(truncation.Observed)
}
