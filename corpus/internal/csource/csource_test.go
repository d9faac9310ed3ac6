package csource

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/text"
)

func parse(t *testing.T, lines string) prog.Prog {
	programs, err := text.Parse("p", strings.Split(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return programs[0]
}

func TestCallsAreNumberedAfterTheSetUp(t *testing.T) {
	p := parse(t, "1: fd = open(\"a\", O_CREAT, 0)\n2: write(fd, 5000)")
	write := functions(p, p.Flatten(), 10)[1]
	const body = "STEP(0, SYS(1, or_invalid(results[10]), (long)c->buffer, 0x1388UL));"
	if write.Number != 11 || len(write.After) != 1 || write.After[0] != 10 || strings.Join(write.Body, "") != body {
		t.Errorf("got %+v", write)
	}
}

func TestStringsAreEscaped(t *testing.T) {
	for data, want := range map[string]string{
		"a/b\x00":  "a/b",
		"\"\\\x00": `\042\134`,
		"??/\x00":  `\077\077/`,
		"\n1é\x00": `\0121\303\251`,
	} {
		if got := literal([]byte(data)); got != `(char[]){"`+want+`"}` {
			t.Errorf("%q gives %s", data, got)
		}
	}
}

func TestAHeadingStaysAComment(t *testing.T) {
	var source strings.Builder
	if err := Write(&source, Source{Heading: []string{"one */\ntwo"}, Calls: parse(t, "1: sync()")}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(source.String(), "one * / two") {
		t.Errorf("got\n%.300s", source.String())
	}
}
