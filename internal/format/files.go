package format

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/files"
)

// savedModelEntries are the files and folders that TensorFlow and Keras write in a SavedModel's folder.
var savedModelEntries = []string{
	"saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "keras_metadata.pb",
	"variables", "assets", "assets.extra", "debug",
}

// FilesOf lists the files on disk that belong to the model at a path, those of its other versions too.
func FilesOf(name string) []string {
	entries, err := os.ReadDir(name)
	if err != nil { // It is one file, which may be a SavedModel's graph.
		return append(filesOfSavedModel(filepath.Dir(name)), name)
	}
	paths := filesOfSavedModel(name)
	for _, entry := range entries {
		if _, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			paths = append(paths, filesOfSavedModel(filepath.Join(name, entry.Name()))...)
		}
	}
	return paths
}

func filesOfSavedModel(folder string) (paths []string) {
	if savedModelIn(files.Disk, filepath.ToSlash(folder)) == "" {
		return nil
	}
	for _, entry := range savedModelEntries {
		// What cannot be listed cannot be read as a part of the model either.
		_ = fs.WalkDir(os.DirFS(folder), entry, func(name string, _ fs.DirEntry, _ error) error {
			paths = append(paths, filepath.Join(folder, name))
			return nil
		})
	}
	return paths
}
