// Package tfproto holds the protocol buffers in TensorFlow's files. They have their own package and
// file names, so that a program can link TensorFlow's too.
package tfproto

//go:generate protoc -Ilathe/tfproto=. --go_out=. --go_opt=module=github.com/tensorlathe/lathe/internal/format/tfproto lathe/tfproto/graph.proto lathe/tfproto/saved_model.proto lathe/tfproto/checkpoint.proto lathe/tfproto/example.proto

import (
	"strings"

	"github.com/tensorlathe/lathe/tensor"
)

var dtypes = map[DataType]tensor.DType{
	DataType_DT_BOOL: tensor.Bool, DataType_DT_STRING: tensor.String,
	DataType_DT_INT8: tensor.Int8, DataType_DT_INT16: tensor.Int16, DataType_DT_INT32: tensor.Int32, DataType_DT_INT64: tensor.Int64,
	DataType_DT_UINT8: tensor.Uint8, DataType_DT_UINT16: tensor.Uint16, DataType_DT_UINT32: tensor.Uint32, DataType_DT_UINT64: tensor.Uint64,
	DataType_DT_HALF: tensor.Float16, DataType_DT_BFLOAT16: tensor.BFloat16, DataType_DT_FLOAT: tensor.Float32, DataType_DT_DOUBLE: tensor.Float64,
	DataType_DT_COMPLEX64: tensor.Complex64, DataType_DT_COMPLEX128: tensor.Complex128,
	// TensorFlow's quantized types carry no scale: they are plain integers under another name.
	DataType_DT_QINT8: tensor.Int8, DataType_DT_QINT16: tensor.Int16, DataType_DT_QINT32: tensor.Int32,
	DataType_DT_QUINT8: tensor.Uint8, DataType_DT_QUINT16: tensor.Uint16,
}

// Base returns the type that a reference refers to. Any other type is its own.
func (t DataType) Base() DataType { return t % 100 }

// DType returns the dtype that holds such elements, or 0 if none does.
func (t DataType) DType() tensor.DType { return dtypes[t.Base()] }

// DataTypeOf returns TensorFlow's type for a dtype.
func DataTypeOf(dtype tensor.DType) DataType {
	for t, held := range dtypes {
		if held == dtype && !strings.HasPrefix(t.String(), "DT_Q") {
			return t
		}
	}
	return DataType_DT_INVALID
}

// ShapeOf returns the message for a shape of known rank, in which -1 is a size that is not known.
func ShapeOf(sizes []int) *Shape {
	shape := &Shape{}
	for _, size := range sizes {
		shape.Dim = append(shape.Dim, &Shape_Dim{Size: int64(size)})
	}
	return shape
}

// Name returns the type's name in messages, such as "variant".
func (t DataType) Name() string { return strings.ToLower(strings.TrimPrefix(t.Base().String(), "DT_")) }

// Sizes returns the dimensions, with -1 for those that are not known.
func (s *Shape) Sizes() []int {
	sizes := make([]int, len(s.GetDim()))
	for i, dim := range s.GetDim() {
		sizes[i] = int(max(dim.GetSize(), -1))
	}
	return sizes
}

// The attributes of a node that has a custom gradient. TensorFlow knows only the first.
const (
	GradientName      = "_gradient_op_type"
	GradientFunction  = "_lathe_gradient"
	GradientReceivers = "_lathe_gradient_receivers"
)

// Find returns the attribute with this name, or nil.
func Find(attrs []*Attr, name string) *AttrValue {
	for _, attr := range attrs {
		if attr.GetKey() == name {
			return attr.GetValue()
		}
	}
	return nil
}
