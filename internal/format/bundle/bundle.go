// Package bundle reads and writes TensorFlow's checkpoints: an index, and the data files that it points into.
package bundle

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

// Reader is an open checkpoint. It is safe for concurrent use.
type Reader struct {
	prefix  string
	names   []string
	entries map[string]*tfproto.BundleEntry
	shards  []shard
	digest  [16]byte
}

type shard struct {
	*files.File
	name string
}

// Prefix returns what the files of a checkpoint have in common, given that or the name of one of them.
// It reports whether there is such a checkpoint.
func Prefix(fsys fs.FS, name string) (string, bool) {
	prefixes := []string{name, strings.TrimSuffix(name, ".index")}
	if cut := strings.LastIndex(name, ".data-"); cut >= 0 {
		prefixes = append(prefixes, name[:cut])
	}
	for _, prefix := range prefixes {
		if files.Exists(fsys, prefix+".index") {
			return prefix, true
		}
	}
	return name, false
}

// Open reads the index of the checkpoint with this prefix, and opens its data files.
func Open(fsys fs.FS, prefix string) (*Reader, error) {
	r := &Reader{prefix: prefix, entries: map[string]*tfproto.BundleEntry{}}
	indexName := prefix + ".index"
	index, err := fs.ReadFile(fsys, indexName)
	if err != nil {
		if file, err := files.Open(fsys, prefix); err == nil {
			defer file.Close()
			if IsV1(file) {
				return nil, RefuseV1(prefix)
			}
		}
		return nil, unreadable("index", prefix, err)
	}
	if files.IsLFSPointer(index) {
		return nil, lfsPointer(indexName)
	}
	r.digest = digestOf(index)
	var header tfproto.BundleHeader
	if err := diag.Try(diag.Location{}, func() { r.readIndex(index, &header) }); err != nil {
		return nil, diag.Errorf("the checkpoint index %s is damaged: %w", indexName, err)
	}
	if header.BigEndian {
		return nil, diag.Unsupported.Errorf("the checkpoint %s is big-endian", prefix).
			Fix("save it on a little-endian machine")
	}
	for i := range header.NumShards {
		name := shardName(prefix, i, header.NumShards)
		file, err := files.Open(fsys, name)
		if err != nil {
			r.Close()
			return nil, unreadable("data", prefix, err)
		}
		r.shards = append(r.shards, shard{file, name})
	}
	if err := r.checkExtents(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func unreadable(part, prefix string, err error) error {
	refusal := diag.Errorf("cannot read the checkpoint's %s: %w", part, err)
	if errors.Is(err, files.ErrOutside) {
		return refusal.Fix("if you trust the model, put a copy of the file in place of the link")
	}
	return refusal.Fix("copy all of the files that start with %s", prefix)
}

func lfsPointer(name string) error {
	return diag.Errorf("%s is a Git LFS pointer, not the file itself", name).Fix("run git lfs pull")
}

func (r *Reader) readIndex(index []byte, header *tfproto.BundleHeader) {
	for key, record := range tableRecords(index) {
		var message proto.Message = header
		if key != "" {
			r.entries[key] = &tfproto.BundleEntry{}
			message = r.entries[key]
		}
		diag.Require(proto.Unmarshal(record, message) == nil, "the record of %q does not parse", key)
		if key != "" && !isSliceKey(key) {
			r.names = append(r.names, key)
		}
	}
}

// checkExtents finds a cut file at once, where reading would find it only at some later tensor.
func (r *Reader) checkExtents() error {
	needed := make([]int64, len(r.shards))
	for _, entry := range r.entries {
		if len(entry.Slices) > 0 {
			continue
		}
		lacksShard := entry.ShardId < 0 || int(entry.ShardId) >= len(needed)
		if lacksShard || entry.Offset < 0 || entry.Size < 0 || entry.Size > math.MaxInt64-entry.Offset {
			return diag.Errorf("the checkpoint index %s.index is damaged: a tensor lies outside the data files",
				r.prefix)
		}
		needed[entry.ShardId] = max(needed[entry.ShardId], entry.Offset+entry.Size)
	}
	for i, shard := range r.shards {
		if shard.Size() >= needed[i] {
			continue
		}
		head := make([]byte, 64)
		if n, _ := shard.ReadAt(head, 0); files.IsLFSPointer(head[:n]) {
			return lfsPointer(shard.name)
		}
		return diag.Errorf("%s is cut short: it has %d bytes, where its index expects %d",
			shard.name, shard.Size(), needed[i]).
			Fix("copy or download it again")
	}
	return nil
}

// Close closes the data files.
func (r *Reader) Close() error {
	var faults []error
	for _, shard := range r.shards {
		faults = append(faults, shard.Close())
	}
	return errors.Join(faults...)
}

// Names returns the tensors' names, in order. The slice must not be changed.
func (r *Reader) Names() []string { return r.names }

// Entry describes a tensor. It is nil if there is none with that name.
func (r *Reader) Entry(name string) *tfproto.BundleEntry { return r.entries[name] }

// Read returns a tensor, put together if it was saved in slices.
func (r *Reader) Read(name string) (*tensor.Tensor, error) {
	shape := r.entries[name].GetShape().Sizes()
	return r.ReadBox(name, Box{make([]int, len(shape)), shape})
}

// ReadBox returns a part of a tensor.
func (r *Reader) ReadBox(name string, box Box) (part *tensor.Tensor, err error) {
	entry := r.entries[name]
	if entry == nil {
		return nil, diag.InvalidInput.Errorf("the checkpoint %s has no tensor %q", r.prefix, name)
	}
	err = r.reading(name, func() { part = r.assemble(name, entry, box) })
	return part, err
}

// reading returns what read throws, as an error about a tensor.
func (r *Reader) reading(name string, read func()) error {
	if err := diag.Try(diag.Location{}, read); err != nil {
		return diag.Damaged.Errorf("cannot read %q from the checkpoint %s: %w", name, r.prefix, err)
	}
	return nil
}

func (r *Reader) readData(data []byte, entry *tfproto.BundleEntry, offset int) {
	if n, err := r.shards[entry.ShardId].ReadAt(data, entry.Offset+int64(offset)); n < len(data) {
		diag.Throw(err)
	}
}

// stored reads the elements that one entry points to.
func (r *Reader) stored(entry *tfproto.BundleEntry) *tensor.Tensor {
	diag.Require(len(entry.Slices) == 0, "a slice has slices of its own")
	data := make([]byte, entry.Size)
	r.readData(data, entry, 0)
	if entry.Dtype.DType() == tensor.String {
		return storedStrings(entry, data)
	}
	checkSum(entry, crc32.Checksum(data, castagnoli))
	return diag.Must(tensor.FromBytes(entry.Dtype.DType(), data, entry.Shape.Sizes()...))
}

func checkSum(entry *tfproto.BundleEntry, crc uint32) {
	diag.Require(masked(crc) == entry.Crc32C, "its bytes do not match their checksum, so the data file is damaged")
}

// storedStrings decodes all the lengths, a checksum of those, and then the bytes. The checksums are of
// the lengths as fixed-width integers, though the file has varints.
func storedStrings(entry *tfproto.BundleEntry, data cursor) *tensor.Tensor {
	shape := entry.Shape.Sizes()
	var lengths []uint64
	var widened []byte
	for range elementCount(shape) {
		length := data.varint()
		lengths = append(lengths, length)
		if length <= math.MaxUint32 {
			widened = binary.LittleEndian.AppendUint32(widened, uint32(length))
		} else {
			widened = binary.LittleEndian.AppendUint64(widened, length)
		}
	}
	checkSum(entry, crc32.Update(crc32.Checksum(widened, castagnoli), castagnoli, data))
	data.take(4)
	values := make([]string, len(lengths))
	for i, length := range lengths {
		values[i] = string(data.take(length))
	}
	return dense.Of(values, shape...)
}

func elementCount(shape []int) int {
	count := 1
	for _, size := range shape {
		diag.Require(size >= 0 && (size == 0 || count <= math.MaxInt/size), "its shape %v is not valid", shape)
		count *= size
	}
	return count
}
