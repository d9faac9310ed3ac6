package debuginfo

import (
	"strings"
	"testing"
)

var header = strings.Split(`/**
 * struct demo - an example
 * @documented: in kernel-doc,
 *	over two lines
 * @other: not this
 */
struct demo {
	int	beside;		/* beside it */
	int bare;
	/*
	 * above it
	 */
	int above;
	int long_one; /* starts here
		       * and ends here */
	int documented;
};`, "\n")

func TestComments(t *testing.T) {
	for line, want := range map[int][2]string{
		8: {"int beside;", "beside it"}, 9: {"int bare;", ""}, 13: {"int above;", "above it"},
		14: {"int long_one;", "starts here and ends here"}, 16: {"int documented;", ""}, 99: {},
	} {
		if code, comment := declared(header, line); [2]string{code, comment} != want {
			t.Errorf("line %d: got %q and %q, want %q", line, code, comment, want)
		}
	}
	if got := kernelDoc(header, 7, "documented"); got != "in kernel-doc, over two lines" {
		t.Errorf("got %q", got)
	}
}
