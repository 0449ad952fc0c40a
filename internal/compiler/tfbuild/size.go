package tfbuild

import (
	"errors"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// ErrDynamicShape is thrown by what needs more of a shape than is known.
var ErrDynamicShape = errors.New("it needs sizes that are not known until the model runs")

// Rank returns the rank of x, or throws [ErrDynamicShape].
func Rank(x *ir.Value) int {
	if x.Rank() < 0 {
		diag.Throw(ErrDynamicShape)
	}
	return x.Rank()
}

// Size is the size of an axis, static or dynamic. It adds no op until its value is asked for, so static
// shapes leave nothing to fold, and unused sizes nothing to erase.
type Size struct {
	static int // Or ir.Dynamic.
	value  func() *ir.Value
}

// Static returns the size, or ir.Dynamic.
func (s Size) Static() int { return s.static }

// Value adds the ops that give the size as an int32 scalar, with the builder that made the size.
func (s Size) Value() *ir.Value { return s.value() }

// Lazy returns the dynamic size that compute gives as an int32 scalar.
func Lazy(compute func() *ir.Value) Size { return Size{static: ir.Dynamic, value: compute} }

// Fixed returns a static size.
func (b Builder) Fixed(n int) Size {
	return Size{static: n, value: func() *ir.Value { return b.Int32(n) }}
}

// Sizes returns those of a static shape.
func (b Builder) Sizes(shape ...int) []Size {
	sizes := make([]Size, len(shape))
	for axis, n := range shape {
		sizes[axis] = b.Fixed(n)
	}
	return sizes
}

// SizeOf returns the size that an int32 scalar holds.
func (b Builder) SizeOf(v *ir.Value) Size {
	if values, ok := v.Ints(); ok {
		return b.Fixed(values[0])
	}
	return Lazy(func() *ir.Value { return v })
}

// Dim returns the size of an axis of x. A negative axis counts from the end.
func (b Builder) Dim(x *ir.Value, axis int) Size {
	axis = ir.Axis(axis, Rank(x))
	if x.Dim(axis) >= 0 {
		return b.Fixed(x.Dim(axis))
	}
	return Lazy(func() *ir.Value { return b.Gather(b.Op(tf.Shape, x), b.Int32(axis), 0) })
}

// Dims returns the sizes of all the axes of x.
func (b Builder) Dims(x *ir.Value) []Size {
	sizes := make([]Size, Rank(x))
	for axis := range sizes {
		sizes[axis] = b.Dim(x, axis)
	}
	return sizes
}

// Plus returns s + n.
func (b Builder) Plus(s Size, n int) Size {
	if s.static >= 0 {
		return b.Fixed(s.static + n)
	}
	return Lazy(func() *ir.Value { return b.Add(s, n) })
}

// Minus returns x - y.
func (b Builder) Minus(x, y Size) Size {
	if x.static >= 0 && y.static >= 0 {
		return b.Fixed(x.static - y.static)
	}
	return Lazy(func() *ir.Value { return b.Sub(x, y) })
}

// Product multiplies sizes.
func (b Builder) Product(sizes ...Size) Size {
	factor := 1
	var dynamic []Size
	for _, s := range sizes {
		if s.static >= 0 {
			factor = ir.Product(factor, s.static)
		} else {
			dynamic = append(dynamic, s)
		}
	}
	if len(dynamic) == 0 {
		return b.Fixed(factor)
	}
	return Lazy(func() *ir.Value {
		product := dynamic[0].Value()
		for _, s := range dynamic[1:] {
			product = b.Mul(product, s)
		}
		if factor != 1 {
			product = b.Mul(product, factor)
		}
		return product
	})
}

// BroadcastSize returns the size to which two broadcast.
func (b Builder) BroadcastSize(x, y Size) Size {
	switch {
	case x.static == 1 || y.static >= 0 && y.static != 1:
		return y
	case y.static == 1 || x.static >= 0:
		return x
	}
	return b.SizeOf(b.Select(b.Equal(x, 1), y, x))
}

// ShapeOf returns what is known of some sizes.
func ShapeOf(sizes []Size) []int {
	shape := make([]int, len(sizes))
	for axis, s := range sizes {
		shape[axis] = s.static
	}
	return shape
}

// ShapeVector returns sizes as an int32 vector, which is a constant if all are static.
func (b Builder) ShapeVector(sizes ...Size) *ir.Value {
	if shape := ShapeOf(sizes); !slices.Contains(shape, ir.Dynamic) {
		return b.Int32s(shape...)
	}
	values := make([]*ir.Value, len(sizes))
	for axis, s := range sizes {
		values[axis] = s.Value()
	}
	return b.Op(tf.Pack, values)
}
