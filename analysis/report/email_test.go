package report_test

import (
	"io"
	"net/mail"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
)

func TestAnEmailNamesNothingThatItsReaderLacks(t *testing.T) {
	sites := fixture.Build("put: WARN_ON(a);", "drop: put();")
	found := crash.Of(index.NewKernel("test", sites).Index(fixture.Warning(sites, 1, 2), nil))
	found.Program = fixture.Program(t, `1: unlink("aged/b")`)
	found.Title += "\nBcc: someone@example.org"
	var text strings.Builder
	if err := reportOn(found).WriteEmail(&text, []string{"To: list@example.org"}, "int main(void) {}\n"); err != nil {
		t.Fatal(err)
	}
	message, err := mail.ReadMessage(strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	h := message.Header
	if !strings.HasPrefix(h.Get("Subject"), "[BUG] test: WARNING") || h.Get("To") != "list@example.org" || h.Get("Bcc") != "" {
		t.Errorf("the header is %v", h)
	}
	body, _ := io.ReadAll(message.Body)
	fixture.Contains(t, string(body), "WARN_ON(a);", `unlink("aged/b")`, "are there before", "drop fs/demo.c:2", "int main")
	for _, lacked := range []string{found.Id, "fsrace replay", "fsrace export", "KCSAN", "campaign"} {
		if strings.Contains(string(body), lacked) {
			t.Errorf("it has %q:\n%s", lacked, body)
		}
	}
}
