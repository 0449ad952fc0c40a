package tfliteops

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/ir"
)

// builder adds tf ops and builtins.
type builder struct{ tfbuild.Builder }

func newBuilder(b *ir.Builder) builder { return builder{tfbuild.With(b)} }

// computed returns the size that a scalar of any integer type holds.
func (b builder) computed(v *ir.Value) tfbuild.Size {
	if values, ok := v.Ints(); ok {
		return b.Fixed(values[0])
	}
	return tfbuild.Lazy(func() *ir.Value { return b.int32(v) })
}

// one makes a recipe of a function that gives one result.
func one(build func(b builder, op *ir.Op) *ir.Value) recipe {
	return func(b builder, op *ir.Op) []*ir.Value { return []*ir.Value{build(b, op)} }
}

// known refuses an op unless what its recipe needs of a shape is static.
func known(ok bool) {
	if !ok {
		diag.Throw(tfbuild.ErrDynamicShape)
	}
}

func staticDim(x *ir.Value, axis int) int {
	known(x.Rank() >= 0 && x.Dim(axis) >= 0)
	return x.Dim(axis)
}

func staticShape(x *ir.Value) []int {
	known(x.Type().Static())
	return x.Shape()
}

func constantInts(x *ir.Value) []int {
	values, ok := x.Ints()
	known(ok)
	return values
}
