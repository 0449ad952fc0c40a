package tensor

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/npy"
)

// maxInflated is the default of a model's limit on memory.
const maxInflated = 8 << 30

// ReadNPZ reads the named arrays that numpy.savez or numpy.savez_compressed wrote. It refuses an archive that
// inflates to more than 8 GiB.
func ReadNPZ(r io.ReaderAt, size int64) (map[string]*Tensor, error) {
	return ReadNPZUpTo(r, size, max(maxInflated, size))
}

// ReadNPZUpTo is [ReadNPZ] with a limit on the bytes of all the arrays. It inflates none if they are past it.
func ReadNPZUpTo(r io.ReaderAt, size, limit int64) (map[string]*Tensor, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("not a whole .npz archive, as numpy.savez writes: %w", diag.Plain(err))
	}
	var inflated float64 // A member that holds more than it states fails when it is read.
	for _, member := range archive.File {
		inflated += max(float64(member.UncompressedSize64)-npy.UsualHeader, 0)
	}
	if inflated > float64(limit) {
		return nil, fmt.Errorf("%w: its arrays take %.0f bytes, more than the limit of %d",
			npy.ErrTooLarge, inflated, limit)
	}
	arrays := make(map[string]*Tensor, len(archive.File))
	for _, member := range archive.File {
		name := strings.TrimSuffix(member.Name, ".npy")
		if arrays[name] != nil {
			return nil, fmt.Errorf("the archive has two arrays named %q", name)
		}
		if arrays[name], err = readMember(member); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, diag.Plain(err))
		}
	}
	return arrays, nil
}

func readMember(member *zip.File) (*Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	t, err := ReadNPY(r)
	if err != nil {
		return nil, err
	}
	// The checksum is compared only on reaching the member's end.
	if _, err := io.Copy(io.Discard, r); err != nil {
		return nil, err
	}
	return t, nil
}

// WriteNPZ writes named tensors for numpy.load. The same tensors give the same bytes.
func WriteNPZ(w io.Writer, tensors map[string]*Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy"})
		if err == nil {
			err = WriteNPY(member, tensors[name])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}
