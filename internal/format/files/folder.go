package files

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
)

// CreateFolder makes a folder on disk with what fill puts in a draft. The draft takes the name only once it
// is whole. A folder that has files already is refused, so nothing is ever lost.
func CreateFolder(path string, fill func(draft string) error) error {
	path = filepath.Clean(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if entries, err := os.ReadDir(path); len(entries) > 0 || err != nil && !os.IsNotExist(err) {
		return fmt.Errorf("cannot write %s: something is there already; name a new or empty folder", path)
	}
	draft := filepath.Join(filepath.Dir(path), ".lathe-"+rand.Text())
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return aboutTarget(path, draft, err)
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return err
	}
	_ = os.Remove(path) // This takes only an empty folder, and the rename fails on any other.
	return os.Rename(draft, path)
}
