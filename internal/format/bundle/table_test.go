package bundle

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"strings"
	"testing"

	"github.com/golang/snappy"
)

// TensorFlow no longer compresses its index, but reads older ones that are.
func TestSnappyBlocks(t *testing.T) {
	var table []byte
	appendBlock := func(records string) (handle []byte) {
		block := append(snappy.Encode(nil, []byte(records+"\x00\x00\x00\x00\x01\x00\x00\x00")), 1)
		handle = binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(table))), uint64(len(block)-1))
		table = binary.LittleEndian.AppendUint32(append(table, block...), masked(crc32.Checksum(block, castagnoli)))
		return handle
	}
	long := strings.Repeat("v", 100)
	data := appendBlock("\x00\x04\x64bias" + long + "\x02\x01\x01tx")
	index := appendBlock("\x00\x01\x02c" + string(data))
	footer := make([]byte, footerSize-8)
	copy(footer[2:], index)
	table = binary.LittleEndian.AppendUint64(append(table, footer...), tableMagic)

	got := maps.Collect(tableRecords(table))
	if len(got) != 2 || string(got["bias"]) != long || string(got["bit"]) != "x" {
		t.Errorf("the records are %q", got)
	}
}
