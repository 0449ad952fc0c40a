// Package checkpoint lists, reads and writes the tensors in a TensorFlow checkpoint.
//
// A checkpoint is named by the prefix that its files share: "run/ckpt-7" for run/ckpt-7.index and
// run/ckpt-7.data-00000-of-00001. A SavedModel's is "variables/variables" within its folder.
package checkpoint

import (
	"io/fs"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/bundle"
	"github.com/tensorlathe/lathe/tensor"
)

// Reader is an open checkpoint. It is safe for concurrent use.
type Reader struct{ bundle *bundle.Reader }

// Entry describes one saved tensor.
type Entry struct {
	Name  string
	DType tensor.DType // Zero for what no tensor can hold, such as a dataset's iterator.
	Shape tensor.Shape
}

// Open opens the checkpoint with this prefix. The name of one of its files does too.
func Open(prefix string) (*Reader, error) { return OpenFS(files.Disk, prefix) }

// OpenFS is [Open] for a checkpoint in a file system.
func OpenFS(fsys fs.FS, prefix string) (_ *Reader, err error) {
	defer diag.Damaged.Catch(&err)
	prefix, found := bundle.Prefix(fsys, prefix)
	if info, err := fs.Stat(fsys, prefix); !found && err == nil && info.IsDir() {
		return nil, diag.Errorf("%s is a folder, not a checkpoint's prefix: %w", prefix, fs.ErrNotExist).
			Fix("name a checkpoint's .index file in it; a SavedModel's is variables/variables.index")
	}
	return &Reader{diag.Must(bundle.Open(fsys, prefix))}, nil
}

// Entries lists the tensors, ordered by name. A variable that was saved in slices is one entry.
func (r *Reader) Entries() []Entry {
	entries := make([]Entry, len(r.bundle.Names()))
	for i, name := range r.bundle.Names() {
		entry := r.bundle.Entry(name)
		entries[i] = Entry{name, entry.Dtype.DType(), entry.Shape.Sizes()}
	}
	return entries
}

// Read returns a new copy of a tensor, once it has matched its checksum.
func (r *Reader) Read(name string) (*tensor.Tensor, error) { return r.bundle.Read(name) }

// Close closes the checkpoint's files.
func (r *Reader) Close() error { return r.bundle.Close() }

// Write saves tensors by name as the checkpoint with this prefix, in a folder that exists. However it ends,
// the prefix names either the whole new checkpoint or what it named before.
func Write(prefix string, tensors map[string]*tensor.Tensor) (err error) {
	defer diag.InvalidInput.Catch(&err)
	return bundle.Write(prefix, tensors)
}
