package tf

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that make a tensor from a description.
var (
	Fill = pure(ir.Def{
		Name:   "Fill",
		Doc:    "A tensor of shape dims whose elements all equal value.",
		Ports:  "dims: index_type, value: T -> output: T",
		Static: []string{"dims"},
		Infer:  inferFill,
	})
	Empty = pure(ir.Def{
		Name:   "Empty",
		Doc:    "A tensor of zeros.",
		Ports:  "shape: int32 -> output: dtype",
		Attrs:  ir.Attrs{"init": false},
		Static: []string{"shape"},
		Infer:  shapedBy(0),
	})
	ZerosLike = pure(ir.Def{
		Name:   "ZerosLike",
		Doc:    "Zeros in the shape of x.",
		Ports:  "x: T -> y: T",
		Traits: ir.ShapeOnly,
		Infer:  likeInput,
	})
	OnesLike = pure(ir.Def{
		Name:   "OnesLike",
		Doc:    "Ones in the shape of x.",
		Ports:  "x: T -> y: T",
		Traits: ir.ShapeOnly,
		Infer:  likeInput,
	})
	Range = pure(ir.Def{
		Name:   "Range",
		Doc:    "The numbers from start up to limit, by delta.",
		Ports:  "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx",
		Static: []string{"start", "limit", "delta"},
		Infer:  inferRange,
	})
	LinSpace = pure(ir.Def{
		Name:   "LinSpace",
		Doc:    "num evenly spaced numbers from start to stop.",
		Ports:  "start: T, stop: T, num: Tidx -> output: T",
		Static: []string{"num"},
		Infer:  func(c *ir.Inference) { c.Set(0, sizeIn(c, 2)) },
	})
	OneHot = pure(ir.Def{
		Name:   "OneHot",
		Doc:    "A new axis of size depth that has on_value at each index, and off_value elsewhere.",
		Ports:  "indices: TI, depth: int32, on_value: T, off_value: T -> output: T",
		Attrs:  ir.Attrs{"axis": -1},
		Static: []string{"depth"},
		Infer: withShape(func(c *ir.Inference, shape []int) {
			c.Set(0, slices.Insert(shape, ir.Axis(c.Op.Int("axis"), len(shape)+1), sizeIn(c, 1))...)
		}),
	})
)

// fewElements bounds the vectors whose elements a rule spells out.
const fewElements = 64

func inferFill(c *ir.Inference) {
	shape, ranked := sizesIn(c, 0)
	if !ranked {
		return
	}
	c.Set(0, shape...)
	count := ir.Product(shape...)
	if value, ok := c.Partial(1); ok && len(value) == 1 && count >= 0 && count <= fewElements {
		setElements(c, 0, slices.Repeat(value, count))
	}
}

func inferRange(c *ir.Inference) {
	if c.Op.In(0).Type().IsFloat() {
		c.Set(0, floatRangeLength(c.Op))
		return
	}
	start, startOK := c.Int(0)
	limit, limitOK := c.Int(1)
	delta, deltaOK := c.Int(2)
	if !startOK || !limitOK || !deltaOK {
		length := ir.Dynamic
		if startOK && deltaOK && start == 0 && delta == 1 {
			length = sizeIn(c, 1)
		}
		c.Set(0, length)
		return
	}
	checkRange(start, limit, delta)
	step := max(delta, -delta)
	length := (max(limit-start, start-limit) + step - 1) / step
	c.Set(0, length)
	var elements []ir.Partial
	for i := 0; i < length && length <= fewElements; i++ {
		elements = append(elements, knownElement(start+i*delta))
	}
	setElements(c, 0, elements)
}

func floatRangeLength(op *ir.Op) int {
	var numbers []float64
	for _, operand := range op.Operands() {
		if operand.Constant() == nil || operand.Type().Count() != 1 {
			return ir.Dynamic
		}
		numbers = append(numbers, dense.Numbers[float64](operand.Constant().Must())...)
	}
	start, limit, delta := numbers[0], numbers[1], numbers[2]
	checkRange(start, limit, delta)
	steps := (limit - start) / delta
	if op.In(0).Elem() != ir.F64 {
		steps = float64(float32(limit-start) / float32(delta)) // TensorFlow counts in the type of the elements.
	}
	diag.Require(math.Abs(steps) < math.MaxInt32,
		"the range from %v to %v by %v has too many elements", start, limit, delta)
	return int(math.Ceil(math.Abs(steps)))
}

func checkRange[T int | float64](start, limit, delta T) {
	reaches := delta > 0 && start <= limit || delta < 0 && start >= limit
	diag.Require(reaches, "steps of %v do not lead from %v to %v", delta, start, limit)
}
