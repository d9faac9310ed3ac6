package observed

import (
	"bytes"
	"maps"
)

// PageSize is the unit in which Contents are kept.
const PageSize = 4096

// Contents are the bytes of a sparse file. The zero value is empty.
type Contents struct {
	Size  int64
	Pages map[int64]*[PageSize]byte // by number; none is all zeros
}

// ContentsOf returns those that are some bytes.
func ContentsOf(data []byte) Contents {
	c := Contents{Size: int64(len(data))}
	c.write(0, data)
	return c
}

var zeros [PageSize]byte

func (c *Contents) write(offset int64, data []byte) {
	if c.Pages == nil {
		c.Pages = map[int64]*[PageSize]byte{}
	}
	for len(data) > 0 {
		number, piece := offset/PageSize, data[:min(int64(len(data)), PageSize-offset%PageSize)]
		if !bytes.Equal(piece, zeros[:len(piece)]) {
			if c.Pages[number] == nil {
				c.Pages[number] = new([PageSize]byte)
			}
			copy(c.Pages[number][offset%PageSize:], piece)
		}
		offset, data = offset+int64(len(piece)), data[len(piece):]
	}
}

// Page returns one by its number, which nothing may change. Past the end it has zeros.
func (c Contents) Page(number int64) *[PageSize]byte {
	if page := c.Pages[number]; page != nil {
		return page
	}
	return &zeros
}

// Equal reports whether two have the same size and the same bytes.
func (c Contents) Equal(other Contents) bool {
	isSame := func(a, b *[PageSize]byte) bool { return *a == *b }
	return c.Size == other.Size && maps.EqualFunc(c.Pages, other.Pages, isSame)
}

// Read returns the bytes from an offset up to another, or to the end if that comes first.
func (c Contents) Read(from, to int64) (data []byte) {
	for at := from; at < min(to, c.Size); at++ {
		data = append(data, c.Page(at / PageSize)[at%PageSize])
	}
	return data
}
