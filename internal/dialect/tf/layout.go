package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that change a tensor's shape, or the order of its elements.
var (
	Reshape = pure(ir.Def{
		Name:   "Reshape",
		Doc:    "The same elements in another shape. One size may be -1, for what is left.",
		Ports:  "tensor: T, shape: Tshape -> output: T",
		Static: []string{"shape"},
		Infer:  inferReshape,
	})
	ExpandDims = pure(ir.Def{
		Name:   "ExpandDims",
		Doc:    "Inserts an axis of size 1.",
		Ports:  "input: T, dim: Tdim -> output: T",
		Static: []string{"dim"},
		Infer:  withShape(inferExpandDims),
	})
	Squeeze = pure(ir.Def{
		Name:  "Squeeze",
		Doc:   "Drops the axes in squeeze_dims or, if that is empty, all of size 1.",
		Ports: "input: T -> output: T",
		Attrs: ir.Attrs{"squeeze_dims": ir.List{}},
		Infer: withShape(inferSqueeze),
	})
	Transpose          = transposing("Transpose", "Axis i of the result is axis perm[i] of x.")
	ConjugateTranspose = transposing("ConjugateTranspose", "Transpose, with each element conjugated.")
	BroadcastTo        = pure(ir.Def{
		Name:   "BroadcastTo",
		Doc:    "Repeats a tensor to a shape, as NumPy would.",
		Ports:  "input: T, shape: Tidx -> output: T",
		Static: []string{"shape"},
		Infer:  inferBroadcastTo,
	})
	Tile = pure(ir.Def{
		Name:   "Tile",
		Doc:    "Repeats a whole tensor along each axis.",
		Ports:  "input: T, multiples: Tmultiples -> output: T",
		Static: []string{"multiples"},
		Infer:  inferTile,
	})
	ReverseV2 = pure(ir.Def{
		Name:   "ReverseV2",
		Doc:    "Reverses some axes.",
		Ports:  "tensor: T, axis: Tidx -> output: T",
		Static: []string{"axis"},
		Infer:  likeInput,
	})
	Reverse = pure(ir.Def{
		Name:   "Reverse",
		Doc:    "Reverses the axes for which dims holds.",
		Ports:  "tensor: T, dims: bool -> output: T",
		Static: []string{"dims"},
		Infer:  likeInput,
	})
	ReverseSequence = pure(ir.Def{
		Name:  "ReverseSequence",
		Doc:   "For item i along batch_dim, reverses the first seq_lengths[i] elements along seq_dim.",
		Ports: "input: T, seq_lengths: Tlen -> output: T",
		Attrs: ir.Attrs{"batch_dim": 0},
		Infer: likeInput,
	})
	Roll = pure(ir.Def{
		Name:   "Roll",
		Doc:    "Shifts along axes; what leaves at one end enters at the other.",
		Ports:  "input: T, shift: Tshift, axis: Taxis -> output: T",
		Static: []string{"axis"},
		Infer:  likeInput,
	})
)

func inferReshape(c *ir.Inference) {
	target, ok := c.Partial(1)
	if !ok {
		return
	}
	shape, rest := make([]int, len(target)), -1
	for axis, element := range target {
		shape[axis] = element.Size()
		if element.Known && element.Value < 0 {
			diag.Require(element.Value == -1 && rest < 0,
				"a shape can have one size of -1, and no other that is negative")
			rest = axis
		}
	}
	if from, ranked := c.Shape(0); ranked {
		if rest >= 0 {
			shape[rest] = remainingSize(from, slices.Delete(slices.Clone(shape), rest, rest+1))
		}
		if have, want := ir.Product(from...), ir.Product(shape...); have >= 0 && want >= 0 && have != want {
			stated := slices.Clone(shape)
			if rest >= 0 {
				stated[rest] = ir.Dynamic
			}
			diag.Throwf("cannot reshape %s, which has %d elements, to %v",
				c.Op.In(0).Type().Describe(), have, tensor.Shape(stated))
		}
	}
	c.Set(0, shape...)
	keepElements(c)
}

// remainingSize returns the size that Reshape's -1 stands for. Dynamic dimensions that are on both sides cancel,
// and so do zeros.
func remainingSize(from, others []int) int {
	divisor := 1
	for _, size := range others {
		switch i := slices.Index(from, size); {
		case size > 0:
			divisor = ir.Product(divisor, size)
		case size == 0:
			from = slices.DeleteFunc(slices.Clone(from), func(size int) bool { return size == 0 })
		case size == ir.Dynamic || i < 0:
			return ir.Dynamic
		default:
			from = slices.Delete(slices.Clone(from), i, i+1)
		}
	}
	dynamic := slices.DeleteFunc(slices.Clone(from), func(size int) bool { return size >= 0 })
	known := ir.Product(slices.DeleteFunc(slices.Clone(from), func(size int) bool { return size < 0 })...)
	switch {
	case len(dynamic) == 0:
		return known / divisor
	case len(dynamic) == 1 && known == divisor && !slices.Contains(others, 0):
		return dynamic[0]
	}
	return ir.Dynamic
}

func inferExpandDims(c *ir.Inference, shape []int) {
	if axis, ok := c.Int(1); ok {
		c.Set(0, slices.Insert(shape, ir.Axis(axis, len(shape)+1), 1)...)
		keepElements(c)
	} else {
		c.Set(0, ir.DynamicShape(len(shape)+1)...)
	}
}

func inferSqueeze(c *ir.Inference, shape []int) {
	axes := Axes(c.Op.Ints("squeeze_dims"), len(shape))
	var kept []int
	for axis, size := range shape {
		switch {
		case slices.Contains(axes, axis):
			diag.Require(size == 1 || size < 0, "cannot squeeze axis %d, whose size is %d", axis, size)
		case len(axes) == 0 && size < 0:
			return
		case len(axes) > 0 || size != 1:
			kept = append(kept, size)
		}
	}
	c.Set(0, kept...)
	keepElements(c)
}

func transposing(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "x: T, perm: Tperm -> y: T",
		Static: []string{"perm"},
		Infer:  inferTranspose,
	})
}

// Permutation checks that axes name each axis once, and returns them with none negative.
func Permutation(axes []int) []int {
	diag.Require(len(Axes(axes, len(axes))) == len(axes), "%v is not a permutation", axes)
	permutation := make([]int, len(axes))
	for i, axis := range axes {
		permutation[i] = ir.Axis(axis, len(axes))
	}
	return permutation
}

func inferTranspose(c *ir.Inference) {
	if axes, ok := c.Ints(1); ok {
		c.Set(0, dense.Pick(c.ShapeOfRank(0, len(axes)), Permutation(axes))...)
	} else if rank := max(c.Op.In(0).Rank(), c.Op.In(1).Type().Count()); rank >= 0 {
		c.Set(0, ir.DynamicShape(rank)...)
	}
}

func inferBroadcastTo(c *ir.Inference) {
	shape, ranked := sizesIn(c, 1)
	if !ranked {
		return
	}
	from, _ := c.Shape(0)
	diag.Require(len(from) <= len(shape), "cannot broadcast %v to %v", tensor.Shape(from), tensor.Shape(shape))
	for i, size := range from {
		if axis := len(shape) - len(from) + i; size >= 0 && size != 1 {
			diag.Require(shape[axis] < 0 || shape[axis] == size,
				"cannot broadcast %v to %v", tensor.Shape(from), tensor.Shape(shape))
			shape[axis] = size
		}
	}
	c.Set(0, shape...)
}

func inferTile(c *ir.Inference) {
	rank := max(c.Op.In(0).Rank(), c.Op.In(1).Type().Count())
	if rank < 0 {
		return
	}
	shape := c.ShapeOfRank(0, rank)
	for axis, multiple := range sizesOfLength(c, 1, rank) {
		shape[axis] = ir.Product(shape[axis], multiple)
	}
	c.Set(0, shape...)
}
