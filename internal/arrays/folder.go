package arrays

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/tensor"
)

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var sampleExtensions = []string{".jpg", ".jpeg", ".png", ".npy", ".npz", ".json"}

// samplesIn lists a folder's samples and its subfolders', in order. Hidden files are what systems leave behind.
func samplesIn(folder string) (paths []string) {
	err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && err == nil && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX"); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !entry.IsDir() && slices.Contains(sampleExtensions, strings.ToLower(filepath.Ext(name))):
			paths = append(paths, filepath.Join(folder, name))
		}
		return err
	})
	diag.Require(err == nil, "cannot read the folder %s: %w", folder, err)
	diag.Require(len(paths) > 0, "the folder %s has no files that end in %s", folder, strings.Join(sampleExtensions, ", "))
	return paths
}

// folder stacks the samples of a folder on the first axis. A file holds one sample or a batch of them.
func (r Reader) folder(folder string) Named {
	paths, parts := samplesIn(folder), map[string][]*tensor.Tensor{}
	for i, path := range paths {
		sample := r.file(path)
		diag.Require(i == 0 || slices.Equal(slices.Sorted(maps.Keys(sample)), slices.Sorted(maps.Keys(parts))), "%s and %s do not have the same inputs", paths[0], path)
		for name, array := range sample {
			if array.Rank() == len(r.input(name).Shape)-1 || array.Rank() == 0 {
				array = dense.Reshape(array, append([]int{1}, array.Shape()...)...)
			}
			if first := append(parts[name], array)[0]; first.DType() != array.DType() || !slices.Equal(first.Shape()[1:], array.Shape()[1:]) {
				diag.Throw(diag.Errorf("%q is %v%v in %s, but %v%v in %s", name, first.DType(), first.Shape(), paths[0], array.DType(), array.Shape(), path).
					Fix("have images resized with --shape %s=1,HEIGHT,WIDTH,3", name))
			}
			parts[name] = append(parts[name], array)
		}
	}
	stacked := Named{}
	for name, arrays := range parts {
		stacked[name] = stack(arrays)
	}
	return stacked
}

func stack(arrays []*tensor.Tensor) *tensor.Tensor {
	shape := arrays[0].Shape()
	for _, array := range arrays[1:] {
		shape[0] += array.Dim(0)
	}
	stacked, filled := dense.Zeros(arrays[0].DType(), shape...), 0
	for _, array := range arrays {
		dense.Copy(stacked, filled, array, 0, array.Len())
		filled += array.Len()
	}
	return stacked
}
