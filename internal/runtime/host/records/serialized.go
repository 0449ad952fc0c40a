package records

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var serializedKernels = host.Table{
	host.Bind(serializeTensor, tf.SerializeTensor),
	host.Bind(parseTensor, tf.ParseTensor),
	host.Bind(decompress, tf.DecodeCompressed),
}

func serializeTensor(c *host.Call) {
	t := c.In(0)
	message := &tfproto.Tensor{Dtype: tfproto.DataTypeOf(t.DType()), TensorShape: tfproto.ShapeOf(t.Shape())}
	if t.DType() == tensor.String {
		c.Charge(limit.Held(t))
		message.StringVal = dense.Map(c.Texts(0), func(text string) []byte { return []byte(text) })
	} else {
		message.TensorContent = t.Bytes()
	}
	c.Return(tensor.Scalar(string(diag.Must(proto.Marshal(message)))))
}

func parseTensor(c *host.Call) {
	var message tfproto.Tensor
	err := proto.Unmarshal([]byte(c.Text(0)), &message)
	diag.Require(err == nil, "the %d bytes are not a serialized tensor", len(c.Text(0)))
	if message.Dtype.DType() != c.DType(0) {
		diag.Throwf("the serialized tensor holds %s, but %v is asked for", message.Dtype.Name(), c.DType(0))
	}
	constant := graphdef.ConstantOf(&message)
	c.CheckElements(c.DType(0), message.GetTensorShape().Sizes())
	c.Return(constant.Must())
}

func decompress(c *host.Call) {
	kind := tf.Choice(c.Op, "compression_type", "", "ZLIB", "GZIP")
	if kind == "" {
		c.Return(c.In(0))
		return
	}
	c.Return(dense.Of(dense.Map(c.Texts(0), func(packed string) string {
		// The first pass only counts, so that a few bytes cannot claim gigabytes.
		size, err := inflate(charging{c}, kind, packed)
		diag.Require(err == nil, "a string is not %s data: %v", kind, err)
		var text strings.Builder
		text.Grow(int(size))
		diag.Must(inflate(&text, kind, packed))
		return text.String()
	}), c.In(0).Shape()...))
}

// charging is a writer that only counts bytes towards the result.
type charging struct{ *host.Call }

func (c charging) Write(data []byte) (int, error) {
	c.Charge(int64(len(data)))
	return len(data), nil
}

func inflate(to io.Writer, kind, packed string) (size int64, err error) {
	var reader io.Reader
	if kind == "GZIP" {
		reader, err = gzip.NewReader(strings.NewReader(packed))
	} else {
		reader, err = zlib.NewReader(strings.NewReader(packed))
	}
	if err != nil {
		return 0, err
	}
	return io.Copy(to, reader)
}
