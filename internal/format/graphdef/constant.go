package graphdef

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// ConstantOf returns a handle that shares the message's memory.
func ConstantOf(source *tfproto.Tensor) *ir.Constant {
	dtype, shape := source.GetDtype().DType(), source.GetTensorShape().Sizes()
	if dtype == 0 {
		diag.Unsupported.Throwf("lathe cannot read a constant of type %s", source.GetDtype().Name())
	}
	if slices.Contains(shape, ir.Dynamic) {
		diag.Throwf("a constant has the dynamic shape %v", tensor.Shape(shape))
	}
	if len(source.TensorContent) > 0 {
		return ir.ConstantOf(diag.Must(tensor.FromBytes(dtype, source.TensorContent, shape...)))
	}
	typ, count, listed := ir.Tensor(ir.ElemOf(dtype), shape...), ir.Product(shape...), listedElements(source, dtype)
	switch {
	case listed.Len() == count:
		return ir.ConstantOf(dense.Reshape(listed, shape...))
	case listed.Len() > count:
		diag.Throwf("a constant of shape %v lists %d elements", tensor.Shape(shape), listed.Len())
	case listed.Len() == 0:
		return ir.Splat(typ, dense.Zeros(dtype))
	case listed.Len() == 1:
		return ir.Splat(typ, listed)
	}
	return ir.Recipe(typ, "repeat last", func(in []*tensor.Tensor) *tensor.Tensor {
		padded := dense.Strided(in[0], in[0].Len()-1, []int{count}, []int{0})
		dense.Copy(padded, 0, in[0], 0, in[0].Len())
		return dense.Reshape(padded, shape...)
	}, ir.ConstantOf(listed))
}

// listedElements returns, as a vector, the elements that are written one by one.
func listedElements(source *tfproto.Tensor, dtype tensor.DType) *tensor.Tensor {
	view := func(data []byte) *tensor.Tensor {
		return diag.Must(tensor.FromBytes(dtype, data, len(data)/dtype.Size()))
	}
	switch dtype {
	case tensor.Float32:
		return dense.Vector(source.FloatVal...)
	case tensor.Float64:
		return dense.Vector(source.DoubleVal...)
	case tensor.Int64:
		return dense.Vector(source.Int64Val...)
	case tensor.Uint32:
		return dense.Vector(source.Uint32Val...)
	case tensor.Uint64:
		return dense.Vector(source.Uint64Val...)
	case tensor.Bool:
		return dense.Vector(source.BoolVal...)
	case tensor.Complex64:
		return view(dense.Bytes(source.ScomplexVal))
	case tensor.Complex128:
		return view(dense.Bytes(source.DcomplexVal))
	case tensor.Float16, tensor.BFloat16: // Their bits, as integers.
		return view(dense.FromNumbers(tensor.Uint16, source.HalfVal, len(source.HalfVal)).Bytes())
	case tensor.String:
		values := make([]string, len(source.StringVal))
		for i, value := range source.StringVal {
			values[i] = string(value)
		}
		return dense.Vector(values...)
	}
	return dense.FromNumbers(dtype, source.IntVal, len(source.IntVal))
}
