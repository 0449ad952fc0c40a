package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var resizeRules = rules{
	tf.ResizeNearestNeighbor: mapping(func(l lowering, x *ir.Value) *ir.Value { return l.eachImageAxis(x, nearest) }),
	tf.ResizeBilinear: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.eachImageAxis(l.Convert(x, ir.F32), linear)
	}),

	tf.ResizeNearestNeighborGrad: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.eachImageAxis(x, nearestGradient)
	}),
	tf.ResizeBilinearGrad: mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.Convert(l.eachImageAxis(x, linearGradient), l.elem())
	}),
}

// eachImageAxis brings the width of x, and then its height, to the result's.
func (l lowering) eachImageAxis(x *ir.Value, resize func(l lowering, x *ir.Value, axis, size int) *ir.Value) *ir.Value {
	for _, axis := range []int{2, 1} {
		if size := l.shape()[axis]; size != x.Dim(axis) {
			x = resize(l, x, axis, size)
		}
	}
	return x
}

// pick takes whole rows or columns by constant indices. Where each is just repeated, that is a broadcast.
func (l lowering) pick(x *ir.Value, axis int, sources []int) *ir.Value {
	repeats, repeated := len(sources)/x.Dim(axis), len(sources)%x.Dim(axis) == 0
	for i := 0; repeated && i < len(sources); i++ {
		repeated = sources[i] == i/repeats
	}
	if !repeated {
		return l.Take(x, l.Ints(ir.I32, sources...), axis)
	}
	spread := l.restored(x, slices.Insert(x.Shape(), axis+1, repeats), axis+1)
	return l.Reshape(spread, with(x.Shape(), axis, len(sources))...)
}

func nearest(l lowering, x *ir.Value, axis, size int) *ir.Value {
	return l.pick(x, axis, tf.GridOf(l.op, x.Dim(axis), size).Nearest())
}

func linear(l lowering, x *ir.Value, axis, size int) *ir.Value {
	before, after, weights := tf.GridOf(l.op, x.Dim(axis), size).Linear()
	start := l.pick(x, axis, before)
	return l.Add(start, l.Mul(l.Sub(l.pick(x, axis, after), start), l.along(start, axis, weights)))
}

// addBack is the transpose of pick: it adds each row or column of x to its source in target.
func (l lowering) addBack(target, x *ir.Value, axis int, sources []int) *ir.Value {
	only := []int{axis}
	window := slices.Delete(dense.Iota(x.Rank()), axis, axis+1)
	indexing := hlo.Indexing{Window: window, Collapsed: only, IndexMap: only, IndexVector: 1}
	return l.Scatter(target, l.Ints(ir.I32, sources...), x, indexing, hlo.Add)
}

func nearestGradient(l lowering, x *ir.Value, axis, size int) *ir.Value {
	zeros := l.Full(x.Type().WithShape(with(x.Shape(), axis, size)...), 0)
	return l.addBack(zeros, x, axis, tf.GridOf(l.op, size, x.Dim(axis)).Nearest())
}

func linearGradient(l lowering, x *ir.Value, axis, size int) *ir.Value {
	before, after, weights := tf.GridOf(l.op, size, x.Dim(axis)).Linear()
	zeros, share := l.Full(x.Type().WithShape(with(x.Shape(), axis, size)...), 0), l.Mul(x, l.along(x, axis, weights))
	return l.addBack(l.addBack(zeros, l.Sub(x, share), axis, before), share, axis, after)
}
