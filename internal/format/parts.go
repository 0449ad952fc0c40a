package format

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/files"
)

// savedModelParts are the files and folders that TensorFlow and Keras write in a SavedModel's folder.
var savedModelParts = []string{
	"saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "keras_metadata.pb",
	"variables", "assets", "assets.extra", "debug",
}

// Parts lists the files on disk that belong to the model at a path, those of its other versions too.
func Parts(name string) []string {
	entries, err := os.ReadDir(name)
	if err != nil { // It is one file, which may be a SavedModel's graph.
		return append(partsIn(filepath.Dir(name)), name)
	}
	parts := partsIn(name)
	for _, entry := range entries {
		if _, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			parts = append(parts, partsIn(filepath.Join(name, entry.Name()))...)
		}
	}
	return parts
}

func partsIn(folder string) (parts []string) {
	if savedModelIn(files.Disk, filepath.ToSlash(folder)) == "" {
		return nil
	}
	for _, part := range savedModelParts {
		// What cannot be listed cannot be read as a part of the model either.
		_ = fs.WalkDir(os.DirFS(folder), part, func(name string, _ fs.DirEntry, _ error) error {
			parts = append(parts, filepath.Join(folder, name))
			return nil
		})
	}
	return parts
}
