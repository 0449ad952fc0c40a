package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// mayMisfit reports whether op is a Reshape to a computed shape that may have another number of elements.
func mayMisfit(op *ir.Op) bool {
	if op == nil || !op.Is(tf.Reshape) || op.In(1).Constant() != nil {
		return false
	}
	x, shape := op.In(0), op.In(1)
	if of := shape.From(tf.Shape); of != nil {
		return sameCountSource(of.In(0)) != sameCountSource(x)
	}
	pack := shape.From(tf.Pack)
	if pack == nil {
		return true
	}
	isConstant := func(size *ir.Value) bool { return size.Constant() != nil }
	computed := slices.DeleteFunc(slices.Clone(pack.Operands()), isConstant)
	if len(computed) != 1 {
		return true
	}
	owner := ownerOfOnlyDynamicSize(computed[0])
	if owner == nil || sameCountSource(owner) != sameCountSource(x) {
		return true
	}
	ownFactor, _ := staticFactor(owner)
	factor, dynamic := staticFactor(op.Out(0))
	return dynamic != 1 || factor != ownFactor
}

// sameCountSource returns the earliest value from which x came by ops that keep the number of elements.
func sameCountSource(x *ir.Value) *ir.Value {
	const mostSteps = 8
	for range mostSteps {
		op := x.From(tf.Reshape, tf.ExpandDims, tf.Squeeze, tf.Transpose)
		if op == nil {
			break
		}
		x = op.In(0)
	}
	return x
}

// ownerOfOnlyDynamicSize returns the tensor whose one dynamic dimension a scalar is, or nil.
func ownerOfOnlyDynamicSize(size *ir.Value) *ir.Value {
	pick := size.From(tf.StridedSlice, tf.GatherV2)
	if pick == nil || pick.In(1).Constant() == nil || pick.Is(tf.StridedSlice) && pick.Int("begin_mask") != 0 {
		return nil
	}
	shape, index := pick.In(0).From(tf.Shape), pick.In(1).Constant().Ints()
	if shape == nil || len(index) != 1 {
		return nil
	}
	owner := shape.In(0)
	if _, dynamic := staticFactor(owner); dynamic != 1 || index[0] != slices.Index(owner.Shape(), ir.Dynamic) {
		return nil
	}
	return owner
}

// staticFactor returns the product of a tensor's static dimensions, and how many others it has.
func staticFactor(x *ir.Value) (factor, dynamic int) {
	factor = 1
	for _, size := range x.Shape() {
		if size == ir.Dynamic {
			dynamic++
		} else {
			factor *= size
		}
	}
	return factor, dynamic
}
