package inputs

import (
	"cmp"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var sampleExtensions = []string{".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".npy", ".npz", ".json"}

// otherImages are refused, since leaving them out would lose samples in silence.
var otherImages = []string{".gif", ".tif", ".tiff", ".heic", ".heif", ".avif", ".jxl", ".ppm", ".pgm"}

// FilesOf lists the files that a Reader reads for a path. It throws if a folder cannot be listed.
func FilesOf(path string) []string {
	if isFolder(path) {
		return listSamples(path, nil)
	}
	return []string{path}
}

// samplesIn lists a folder's samples and its subfolders', in natural order.
func samplesIn(folder string) []string {
	paths := listSamples(folder, nil)
	diag.Require(len(paths) > 0,
		"the folder %s has no files that end in %s", folder, strings.Join(sampleExtensions, ", "))
	return paths
}

// listSamples follows links, except those back to a folder that is being listed.
func listSamples(folder string, ancestors []fs.FileInfo) (paths []string) {
	info := diag.Must(os.Stat(folder))
	if slices.ContainsFunc(ancestors, func(ancestor fs.FileInfo) bool { return os.SameFile(ancestor, info) }) {
		return nil
	}
	entries, err := os.ReadDir(folder)
	diag.Require(err == nil, "cannot read the folder %s: %w", folder, err)
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return compareNaturally(a.Name(), b.Name()) })
	for _, entry := range entries {
		path, extension := filepath.Join(folder, entry.Name()), strings.ToLower(filepath.Ext(entry.Name()))
		switch {
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__MACOSX": // Systems leave these behind.
		case isFolder(path):
			paths = append(paths, listSamples(path, append(ancestors, info))...)
		case slices.Contains(sampleExtensions, extension):
			paths = append(paths, path)
		case slices.Contains(otherImages, extension):
			diag.Throw(diag.Errorf("%s is an image in a format that lathe does not read", path).
				Fix("convert it to PNG or JPEG, or move it out of the folder"))
		}
	}
	return paths
}

var digitsOrOther = regexp.MustCompile(`[0-9]+|[^0-9]`)

// compareNaturally orders names with their runs of digits taken as numbers: 1, 2, 10.
func compareNaturally(a, b string) int {
	runsOfA, runsOfB := digitsOrOther.FindAllString(a, -1), digitsOrOther.FindAllString(b, -1)
	return slices.CompareFunc(runsOfA, runsOfB, func(x, y string) int {
		if unicode.IsDigit(rune(x[0])) && unicode.IsDigit(rune(y[0])) {
			x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
			return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}
		return strings.Compare(x, y)
	})
}

// files reads each file in turn. One holds a sample or a batch of them, and comes as a batch. All must be like
// the first, but with ragged they may differ in the model's dynamic dimensions.
func (r Reader) files(paths []string, ragged bool) iter.Seq2[string, Named] {
	return func(yield func(string, Named) bool) {
		var first Named
		for _, path := range paths {
			batch := r.file(path)
			if first == nil {
				first = batch
			}
			diag.Require(slices.Equal(slices.Sorted(maps.Keys(batch)), slices.Sorted(maps.Keys(first))),
				"%s and %s do not have the same inputs", paths[0], path)
			for name, array := range batch {
				input := r.input(name)
				if array.Rank() == len(input.Shape)-1 || array.Rank() == 0 {
					array = dense.Reshape(array, append([]int{1}, array.Shape()...)...)
				}
				if batch[name] = array; !alike(first[name], array, input, ragged) {
					diag.Throw(diag.Errorf("%q is %v%v in %s, but %v%v in %s",
						name, first[name].DType(), first[name].Shape(), paths[0], array.DType(), array.Shape(), path).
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
	byInput, bytes := map[string][]*tensor.Tensor{}, map[string]int64{}
	for _, batch := range r.files(samplesIn(folder), false) {
		for name, array := range batch {
			byInput[name] = append(byInput[name], array)
			bytes[name] += limit.Held(array)
			limit.CheckMemory(r.Context, "the samples in "+folder, bytes[name])
		}
	}
	stacked := Named{}
	for name, arrays := range byInput {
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
