package tostablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var blockRules = rules{
	tf.SpaceToDepth: movingDepth(func(n, h, w, c, block int) (split, joined []int) {
		return []int{n, h / block, block, w / block, block, c}, []int{n, h / block, w / block, c * block * block}
	}),
	tf.DepthToSpace: movingDepth(func(n, h, w, c, block int) (split, joined []int) {
		return []int{n, h, w, block, block, c / block / block}, []int{n, h * block, w * block, c / block / block}
	}),
	tf.SpaceToBatchND: mapping(spaceToBatch),
	tf.BatchToSpaceND: mapping(batchToSpace),
}

func movingDepth(shapes func(n, h, w, c, block int) (split, joined []int)) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value {
		format := tf.FormatOf(l.op)
		x = l.channelsLast(x, format)
		split, joined := shapes(x.Dim(0), x.Dim(1), x.Dim(2), x.Dim(3), l.op.Int("block_size"))
		return l.inFormat(l.Reshape(l.Transpose(l.Reshape(x, split...), 0, 1, 3, 2, 4, 5), joined...), format)
	})
}

// margins returns the paddings or crops of the spatial axes, with zeros for the other axes of x.
func (l lowering) margins(x *ir.Value) (low, high []int) {
	all := make([]int, 2*x.Rank())
	copy(all[2:], l.ints(2))
	return tf.Pairs(all)
}

func spaceToBatch(l lowering, x *ir.Value) *ir.Value {
	block := l.ints(1)
	low, high := l.margins(x)
	x = l.Pad(x, l.zero(x), low, high, nil)
	shape, offsets, blocks := []int{x.Dim(0)}, []int{}, []int{0}
	for i, size := range block {
		shape, blocks, offsets = append(shape, x.Dim(i+1)/size, size), append(blocks, 2*i+1), append(offsets, 2*i+2)
	}
	shape = append(shape, dense.Count(x.Shape()[len(block)+1:]))
	return reshape(l, l.Transpose(l.Reshape(x, shape...), slices.Concat(offsets, blocks, []int{len(shape) - 1})...))
}

func batchToSpace(l lowering, x *ir.Value) *ir.Value {
	block, whole := l.ints(1), with(x.Shape(), 0, l.shape()[0])
	shape := slices.Concat(block, whole[:len(block)+1], []int{dense.Count(whole[len(block)+1:])})
	order := []int{len(block)}
	for i, size := range block {
		order = append(order, len(block)+1+i, i)
		whole[i+1] *= size
	}
	x = l.Reshape(l.Transpose(l.Reshape(x, shape...), append(order, len(shape)-1)...), whole...)
	starts, crops := l.margins(x)
	for axis, crop := range crops {
		whole[axis] -= crop
	}
	return l.Slice(x, starts, whole, nil)
}
