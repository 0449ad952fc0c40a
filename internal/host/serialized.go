package host

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/tensor"
)

func init() {
	register(serializeTensor, tf.SerializeTensor)
	register(parseTensor, tf.ParseTensor)
	register(decompress, tf.DecodeCompressed)
}

func serializeTensor(c *Call) {
	t := c.In(0)
	message := &tfproto.Tensor{Dtype: tfproto.DataTypeOf(t.DType()), TensorShape: tfproto.ShapeOf(t.Shape())}
	if t.DType() == tensor.String {
		message.StringVal = dense.Map(c.texts(0), func(text string) []byte { return []byte(text) })
	} else {
		message.TensorContent = t.Bytes()
	}
	c.Return(tensor.Scalar(string(diag.Must(proto.Marshal(message)))))
}

func parseTensor(c *Call) {
	var message tfproto.Tensor
	diag.Require(proto.Unmarshal([]byte(c.text(0)), &message) == nil, "the %d bytes are not a serialized tensor", len(c.text(0)))
	diag.Require(message.Dtype.DType() == c.DType(0), "the serialized tensor holds %s, but %v is asked for", message.Dtype.Name(), c.DType(0))
	constant := graphdef.ConstantOf(&message)
	checkElements(message.GetTensorShape().Sizes())
	c.Return(constant.Must())
}

// maxInflated keeps a few bytes from claiming gigabytes.
const maxInflated = 1 << 30

func decompress(c *Call) {
	kind, room := tf.Choice(c.Op, "compression_type", "", "ZLIB", "GZIP"), int64(maxInflated)
	if kind == "" {
		c.Return(c.In(0))
		return
	}
	c.Return(dense.Of(dense.Map(c.texts(0), func(packed string) string {
		c.checkCancelled()
		text, err := inflate(kind, packed, room+1)
		diag.Require(err == nil, "a string is not %s data: %v", kind, err)
		room -= int64(len(text))
		diag.Require(room >= 0, "the strings hold more than %d bytes, which is the most that can be decompressed at once", maxInflated)
		return text
	}), c.In(0).Shape()...))
}

func inflate(kind, packed string, most int64) (_ string, err error) {
	var reader io.Reader
	if kind == "GZIP" {
		reader, err = gzip.NewReader(strings.NewReader(packed))
	} else {
		reader, err = zlib.NewReader(strings.NewReader(packed))
	}
	var text strings.Builder
	if err == nil {
		_, err = io.Copy(&text, io.LimitReader(reader, most))
	}
	return text.String(), err
}
