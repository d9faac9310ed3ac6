package inspect

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// The executor's stamp() says what these mean.
const (
	stampSize  = 8
	writerSize = 3
	sectorSize = 512
	unnumbered = 26*26*26 - 1
)

var stampForm = regexp.MustCompile(`[a-z]{3}[A-Z][0-9]{4}`)

// writerOf returns the number in the first whole stamp of some bytes, if that is a call's or the image's.
func (in *inspection) writerOf(data []byte) (number int, found bool) {
	stamp := stampForm.Find(sample(data))
	if stamp == nil {
		return 0, false
	}
	number = int(stamp[0]-'a') + 26*int(stamp[1]-'a') + 26*26*int(stamp[2]-'a')
	return number, number == unnumbered || number < len(in.calls)
}

// repeatedStamp returns the first whole stamp at the start of some bytes, or none
// unless it comes twice. One by itself may be parts of two, where writes meet.
func repeatedStamp(data []byte) (offset int, stamp []byte) {
	place := stampForm.FindIndex(data[:min(len(data), sampleSize)])
	if place == nil || !bytes.HasPrefix(data[place[1]:], data[place[0]:place[1]]) {
		return 0, nil
	}
	return place[0], data[place[0]:place[1]]
}

func isOfStamp(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// foreign returns the first bytes that no call can have written.
func (in *inspection) foreign(data []byte) (s span, found bool) {
	isForeign := func(b byte) bool { return b != 0 && !isOfStamp(b) }
	at := slices.IndexFunc(data, isForeign)
	if in.OwnImage {
		at = bytes.Index(data, bytes.Repeat([]byte{observed.Poison}, sectorSize))
	}
	if at < 0 {
		return s, false
	}
	length := slices.IndexFunc(data[at:], func(b byte) bool { return !isForeign(b) })
	if length < 0 {
		length = len(data) - at
	}
	return span{int64(at), int64(at + length)}, true
}

// misplaced returns the first stamp that a read has from a write to another place.
func (in *inspection) misplaced(read call) (s span, found bool) {
	if read.Offset == effect.Unknown || in.OwnImage || in.program.Any(effect.Moves) {
		return s, false
	}
	data := read.Observed.Shown
	for at := 0; at < len(data); at += sectorSize {
		offset, stamp := repeatedStamp(data[at:])
		writer, isKnown := in.writerOf(stamp)
		if !isKnown || writer == unnumbered || in.calls[writer].Offset == effect.Unknown {
			continue
		}
		start := at + offset
		sector, _ := strconv.Atoi(string(stamp[4:]))
		from := read.Offset + int64(start) - in.calls[writer].Offset
		if from%stampSize != 0 || from/sectorSize != int64(sector) {
			return span{int64(start), int64(start + 2*stampSize)}, true
		}
	}
	return s, false
}

// provenance holds each byte that is read to be a hole's zero, or to have been written to that place.
func (in *inspection) provenance() verdict {
	if e := in.undefined(); e == destroys || e == closed {
		return verdict{exception: e}
	}
	for _, c := range in.calls {
		if !c.Has(effect.Reads) {
			continue
		}
		if s, found := in.foreign(c.Observed.Shown); found {
			return verdict{breach: in.wrongBytes(c, s, "No call wrote those.")}
		}
		if s, found := in.misplaced(c); found {
			return verdict{breach: in.wrongBytes(c, s, "That call wrote them to another place.")}
		}
	}
	return verdict{breach: in.finalProvenance()}
}

func (in *inspection) finalProvenance() *messages.Breach {
	breach := in.foreignIn(in.final(), "After the calls, ")
	if breach == nil && !in.OwnImage {
		return in.cutOffIn(in.final())
	}
	return breach
}

func (in *inspection) wrongBytes(c call, s span, because string) *messages.Breach {
	data := sample(c.Observed.Shown[s.from:s.to])
	return &messages.Breach{
		Kind: messages.KindWrongResult, Aspect: messages.AspectContents, Call: new(uint32(c.index)),
		Offset: s.from, Sample: data,
		Text: fmt.Sprintf("Of what %s returned, %s %s. %s", c.Text, s, s.are(in.origin(data)), because),
	}
}

func (in *inspection) foreignIn(survey observed.Survey, when string) *messages.Breach {
	for _, path := range slices.Sorted(maps.Keys(survey)) {
		node := survey[path]
		for _, number := range slices.Sorted(maps.Keys(node.Contents.Pages)) {
			page := node.Contents.Pages[number]
			if s, found := in.foreign(page[:]); found && node.Type() == unix.S_IFREG {
				data, start := sample(page[s.from:s.to]), number*observed.PageSize
				s = span{start + s.from, start + s.to}
				return &messages.Breach{
					Kind: messages.KindDataLoss, Aspect: messages.AspectContents, Path: path,
					Offset: s.from, Sample: data,
					Text: fmt.Sprintf("%s%s of %q %s. No call wrote those.", when, s, path, s.are(in.origin(data))),
				}
			}
		}
	}
	return nil
}

// These say that a disk or an image is bad, and ours are not.
var damageErrors = []unix.Errno{unix.EIO, unix.EUCLEAN, unix.EBADMSG}

// errors holds the plain calls and the syncs never to report damage, and the files to be readable.
func (in *inspection) errors() verdict {
	for _, c := range in.calls {
		isPlain := c.Has(effect.Exact) || c.Syncs != effect.Nothing
		if !isPlain || !slices.Contains(damageErrors, unix.Errno(-c.Observed.Result)) {
			continue
		}
		if e := cmp.Or(in.undefined(), onlyIf(in.OwnImage, ownImage), onlyIf(in.isShortOfSpace(), refused)); e != "" {
			return verdict{exception: e}
		}
		return verdict{breach: wrongResult(c, "The image was sound, and no I/O failed.")}
	}
	for _, path := range slices.Sorted(maps.Keys(in.final())) {
		if failure := -int64(in.final()[path].Error); failure != 0 && in.undefined() == "" && !in.OwnImage {
			return verdict{breach: &messages.Breach{
				Kind: messages.KindDataLoss, Aspect: messages.AspectError, Path: path, Number: -failure,
				Text: fmt.Sprintf("After the calls, reading %q fails with %s.", path, resultWord(failure)),
			}}
		}
	}
	return verdict{}
}

func onlyIf(condition bool, e exception) exception {
	if condition {
		return e
	}
	return ""
}

func wrongResult(c call, because string) *messages.Breach {
	return &messages.Breach{
		Kind: messages.KindWrongResult, Aspect: messages.AspectResult, Call: new(uint32(c.index)),
		Number: c.Observed.Result,
		Text:   fmt.Sprintf("%s returned %s. %s", c.Text, resultWord(c.Observed.Result), because),
	}
}
