package files

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CreateFolder makes a folder on disk with what fill puts in a draft, by Replace. The draft takes the name only
// once it is whole. A folder that has files already is refused, so nothing is ever lost.
func CreateFolder(path string, fill func(draft string) error) error {
	path = filepath.Clean(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if entries, err := os.ReadDir(path); len(entries) > 0 || err != nil && !os.IsNotExist(err) {
		return fmt.Errorf("cannot write %s: something is there already; name a new or empty folder", path)
	}
	draft := draftBeside(path)
	if err := os.MkdirAll(draft, 0o777); err != nil {
		return aboutTarget(path, draft, err)
	}
	defer os.RemoveAll(draft)
	if err := fill(draft); err != nil {
		return err
	}
	err := filepath.WalkDir(draft, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			syncFolder(name)
		}
		return err
	})
	if err != nil {
		return err
	}
	_ = os.Remove(path) // This takes only an empty folder, and the rename fails on any other.
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	syncFolder(filepath.Dir(path))
	return nil
}
