package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

func TestAModelReachesOnlyItsOwnFiles(t *testing.T) {
	root := t.TempDir()
	place := func(name string) string {
		diag.Must(0, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o777))
		return filepath.Join(root, name)
	}
	for _, name := range []string{"blobs/graph", "blobs/words", "blobs2/diary", "model/assets/plain", "model/notes"} {
		diag.Must(0, os.WriteFile(place(name), []byte(name), 0o666))
	}
	for link, target := range map[string]string{
		"model/saved_model.pb":  "../blobs/graph",
		"model/assets/cached":   "../../blobs/words",
		"model/assets/inner":    "plain",
		"model/assets/outer":    "../../blobs2/diary",
		"model/assets/absolute": place("blobs2/diary"),
		"model/assets/chained":  "outer",
		"model/assets/folder":   "../../blobs2",
		"model/assets/back":     "folder/../blobs2/diary",
	} {
		if err := os.Symlink(target, place(link)); err != nil {
			t.Skip("this system has no symbolic links")
		}
	}
	for folder, fsys := range map[string]fs.FS{
		filepath.ToSlash(place("model")): Disk, "model": os.DirFS(root), ".": os.DirFS(place("model")),
	} {
		assets := Assets(diag.Must(Confine(fsys, path.Join(folder, "saved_model.pb"))), folder)
		for _, name := range []string{"assets/plain", "assets/cached", "assets/inner"} {
			if _, err := fs.ReadFile(assets, name); err != nil {
				t.Errorf("in %s: %v", folder, err)
			}
		}
		for _, name := range []string{
			"assets/outer", "assets/absolute", "assets/chained", "assets/folder/diary", "assets/back",
			"notes", "assets/../notes", "../blobs2/diary", place("blobs2/diary"),
		} {
			if data, err := fs.ReadFile(assets, name); !errors.Is(err, ErrOutside) {
				t.Errorf("in %s, %s gives %q, %v", folder, name, data, err)
			}
		}
	}
}
