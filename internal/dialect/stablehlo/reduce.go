package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that combine or order elements with a region on scalars.
var (
	Reduce = define(ir.Def{
		Name:    "reduce",
		Doc:     "Combines the elements along dimensions, starting from init_values.",
		Ports:   "inputs..., init_values... -> results...",
		Regions: 1,
		Infer: ranked(func(c *ir.Inference) {
			shape := reducedShape(c.Op)
			setCombined(c, len(c.Op.Operands())/2, dense.Pick(shape, OtherAxes(len(shape), c.Op.Ints("dimensions"))))
		}),
	})
	ReduceWindow = define(ir.Def{
		Name:    "reduce_window",
		Doc:     "Combines the elements of each window. Padding and holes hold init_values.",
		Ports:   "inputs..., init_values... -> results...",
		Regions: 1,
		Infer: ranked(func(c *ir.Inference) {
			shape := reducedShape(c.Op)
			setCombined(c, len(c.Op.Operands())/2, WindowOf(c.Op).Positions(shape))
		}),
	})
	SelectAndScatter = define(ir.Def{
		Name:    "select_and_scatter",
		Doc:     "Combines each element of source into the element that the first region picks from its window.",
		Ports:   "operand: T, source: T, init_value: T -> result: T",
		Regions: 2,
		Infer: ranked(func(c *ir.Inference) {
			ir.SameShape(c.Op.In(1).Shape(), WindowOf(c.Op).Positions(c.Op.In(0).Shape()))
			c.ShapeOfRank(2, 0)
			checkRegion(c.Op.Regions()[0], 2, 1)
			checkRegion(c.Op.Regions()[1], 2, 1)
			c.SetLike(0, 0)
		}),
	})
	Sort = define(ir.Def{
		Name: "sort",
		Doc: "Sorts the inputs together along dimension. " +
			"The region reports whether one element comes before another.",
		Ports:   "inputs: T... -> results: T...",
		Regions: 1,
		Attrs:   ir.Attrs{"dimension": -1, "is_stable": false},
		Infer: ranked(func(c *ir.Inference) {
			shape := commonShape(c.Op.Operands())
			ir.Axis(c.Op.Int("dimension"), len(shape))
			checkRegion(c.Op.Regions()[0], 2*len(c.Op.Operands()), 1)
			for i := range c.Op.Operands() {
				c.Set(i, shape...)
			}
		}),
	})
)

func reducedShape(op *ir.Op) []int {
	diag.Require(len(commonShape(op.Port("init_values"))) == 0, "initial values must be scalars")
	return commonShape(op.Port("inputs"))
}

// setCombined gives count results this shape, and the elements that the op's region returns.
func setCombined(c *ir.Inference, count int, shape []int) {
	body := c.Op.Regions()[0]
	checkRegion(body, 2*count, count)
	for i, returned := range body.Returned() {
		c.SetType(i, ir.Tensor(returned.Elem(), shape...))
	}
}

// Combiner returns the binary op that a region of two scalars applies to them, if that is all it does.
func Combiner(region *ir.Block) (def *ir.Def, ok bool) {
	op, args := region.First(), region.Args()
	if len(args) != 2 || op.Next() != region.Last() {
		return nil, false
	}
	if len(op.Attrs) > 0 || !slices.Equal(region.Returned(), op.Results()) {
		return nil, false
	}
	swapped := op.Has(ir.Commutative) && slices.Equal(op.Operands(), []*ir.Value{args[1], args[0]})
	if !op.Has(ir.Elementwise) || !swapped && !slices.Equal(op.Operands(), args) {
		return nil, false
	}
	return op.Def, true
}

// Replaces reports whether a scatter's region just returns the update.
func Replaces(region *ir.Block) bool {
	return len(region.Args()) == 2 && slices.Equal(region.Returned(), region.Args()[1:])
}

// combiner returns a region that applies a binary op or, if that is nil, returns its second argument.
func (b Builder) combiner(def *ir.Def, elem *ir.Type) *ir.Block {
	return b.Region([]*ir.Type{ir.Tensor(elem), ir.Tensor(elem)}, func(b Builder, args []*ir.Value) []*ir.Value {
		if def == nil {
			return args[1:]
		}
		return []*ir.Value{b.Binary(def, args[0], args[1])}
	})
}

// Identity adds the scalar that changes nothing under Add, Mul, Max, Min, And or Or.
func (b Builder) Identity(combine *ir.Def, elem *ir.Type) *ir.Value {
	switch combine {
	case Mul:
		return b.Scalar(elem, 1)
	case Max:
		return b.Lowest(elem)
	case Min:
		return b.Highest(elem)
	case And:
		return b.ConstantOf(dense.FromNumbers(elem.DType(), []int{-1}))
	}
	return b.Scalar(elem, 0)
}

// Reduce combines the elements of x along some axes with a binary op, starting from its identity.
func (b Builder) Reduce(combine *ir.Def, x *ir.Value, axes ...int) *ir.Value {
	if len(axes) == 0 {
		return x
	}
	return b.Create(ir.State{
		Def: Reduce, Operands: []*ir.Value{x, b.Identity(combine, x.Elem())},
		Attrs: ir.Attrs{"dimensions": array(axes)}, Regions: []*ir.Block{b.combiner(combine, x.Elem())},
	}).Out(0)
}

// ReduceWindow combines the elements of each window with a binary op, starting from its identity.
func (b Builder) ReduceWindow(combine *ir.Def, x *ir.Value, w Window) *ir.Value {
	attrs := w.attrs(x.Rank())
	attrs["window_dimensions"] = array(w.Sizes)
	attrs["base_dilations"] = orAll(w.BaseDilations, x.Rank(), 1)
	attrs["window_dilations"] = orAll(w.Dilations, x.Rank(), 1)
	return b.Create(ir.State{
		Def: ReduceWindow, Operands: []*ir.Value{x, b.Identity(combine, x.Elem())},
		Attrs: attrs, Regions: []*ir.Block{b.combiner(combine, x.Elem())},
	}).Out(0)
}

// SelectAndScatter adds each element of source to the place of one element of its window in x: an
// element stays the choice while it has the relation keep to those that follow.
func (b Builder) SelectAndScatter(x, source *ir.Value, w Window, keep Direction) *ir.Value {
	scalar := ir.Tensor(x.Elem())
	choose := b.Region([]*ir.Type{scalar, scalar}, func(b Builder, args []*ir.Value) []*ir.Value {
		return []*ir.Value{b.Compare(keep, args[0], args[1])}
	})
	return b.Create(ir.State{
		Def:      SelectAndScatter,
		Operands: []*ir.Value{x, source, b.Full(scalar, 0)},
		Attrs:    w.attrs(x.Rank()).With("window_dimensions", array(w.Sizes)),
		Regions:  []*ir.Block{choose, b.combiner(Add, x.Elem())},
	}).Out(0)
}

// Sort sorts inputs together, stably, by the elements of the first.
func (b Builder) Sort(axis int, before func(b Builder, x, y *ir.Value) *ir.Value, inputs ...*ir.Value) []*ir.Value {
	var pairs []*ir.Type
	for _, input := range inputs {
		pairs = append(pairs, ir.Tensor(input.Elem()), ir.Tensor(input.Elem()))
	}
	compare := func(b Builder, args []*ir.Value) []*ir.Value { return []*ir.Value{before(b, args[0], args[1])} }
	comparator := b.Region(pairs, compare)
	return b.Create(ir.State{
		Def:      Sort,
		Operands: inputs,
		Attrs:    ir.Attrs{"dimension": axis, "is_stable": true},
		Regions:  []*ir.Block{comparator},
	}).Results()
}
