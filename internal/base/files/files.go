// Package files gives the readers one way to reach a model's files, on disk or in an fs.FS.
package files

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
)

// Disk is the computer's own file system. Its names are paths as the user gave them, so that messages
// show those.
var Disk fs.FS = disk{}

type disk struct{}

func (disk) Open(name string) (fs.File, error)     { return os.Open(name) }
func (disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// Exists reports whether there is a file or a folder with this name.
func Exists(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return err == nil
}

// File is an open file that any number of goroutines may read with ReadAt.
type File struct {
	*io.SectionReader
	io.Closer
}

// Open opens a file. One that cannot be read at an offset, as in a zip archive, is read into memory.
func Open(fsys fs.FS, name string) (*File, error) { return OpenUpTo(fsys, name, math.MaxInt64) }

// OpenUpTo is Open for a caller that refuses a file of more than limit bytes. It stops reading a stream,
// which may have no end, once that is past the limit.
func OpenUpTo(fsys fs.FS, name string, limit int64) (*File, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if reader, ok := file.(io.ReaderAt); ok && info.Mode().IsRegular() {
		return &File{io.NewSectionReader(reader, 0, info.Size()), file}, nil
	}
	data, err := io.ReadAll(io.LimitReader(file, min(limit, math.MaxInt64-1)+1))
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &File{io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), file}, nil
}

// IsLFSPointer reports whether a file that starts with head is the stub that Git leaves in place of a
// large file.
func IsLFSPointer(head []byte) bool { return bytes.HasPrefix(head, []byte("version https://git-lfs")) }
