package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that ask about shapes, or compute with them.
var (
	Shape = pure(ir.Def{
		Name:   "Shape",
		Doc:    "The sizes of a tensor.",
		Ports:  "input: T -> output: out_type",
		Attrs:  ir.Attrs{"out_type": ir.I32},
		Traits: ir.ShapeOnly,
		Infer:  inferShapes,
	})
	ShapeN = pure(ir.Def{
		Name:   "ShapeN",
		Doc:    "The sizes of each of several tensors.",
		Ports:  "input: N*T -> output: N*out_type",
		Attrs:  ir.Attrs{"out_type": ir.I32},
		Traits: ir.ShapeOnly,
		Infer:  inferShapes,
	})
	Size = pure(ir.Def{
		Name:   "Size",
		Doc:    "The number of elements.",
		Ports:  "input: T -> output: out_type",
		Attrs:  ir.Attrs{"out_type": ir.I32},
		Traits: ir.ShapeOnly,
		Infer:  measuring(func(shape []int) int { return ir.Product(shape...) }),
	})
	Rank = pure(ir.Def{
		Name:   "Rank",
		Doc:    "The number of axes.",
		Ports:  "input: T -> output: int32",
		Traits: ir.ShapeOnly,
		Infer:  measuring(func(shape []int) int { return len(shape) }),
	})
	BroadcastArgs = pure(ir.Def{
		Name:  "BroadcastArgs",
		Doc:   "The shape to which two shapes broadcast.",
		Ports: "s0: T, s1: T -> r0: T",
		Infer: inferBroadcastArgs,
	})
	BroadcastGradientArgs = pure(ir.Def{
		Name:   "BroadcastGradientArgs",
		Doc:    "The axes along which each of two shapes is broadcast to meet the other.",
		Ports:  "s0: T, s1: T -> r0: T, r1: T",
		Static: []string{"s0", "s1"},
		Infer:  inferBroadcastAxes,
	})
	ConcatOffset = pure(ir.Def{
		Name:   "ConcatOffset",
		Doc:    "Where each of several shapes starts in their concatenation.",
		Ports:  "concat_dim: int32, shape: N*shape_type -> offset: N*shape_type",
		Static: []string{"concat_dim"},
		Infer: func(c *ir.Inference) {
			requireResults(c, len(c.Op.Operands())-1)
			for i := range c.Op.Results() {
				c.Set(i, c.ShapeOfRank(i+1, 1)...)
			}
		},
	})
	InvertPermutation = pure(ir.Def{
		Name:  "InvertPermutation",
		Doc:   "The y for which y[x[i]] is i.",
		Ports: "x: T -> y: T",
		Infer: func(c *ir.Inference) { c.Set(0, c.ShapeOfRank(0, 1)...) },
	})
	UnravelIndex = pure(ir.Def{
		Name:  "UnravelIndex",
		Doc:   "The coordinates of flat indices in a tensor of shape dims.",
		Ports: "indices: Tidx, dims: Tidx -> output: Tidx",
		Infer: withShape(func(c *ir.Inference, shape []int) { c.Set(0, append(c.ShapeOfRank(1, 1), shape...)...) }),
	})
)

func requireResults(c *ir.Inference, count int) {
	diag.Require(len(c.Op.Results()) == count,
		"%s is given %d tensors, but has %d results", c.Op.Def.ShortName(), count, len(c.Op.Results()))
}

func inferShapes(c *ir.Inference) {
	requireResults(c, len(c.Op.Operands()))
	for i := range c.Op.Operands() {
		if shape, ranked := c.Shape(i); ranked {
			c.Set(i, len(shape))
			setElements(c, i, partialsOf(shape))
		} else {
			c.Set(i, ir.Dynamic)
		}
	}
}

func measuring(measure func(shape []int) int) func(*ir.Inference) {
	return func(c *ir.Inference) {
		c.Set(0)
		if shape, ranked := c.Shape(0); ranked {
			setElements(c, 0, partialsOf([]int{measure(shape)}))
		}
	}
}

func inferBroadcastArgs(c *ir.Inference) {
	x, xOK := sizesIn(c, 0)
	y, yOK := sizesIn(c, 1)
	if !xOK || !yOK {
		c.Set(0, ir.Dynamic)
		return
	}
	shape := ir.Broadcast(x, y)
	c.Set(0, len(shape))
	setElements(c, 0, partialsOf(shape))
}

// BroadcastAxes returns the results of BroadcastGradientArgs, and whether the dynamic dimensions leave them known.
func BroadcastAxes(x, y []int) (axes [2][]int, known bool) {
	rank := len(ir.Broadcast(x, y))
	if slices.Equal(x, y) && !slices.ContainsFunc(x, func(size int) bool { return size < 0 }) {
		return axes, true
	}
	for side, shape := range [][]int{x, y} {
		for axis, size := range append(slices.Repeat([]int{1}, rank-len(shape)), shape...) {
			if size < 0 {
				return axes, false
			}
			if size == 1 {
				axes[side] = append(axes[side], axis)
			}
		}
	}
	return axes, true
}

func inferBroadcastAxes(c *ir.Inference) {
	x, xOK := sizesIn(c, 0)
	y, yOK := sizesIn(c, 1)
	axes, known := BroadcastAxes(x, y)
	for side := range axes {
		if xOK && yOK && known {
			c.Set(side, len(axes[side]))
			setElements(c, side, partialsOf(axes[side]))
		} else {
			c.Set(side, ir.Dynamic)
		}
	}
}
