package shm

// A call is five bytes long, and so is this instruction that does nothing.
var nop = []byte{0x0f, 0x1f, 0x44, 0x00, 0x00}

// SetPlainText lays out a copy of the kernel's text without the calls at some rising physical addresses. It lasts
// for all runs. The kernel maps its text in large pages, so the copy has the whole of each.
func (m Memory) SetPlainText(ram Pages, calls []uint32) {
	const largePage = 2 << 20
	if len(calls) == 0 {
		return
	}
	text, end := m.Bytes[textOffset:], calls[len(calls)-1]&^(largePage-1)+largePage
	for number, page := range ram {
		if number*pageSize < int64(end) {
			copy(text[number*pageSize:], page)
		}
	}
	for _, call := range calls {
		// While the guest changes copies, its TLB may have a page of each. A call across two would then be half of each.
		if int(call%pageSize)+len(nop) <= pageSize {
			copy(text[call:], nop)
		}
	}
	m.shared().plainTextEnd = end
}

// TextOf returns the pages between some rising physical addresses of calls. The kernel cannot write to those.
func TextOf(calls []uint32) Span {
	if len(calls) == 0 {
		return Span{}
	}
	return Span{int64(calls[0] / pageSize), int64(calls[len(calls)-1] / pageSize)}
}
