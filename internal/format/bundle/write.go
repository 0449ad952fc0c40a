package bundle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

func shardName(prefix string, shard, count int32) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", prefix, shard, count)
}

// Write saves a checkpoint on disk. At every moment the prefix names a whole checkpoint, the old one or the
// new, and no shard is made that the new one does not keep.
func Write(prefix string, tensors map[string]*tensor.Tensor) (err error) {
	defer diag.Catch(&err)
	for name, t := range tensors {
		if name == "" || isSliceKey(name) || t == nil || t.DType() == 0 {
			return diag.Errorf(
				"cannot save %q: a tensor needs a name that does not start with a zero byte, and a value", name)
		}
	}
	w := newWriter(prefix, tensors)
	steps := []func() error{w.create}
	if old, err := Open(files.Disk, prefix); err == nil {
		if len(old.shards) == 1 {
			steps = w.overwrite(old.shards[0].Size())
		} else {
			steps = []func() error{w.replaceData, w.indexAt(0)}
		}
		old.Close()
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	removeOtherShards(prefix)
	return nil
}

// writer puts all of a checkpoint's tensors in one shard.
type writer struct {
	shard, index string
	names        []string
	entries      []*tfproto.BundleEntry
	data         [][]byte
	size         int64
}

func newWriter(prefix string, tensors map[string]*tensor.Tensor) *writer {
	w := &writer{shard: shardName(prefix, 0, 1), index: prefix + ".index", names: slices.Sorted(maps.Keys(tensors))}
	for _, name := range w.names {
		t := tensors[name]
		data, crc := encode(t)
		w.entries = append(w.entries, &tfproto.BundleEntry{
			Dtype: tfproto.DataTypeOf(t.DType()), Shape: tfproto.ShapeOf(t.Shape()),
			Size: int64(len(data)), Crc32C: masked(crc),
		})
		w.data = append(w.data, data)
		w.size += int64(len(data))
	}
	return w
}

func (w *writer) writeData(out io.Writer) error {
	for _, data := range w.data {
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// writeIndex describes tensors that start at an offset in the shard.
func (w *writer) writeIndex(out io.Writer, offset int64) error {
	header := &tfproto.BundleHeader{NumShards: 1, Version: &tfproto.Graph_Versions{Producer: 1}}
	records := [][]byte{diag.Must(proto.Marshal(header))}
	for _, entry := range w.entries {
		entry.Offset = offset
		records = append(records, diag.Must(proto.Marshal(entry)))
		offset += entry.Size
	}
	_, err := out.Write(table(append([]string{""}, w.names...), records))
	return err
}

func (w *writer) create() error {
	return files.ReplaceAll(
		files.Content{Path: w.shard, Write: w.writeData},
		files.Content{Path: w.index, Write: func(out io.Writer) error { return w.writeIndex(out, 0) }},
	)
}

func (w *writer) replaceData() error { return files.Replace(w.shard, w.writeData) }

func (w *writer) indexAt(offset int64) func() error {
	return func() error {
		return files.Replace(w.index, func(out io.Writer) error { return w.writeIndex(out, offset) })
	}
}

// overwrite returns the steps that replace a checkpoint whose shard has the name of the new one. Two files
// cannot change at once, so the shard holds both checkpoints while the index moves from one to the other.
func (w *writer) overwrite(oldSize int64) []func() error {
	tail := max(oldSize, w.size)
	holdBoth := func() error {
		return files.Replace(w.shard, func(out io.Writer) error {
			old, err := os.OpenFile(w.shard, os.O_RDWR, 0) // This finds a read-only shard before anything changes.
			if err != nil {
				return err
			}
			defer old.Close()
			if _, err := io.CopyN(out, io.MultiReader(old, zeros{}), tail); err != nil {
				return err
			}
			return w.writeData(out)
		})
	}
	copyToHead := func() error { return w.edit(func(shard *os.File) error { return w.writeData(shard) }) }
	dropTail := func() error { return w.edit(func(shard *os.File) error { return shard.Truncate(w.size) }) }
	return []func() error{holdBoth, w.indexAt(tail), copyToHead, w.indexAt(0), dropTail}
}

// edit changes a part of the shard that the index does not point to.
func (w *writer) edit(change func(*os.File) error) error {
	shard, err := os.OpenFile(w.shard, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(change(shard), shard.Sync(), shard.Close())
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

var shardSuffix = regexp.MustCompile(`^\.data-\d{5}-of-\d{5}$`)

// removeOtherShards removes those of earlier checkpoints, which the index no longer names.
func removeOtherShards(prefix string) {
	folder, base := filepath.Split(prefix)
	entries, _ := os.ReadDir(filepath.Clean(folder))
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), base)
		if ok && shardSuffix.MatchString(suffix) && entry.Name() != shardName(base, 0, 1) {
			_ = os.Remove(prefix + suffix) // The new checkpoint is whole either way.
		}
	}
}

// encode is the inverse of Reader.stored.
func encode(t *tensor.Tensor) (data []byte, crc uint32) {
	if t.DType() != tensor.String {
		return t.Bytes(), crc32.Checksum(t.Bytes(), castagnoli)
	}
	var widened []byte
	for _, text := range dense.Values[string](t) {
		diag.Require(uint64(len(text)) <= math.MaxUint32, "a string is longer than 4 GiB")
		data = binary.AppendUvarint(data, uint64(len(text)))
		widened = binary.LittleEndian.AppendUint32(widened, uint32(len(text)))
	}
	lengths, crc := len(data), crc32.Checksum(widened, castagnoli)
	data = binary.LittleEndian.AppendUint32(data, masked(crc))
	for _, text := range dense.Values[string](t) {
		data = append(data, text...)
	}
	return data, crc32.Update(crc, castagnoli, data[lengths:])
}

// table is the inverse of tableRecords, for keys that are in order. It has one block of data.
func table(keys []string, records [][]byte) []byte {
	file, data := appendBlock(nil, keys, records)
	file, empty := appendBlock(file, nil, nil)
	file, index := appendBlock(file, keys[len(keys)-1:], [][]byte{data})
	footer := make([]byte, footerSize-8)
	copy(footer, slices.Concat(empty, index))
	return binary.LittleEndian.AppendUint64(append(file, footer...), tableMagic)
}

// appendBlock shares no part of a key, so a search can start at any record. The handle specifies where the block is.
func appendBlock(file []byte, keys []string, records [][]byte) (longer, handle []byte) {
	var block []byte
	restarts := []uint32{0}
	for i, key := range keys {
		if i > 0 {
			restarts = append(restarts, uint32(len(block)))
		}
		block = binary.AppendUvarint(binary.AppendUvarint(append(block, 0), uint64(len(key))), uint64(len(records[i])))
		block = append(append(block, key...), records[i]...)
	}
	block = diag.Must(binary.Append(block, binary.LittleEndian, append(restarts, uint32(len(restarts)))))
	handle = binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(file))), uint64(len(block)))
	block = append(block, 0) // Not compressed.
	return binary.LittleEndian.AppendUint32(append(file, block...), masked(crc32.Checksum(block, castagnoli))), handle
}
