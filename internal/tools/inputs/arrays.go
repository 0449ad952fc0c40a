// Package inputs turns the files that people have into a model's inputs: NumPy's, JSON, images, and
// folders of those.
package inputs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/base/npy"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// Named holds tensors by the names of inputs.
type Named = map[string]*tensor.Tensor

// Input describes one of a signature's inputs.
type Input struct {
	Name  string
	DType tensor.DType
	Shape tensor.Shape // Nil if even the rank is unknown.
	// The quantization of an input that has one scale.
	Scale     float32
	ZeroPoint int
	Optional  bool
}

// InputsOf describes the inputs of a signature as it was read.
func InputsOf(s saved.Signature) []Input {
	return Describe(s.Inputs, s.Func.Body().Args())
}

// WithOptional marks the inputs that have defaults, and adds those that are second names.
func WithOptional(inputs []Input, optionals saved.Optionals) []Input {
	for _, name := range slices.Sorted(maps.Keys(optionals)) {
		target := cmp.Or(optionals[name].AliasOf, name)
		i := slices.IndexFunc(inputs, func(input Input) bool { return input.Name == target })
		if target != name {
			inputs, i = append(inputs, inputs[i]), len(inputs)
		}
		inputs[i].Name, inputs[i].Optional = name, true
	}
	return inputs
}

// Reader reads files for one signature.
type Reader struct {
	// Context carries the limits on what is read. If it is nil, they are the defaults.
	Context context.Context
	Key     string
	Inputs  []Input
	// Complete, if it is set, fills in the optional inputs of what is read.
	Complete func(Named) Named
	Pixels   *Pixels // Nil if the user has not said how to scale images.
}

// The keys of an array that came with no name: alone, and in an archive.
const unnamed, firstUnnamed = "", "arr_0"

// Read returns the inputs in a file or a folder, and in files that hold one input each, by its name. A path
// may be empty. The arrays have the signature's dtypes; their shapes are left for the call to judge.
func (r Reader) Read(path string, byName map[string]string) (named Named, err error) {
	defer diag.Catch(&err)
	named = Named{}
	if path != "" {
		named = r.path(path)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		diag.Require(named[name] == nil, "the input %q is given twice", name)
		one := r
		one.Inputs = []Input{r.input(name)}
		maps.Copy(named, one.path(byName[name]))
	}
	if r.Complete != nil {
		named = r.Complete(named)
	}
	return named, nil
}

func (r Reader) names() (names []string) {
	for _, input := range r.Inputs {
		names = append(names, input.Name)
	}
	return names
}

func (r Reader) input(name string) Input {
	i := slices.Index(r.names(), name)
	diag.Require(i >= 0, "the signature %q has no input %q; it takes %q", r.Key, name, r.names())
	return r.Inputs[i]
}

// only returns the input that something with no name must be for.
func (r Reader) only(what, fix string) Input {
	required := slices.DeleteFunc(slices.Clone(r.Inputs), func(input Input) bool { return input.Optional })
	if len(required) == 1 {
		return required[0]
	}
	if len(r.Inputs) != 1 {
		diag.Throw(diag.Errorf("%s has no name, but the signature takes %q", what, r.names()).Fix("%s", fix))
	}
	return r.Inputs[0]
}

func (r Reader) path(path string) Named {
	if isFolder(path) {
		return r.folder(path)
	}
	return r.file(path)
}

func (r Reader) file(path string) Named {
	return reading(path, func() Named {
		file := r.open(path)
		defer file.Close()
		return r.decode(file, path)
	})
}

// open reads a pipe whole, since an archive is read from its end.
func (r Reader) open(path string) *files.File {
	file := diag.Must(files.OpenUpTo(files.Disk, path, limit.Of(r.Context).Memory))
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && file.Size() > limit.Of(r.Context).Memory {
		file.Close()
		limit.CheckMemory(r.Context, "the start of the stream", file.Size())
	}
	return file
}

// reading names a place in whatever read throws.
func reading[T any](place string, read func() T) (result T) {
	if err := diag.Try(diag.Location{}, func() { result = read() }); err != nil {
		diag.Throw(diag.Errorf("cannot read the inputs in %s: %w", place, err))
	}
	return result
}

func (r Reader) decode(file *files.File, path string) (named Named) {
	whole := io.NewSectionReader(file, 0, file.Size())
	head := diag.Must(io.ReadAll(io.NewSectionReader(file, 0, 64)))
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case len(head) == 0:
		diag.Throwf("the file is empty")
	case files.IsLFSPointer(head):
		diag.Throw(diag.Errorf("it is a Git LFS pointer, not the file itself").Fix("run git lfs pull"))
	case starts("PK"):
		named = r.archive(file)
	case starts(npy.Magic):
		limit.CheckMemory(r.Context, "the array", file.Size()-npy.UsualHeader)
		named = Named{unnamed: diag.Must(tensor.ReadNPY(whole))}
	case starts("\x80"):
		diag.Throw(diag.Errorf("it is a Python pickle").Fix("save the arrays with numpy.savez(path, name=array)"))
	case isImage(head):
		input := r.only("an image", "give it as --input NAME="+path)
		return Named{input.Name: r.image(diag.Must(io.ReadAll(whole)), input)}
	default:
		return r.json(files.Text(diag.Must(io.ReadAll(whole))))
	}
	return r.fit(named)
}

func (r Reader) archive(file *files.File) Named {
	named, err := tensor.ReadNPZUpTo(file, file.Size(), limit.Of(r.Context).Memory)
	if errors.Is(err, npy.ErrTooLarge) {
		err = limit.Exceeded("memory", "%w", err)
	}
	return diag.Must(named, err)
}

// fit gives arrays their inputs' names and dtypes.
func (r Reader) fit(named Named) Named {
	if named["arr_1"] != nil && named[firstUnnamed] != nil && !slices.Contains(r.names(), firstUnnamed) {
		diag.Throw(diag.Errorf("its arrays have no names, but the signature takes %q", r.names()).
			Fix("save the arrays with numpy.savez(path, name=array, ...), and stack samples with numpy.stack"))
	}
	fitted := Named{}
	for name, array := range named {
		if (name == unnamed || name == firstUnnamed) && !slices.Contains(r.names(), name) {
			name = r.only("the array", "save the arrays with numpy.savez(path, name=array, ...)").Name
		}
		diag.Require(fitted[name] == nil, "two arrays are for the input %q", name)
		if i := slices.Index(r.names(), name); i >= 0 {
			array = converted(array, r.Inputs[i])
		}
		fitted[name] = array
	}
	return fitted
}
