package textfile_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages/textfile"
)

func TestLinesAreTheSameFromAnyEditor(t *testing.T) {
	for name, text := range map[string]string{
		"LF":       "a\né",
		"CRLF":     "a\r\né",
		"CR":       "a\ré",
		"BOM":      "\ufeffa\né",
		"UTF-16LE": "\xff\xfea\x00\n\x00\xe9\x00",
		"UTF-16BE": "\xfe\xff\x00a\x00\n\x00\xe9",
	} {
		got, err := textfile.Lines("f", strings.NewReader(text))
		if err != nil || !slices.Equal(got, []string{"a", "é"}) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestAFileMayReachItsLimitAndNotPassIt(t *testing.T) {
	full := strings.Repeat("x", 1<<20)
	if _, err := textfile.Lines("f", strings.NewReader(full)); err != nil {
		t.Error(err)
	}
	_, err := textfile.Lines("f", strings.NewReader(full+"x"))
	if err == nil || !strings.HasPrefix(err.Error(), "f: larger than the limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestWordsAreMadePlainAndRemarksAreNot(t *testing.T) {
	for line, want := range map[string][2]string{
		"a\u2013b\u00a0c\u200b": {"a-b c", ""},
		"ｆｓ＃ ｆｓ \u2013 why":     {"fs", "ｆｓ \u2013 why"},
		"a\t## b # c ":          {"a ", "b # c"},
	} {
		if words, remark := textfile.CutRemark(line); [2]string{words, remark} != want {
			t.Errorf("%q gives %q and %q", line, words, remark)
		}
	}
}
