package storage

import "path/filepath"

// KeptDir returns the absolute path at which a work folder keeps its copies of what its campaigns need of the cache.
func KeptDir(workdir string) string {
	dir, _ := filepath.Abs(workdir) // Open reports a failure
	return filepath.Join(dir, "store", "kept")
}

// HasWritableFolder reports whether the store is in a work folder that can take such copies.
func (s *Store) HasWritableFolder() bool { return s.lease != nil && !s.ReadOnly() }
