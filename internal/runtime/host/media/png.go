package media

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Package png cannot keep the number of channels: it writes no gray with alpha, and drops an opaque alpha.

var pngKernels = host.Table{
	host.Bind(encodePNG, tf.EncodePng),
}

const pngMagic = "\x89PNG\r\n\x1a\n"

// pngColourTypes is by the number of channels.
var pngColourTypes = map[int]byte{1: 0, 2: 4, 3: 2, 4: 6}

func encodePNG(c *host.Call) {
	images, shape := c.In(0), c.In(0).Shape()
	diag.Require(len(shape) >= 3 && images.Len() > 0, "there is no image in a tensor of shape %v", shape)
	dtype := images.DType()
	diag.Require(dtype == tensor.Uint8 || dtype == tensor.Uint16, "a PNG cannot hold %v", dtype)
	batch, sizes := shape[:len(shape)-3], shape[len(shape)-3:]
	height, width, channels, depth := sizes[0], sizes[1], sizes[2], dtype.Size()
	colourType, ok := pngColourTypes[channels]
	diag.Require(ok, "a PNG has 1 to 4 channels, not %d", channels)
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(width)), uint32(height))
	header = append(header, byte(8*depth), colourType, 0, 0, 0)

	var files []string
	rowBytes := width * channels * depth
	for pixels := range slices.Chunk(images.Bytes(), height*rowBytes) {
		var packed bytes.Buffer
		packer := diag.Must(zlib.NewWriterLevel(&packed, c.Op.Int("compression")))
		for row := range slices.Chunk(pixels, rowBytes) {
			c.CheckCancelled()
			line := append([]byte{0}, row...) // The first byte means that the row is not filtered.
			for sample := range slices.Chunk(line[1:], depth) {
				slices.Reverse(sample)
			}
			diag.Must(packer.Write(line))
		}
		diag.Must(0, packer.Close())
		file := slices.Concat([]byte(pngMagic),
			pngChunk("IHDR", header), pngChunk("IDAT", packed.Bytes()), pngChunk("IEND", nil))
		c.Charge(int64(len(file)))
		files = append(files, string(file))
	}
	c.Return(dense.Of(files, batch...))
}

func pngChunk(kind string, data []byte) []byte {
	chunk := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(data))), []byte(kind), data)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
}
