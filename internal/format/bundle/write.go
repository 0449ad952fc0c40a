package bundle

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/format/files"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

func shardName(prefix string, shard, count int32) string {
	return fmt.Sprintf("%s.data-%05d-of-%05d", prefix, shard, count)
}

// Write saves a checkpoint on disk. It is there once its index is, so at every moment the prefix names a
// whole checkpoint: the old one or the new.
func Write(prefix string, tensors map[string]*tensor.Tensor) error {
	for name, t := range tensors {
		if name == "" || isSliceKey(name) || t == nil || t.DType() == 0 {
			return diag.Errorf("cannot save %q: a tensor needs a name that does not start with a zero byte, and a value", name)
		}
	}
	if old, err := Open(files.Disk, prefix); err == nil {
		overwrites := len(old.shards) == 1
		if old.Close(); overwrites {
			// The new data file needs the name of the old one, so a copy in two shards stands in meanwhile.
			if err := write(prefix, tensors, 2); err != nil {
				return err
			}
		}
	}
	if err := write(prefix, tensors, 1); err != nil {
		return err
	}
	for shard := range int32(2) {
		_ = os.Remove(shardName(prefix, shard, 2)) // No index names it any longer.
	}
	return nil
}

// write puts all the tensors in the first shard.
func write(prefix string, tensors map[string]*tensor.Tensor, shards int32) (err error) {
	defer diag.Catch(&err)
	keys := append([]string{""}, slices.Sorted(maps.Keys(tensors))...)
	records := [][]byte{diag.Must(proto.Marshal(&tfproto.BundleHeader{NumShards: shards, Version: &tfproto.Graph_Versions{Producer: 1}}))}
	for shard := range shards {
		err := files.Replace(shardName(prefix, shard, shards), func(w io.Writer) error {
			for offset := int64(0); len(records) < len(keys); {
				t := tensors[keys[len(records)]]
				data, crc := encode(t)
				records = append(records, diag.Must(proto.Marshal(&tfproto.BundleEntry{
					Dtype: tfproto.DataTypeOf(t.DType()), Shape: tfproto.ShapeOf(t.Shape()), Offset: offset, Size: int64(len(data)), Crc32C: masked(crc),
				})))
				offset += int64(diag.Must(w.Write(data)))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return files.Replace(prefix+".index", func(w io.Writer) error {
		_, err := io.Copy(w, bytes.NewReader(table(keys, records)))
		return err
	})
}

// encode is the inverse of Reader.stored.
func encode(t *tensor.Tensor) (data []byte, crc uint32) {
	if t.DType() != tensor.String {
		return t.Bytes(), crc32.Checksum(t.Bytes(), castagnoli)
	}
	var widened []byte
	for _, text := range dense.Values[string](t) {
		diag.Require(uint64(len(text)) <= math.MaxUint32, "a string is longer than 4 GiB")
		data, widened = binary.AppendUvarint(data, uint64(len(text))), binary.LittleEndian.AppendUint32(widened, uint32(len(text)))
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

// appendBlock shares no part of a key, so a search can start at any record. The handle says where the block is.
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
