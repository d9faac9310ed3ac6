package messages

import (
	"crypto/sha256"
	"fmt"
)

// ID derives a short name from what identifies a thing, so that every host,
// and every later build, gives the same thing the same name.
func ID(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:6])
}
