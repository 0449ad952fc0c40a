package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that add margins. paddings has a row for each axis: the sizes before and after.
var (
	Pad       = padding("Pad", "", "Pads with zeros.")
	PadV2     = padding("PadV2", ", constant_values: T", "Pads with a scalar.")
	MirrorPad = padding("MirrorPad", "",
		"Pads with a reflection, which repeats the edge if mode is SYMMETRIC, and does not if it is REFLECT.")
)

// MirrorPadGrad takes margins away again.
var MirrorPadGrad = pure(ir.Def{
	Name:   "MirrorPadGrad",
	Doc:    "The gradient of MirrorPad.",
	Ports:  "input: T, paddings: Tpaddings -> output: T",
	Static: []string{"paddings"},
	Infer: withShape(func(c *ir.Inference, shape []int) {
		low, high := Pairs(sizesOfLength(c, 1, 2*len(shape)))
		for axis, size := range shape {
			shape[axis] = ir.Dynamic
			if margins := ir.Sum(low[axis], high[axis]); size >= 0 && margins >= 0 {
				diag.Require(margins <= size, "margins of %d elements do not fit an axis of size %d", margins, size)
				shape[axis] = size - margins
			}
		}
		c.Set(0, shape...)
	}),
})

func padding(name, operands, doc string) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "input: T, paddings: Tpaddings" + operands + " -> output: T",
		Static: []string{"paddings"},
		Infer:  inferPad,
	})
}

// Pairs splits a list of margins, flattened from rows of two, into those before and those after.
func Pairs(margins []int) (low, high []int) {
	low, high = make([]int, len(margins)/2), make([]int, len(margins)/2)
	for i := range low {
		low[i], high[i] = margins[2*i], margins[2*i+1]
	}
	return low, high
}

func inferPad(c *ir.Inference) {
	rank := max(c.Op.In(0).Rank(), c.ShapeOfRank(1, 2)[0])
	if rank < 0 {
		return
	}
	shape := c.ShapeOfRank(0, rank)
	low, high := Pairs(sizesOfLength(c, 1, 2*rank))
	for axis, size := range shape {
		shape[axis] = ir.Sum(low[axis], size, high[axis])
	}
	c.Set(0, shape...)
}
