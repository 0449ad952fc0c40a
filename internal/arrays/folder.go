package arrays

import (
	"io/fs"
	"iter"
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

// files reads each file in turn. One holds a sample or a batch of them, and comes as a batch. All must be like
// the first, but with ragged they may differ in the sizes that the model leaves open.
func (r Reader) files(paths []string, ragged bool) iter.Seq2[string, Named] {
	return func(yield func(string, Named) bool) {
		var first Named
		for _, path := range paths {
			batch := r.file(path)
			if first == nil {
				first = batch
			}
			diag.Require(slices.Equal(slices.Sorted(maps.Keys(batch)), slices.Sorted(maps.Keys(first))), "%s and %s do not have the same inputs", paths[0], path)
			for name, array := range batch {
				input := r.input(name)
				if array.Rank() == len(input.Shape)-1 || array.Rank() == 0 {
					array = dense.Reshape(array, append([]int{1}, array.Shape()...)...)
				}
				if batch[name] = array; !alike(first[name], array, input, ragged) {
					diag.Throw(diag.Errorf("%q is %v%v in %s, but %v%v in %s", name, first[name].DType(), first[name].Shape(), paths[0], array.DType(), array.Shape(), path).
						Fix("have images resized with --shape %s=1,HEIGHT,WIDTH,3", name))
				}
			}
			if !yield(path, batch) {
				return
			}
		}
	}
}

func alike(a, b *tensor.Tensor, input Input, ragged bool) bool {
	same := a.DType() == b.DType() && a.Rank() == b.Rank()
	for axis := 1; same && axis < a.Rank(); axis++ {
		own := axis + len(input.Shape) - a.Rank()
		same = a.Dim(axis) == b.Dim(axis) || ragged && (own < 0 || input.Shape[own] < 0)
	}
	return same
}

// folder stacks the samples of a folder on the first axis.
func (r Reader) folder(folder string) Named {
	parts := map[string][]*tensor.Tensor{}
	for _, batch := range r.files(samplesIn(folder), false) {
		for name, array := range batch {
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
