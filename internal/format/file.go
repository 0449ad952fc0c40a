package format

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/tensorlathe/lathe/internal/base/cores"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/onnx"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// File is a model's main file, mapped but not yet read.
type File struct {
	fsys    fs.FS
	name    string
	head    []byte
	mapping *files.Mapping
}

// OpenFile finds the file that holds the model that a file or a folder stands for.
func OpenFile(ctx context.Context, fsys fs.FS, name string) (f *File, err error) {
	defer diag.Damaged.Catch(&err)
	f = &File{fsys: fsys, name: diag.Must(locate(fsys, name))}
	file, err := files.OpenUpTo(fsys, f.name, limit.Of(ctx).Size)
	if err != nil {
		return nil, diag.Errorf("cannot open the model: %w", err)
	}
	if err := f.check(ctx, file); err != nil {
		file.Close()
		return nil, err
	}
	f.mapping = diag.Must(file.Map(f.name))
	return f, nil
}

// check refuses a file that its first bytes or its size rule out.
func (f *File) check(ctx context.Context, file *files.File) (err error) {
	defer diag.Catch(&err)
	f.head = diag.Must(io.ReadAll(io.NewSectionReader(file, 0, headSize)))
	if err := foreign(f.name, file, f.head); err != nil {
		return err
	}
	if file.Size() > maxMessage && !tflite.Is(f.head) {
		return diag.Limit.Errorf("%s has %d bytes, more than the 2 GiB that a graph can have", f.name, file.Size()).
			Fix(expected)
	}
	limit.CheckSize(ctx, f.name, file.Size())
	return nil
}

// Close releases a file that was not read.
func (f *File) Close() error { return f.mapping.Close() }

// Digest identifies the file's contents.
func (f *File) Digest() ([16]byte, error) { return digest(f.mapping) }

func digest(mappings ...*files.Mapping) ([16]byte, error) {
	const pieceSize = 512 << 10
	var pieces []files.Range
	for _, mapping := range mappings {
		for start := 0; start < mapping.Size(); start += pieceSize {
			pieces = append(pieces, files.Range{File: mapping, Offset: start, Size: min(pieceSize, mapping.Size()-start)})
		}
	}
	sums := make([][16]byte, len(pieces))
	buffers := make([][]byte, cores.Count())
	err := cores.Each(context.Background(), len(buffers), len(pieces), func(worker, i int) (err error) {
		defer diag.Catch(&err)
		if buffers[worker] == nil {
			buffers[worker] = make([]byte, 64<<10) // It stays in the cache.
		}
		hash := xxh3.New()
		pieces[i].Stream(buffers[worker], func(data []byte) { _, _ = hash.Write(data) })
		sums[i] = hash.Sum128().Bytes()
		return nil
	})
	return xxh3.Hash128(dense.Bytes(sums)).Bytes(), err
}

// Read uses the file up. Large constants are read from the model's files as they are needed, until it is closed.
func (f *File) Read(ctx context.Context, options Options) (m *Model, err error) {
	isReadInPlace := tflite.Is(f.head) || onnx.Is(f.head)
	defer func() {
		if err != nil || !isReadInPlace {
			f.Close()
		}
	}()
	defer diag.Damaged.Catch(&err)
	s := source{fsys: f.fsys, name: f.name, options: options}
	if isReadInPlace {
		f.mapping.Lend(0, f.mapping.Size(), func(data []byte) {
			s.data = data
			if tflite.Is(f.head) {
				m = diag.Must(s.tflite(f.mapping))
			} else {
				m = diag.Must(s.onnx(ctx, f.mapping))
			}
		})
	} else {
		s.data = make([]byte, f.mapping.Size())
		files.Range{File: f.mapping, Size: len(s.data)}.CopyTo(s.data)
		m = diag.Must(s.read(ctx, f.head))
	}
	if err := cmp.Or(m.narrow(options), limit.Check(ctx, m.Module), m.checkWeights(ctx)); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}
