package capacity

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// maxElements bounds the integer tensors whose elements are followed as sizes.
const maxElements = 32

// value is what stands for a value of the source.
type value struct {
	elem *ir.Type
	dims []*size
	// padded is at least as large as dims along each axis, and just as large where a dimension is constant. It is
	// nil until a reader needs it if elements or unflattened is set: use padder.tensor.
	padded *ir.Value
	// elements are the values, if those are sizes.
	elements []*size
	// unflattened is the same elements before their leading axes were merged into the rows of a matrix.
	unflattened *value
}

func (v *value) rank() int { return len(v.dims) }

func (v *value) isLive(axis int) bool { return !v.dims[axis].isConstant() }

func (v *value) liveAxes() []int {
	return slices.DeleteFunc(dense.Iota(v.rank()), func(axis int) bool { return !v.isLive(axis) })
}

func (v *value) isPadded() bool { return slices.ContainsFunc(v.dims, isLive) }

// varies reports whether a value's shape, or its elements as sizes, differ between calls.
func (v *value) varies() bool { return v.isPadded() || slices.ContainsFunc(v.elements, isLive) }

func isLive(s *size) bool { return !s.isConstant() }

func examples(sizes []*size) []int { return dense.Map(sizes, func(s *size) int { return s.example }) }

// padder builds the padded function.
type padder struct {
	hlo.Builder
	*sizes
	env      *ir.Env
	function *Function
	values   map[*ir.Value]*value
	extras   map[Extra]*ir.Value
}

func (p *padder) addInputs(args []*ir.Value, inputs []Input, capacities []int) {
	place := 0
	for i, input := range inputs {
		var numbers []*size
		for _, number := range AppendSizes(nil, input) {
			if capacities[place] > 0 {
				numbers = append(numbers, p.symbol(place, number, capacities[place]))
			} else {
				numbers = append(numbers, p.constant(number))
			}
			place++
		}
		v := &value{elem: args[i].Elem(), dims: numbers[:len(input.Shape)]}
		p.requireType(v, args[i].Type())
		switch {
		case input.Value == nil:
			shape := dense.Map(v.dims, func(s *size) int { return s.high })
			v.padded = p.function.Body.AddArg(ir.Tensor(v.elem, shape...))
		case v.isPadded():
			diag.Throwf("a list of sizes varies in length")
		case HasSizes(input.Value):
			v.elements = numbers[len(input.Shape):]
		default:
			v = p.static(tf.ConstantOf(p.Builder.Builder, input.Value))
		}
		p.values[args[i]] = v
	}
}

// requireType holds a value to the dimensions that the source states for it.
func (p *padder) requireType(v *value, stated *ir.Type) {
	diag.Require(!stated.Ranked() || stated.Rank() == v.rank(), "a value's rank differs from what the model states")
	for axis, dim := range stated.Shape() {
		if dim >= 0 {
			p.unify(v.dims[axis], p.constant(dim))
		}
	}
}

func (p *padder) rewrite(op *ir.Op) {
	in := dense.Map(op.Operands(), func(v *ir.Value) *value { return p.values[v] })
	for i, result := range p.apply(op, in) {
		p.requireType(result, op.Out(i).Type())
		p.values[op.Out(i)] = result
	}
}

func (p *padder) apply(op *ir.Op, in []*value) []*value {
	if op.Has(ir.Forwards) {
		return in
	}
	if results := p.onSizes(op, in); results != nil {
		return results
	}
	if result := p.onRows(op, in); result != nil {
		return []*value{result}
	}
	needsRule := slices.ContainsFunc(in, (*value).isPadded)
	for _, operand := range op.StaticOperands() {
		needsRule = needsRule || p.values[operand].varies()
	}
	if !needsRule {
		return p.unchanged(op, in)
	}
	rule := rules[op.Def]
	if rule == nil && op.Has(ir.Elementwise) {
		rule = one(elementwise)
	}
	if rule == nil {
		refuse(op)
	}
	return rule(site{padder: p, op: op, in: in})
}

func refuse(op *ir.Op) { diag.Throwf("this %s cannot work on a padded dimension", op.Def.ShortName()) }

// unchanged copies an op that sees no padding, and folds it if it may be computing sizes.
func (p *padder) unchanged(op *ir.Op, in []*value) []*value {
	mapping := ir.Mapping{}
	for _, read := range op.Reads() {
		if p.values[read].isPadded() {
			refuse(op)
		}
		mapping[read] = p.tensor(p.values[read])
	}
	clone := p.Insert(op.Clone(mapping))
	if clone.Has(ir.ConstantLike) {
		return []*value{p.static(clone.Out(0))}
	}
	for i, typ := range diag.Must((*ir.Facts)(nil).Infer(clone)) {
		clone.Out(i).SetType(typ)
	}
	if folded, ok := p.fold(clone); ok {
		return dense.Map(folded, func(c *ir.Constant) *value { return p.static(tf.Constant(p.Builder.Builder, c)) })
	}
	return dense.Map(clone.Results(), p.static)
}

func (p *padder) fold(op *ir.Op) (results []*ir.Constant, ok bool) {
	operands := dense.Map(op.Operands(), (*ir.Value).Constant)
	isLarge := func(v *ir.Value) bool { return !v.Type().Static() || v.Type().Count() > maxElements }
	if !op.IsPure() || len(op.Regions()) > 0 || slices.Contains(operands, nil) {
		return nil, false
	}
	if slices.ContainsFunc(op.Results(), isLarge) {
		return nil, false
	}
	return p.env.Evaluator.Evaluate(op, operands)
}

// static returns a value that has no padding.
func (p *padder) static(x *ir.Value) *value {
	diag.Require(x.Type().Static(), "a shape does not follow from the sizes")
	v := &value{elem: x.Elem(), dims: dense.Map(x.Shape(), p.constant), padded: x}
	if c := x.Constant(); c != nil && isIndex(v.elem) && x.Type().Count() <= maxElements {
		v.elements = append([]*size{}, dense.Map(c.Ints(), p.constant)...)
	}
	return v
}

func isIndex(elem *ir.Type) bool { return elem == ir.I32 || elem == ir.I64 }

// wrap returns the value that is the leading box of x. Padding along a constant dimension is cut off.
func (p *padder) wrap(x *ir.Value, dims []*size) *value {
	diag.Assert(x.Rank() == len(dims), "a padded value of rank %d has %d sizes", x.Rank(), len(dims))
	for axis, dim := range dims {
		p.requireAtMost(p.constant(0), dim)
		p.requireAtMost(dim, p.constant(x.Dim(axis)))
		if dim.isConstant() {
			x = p.resize(x, axis, dim.constant)
		} else {
			dim.high = min(dim.high, x.Dim(axis)) // A condition now ensures it.
		}
	}
	return &value{elem: x.Elem(), dims: dims, padded: x}
}

// resize cuts or pads one axis of x.
func (p *padder) resize(x *ir.Value, axis, length int) *ir.Value {
	switch {
	case length < x.Dim(axis):
		return p.SliceAxis(x, axis, 0, length)
	case length > x.Dim(axis):
		high := with(make([]int, x.Rank()), axis, length-x.Dim(axis))
		return p.Pad(x, p.Scalar(x.Elem(), 0), nil, high, nil)
	}
	return x
}

// capacityOf returns the length of an axis that can hold a size.
func (p *padder) capacityOf(s *size) int {
	if s.isConstant() {
		return s.constant
	}
	return max(p.canonical(s).high, 1)
}

// tensor returns the padded tensor of a value.
func (p *padder) tensor(v *value) *ir.Value {
	switch {
	case v.padded != nil:
	case v.unflattened != nil:
		v.padded = p.repack(v.unflattened, v.dims).padded
	case !v.varies():
		elements := dense.FromNumbers(v.elem.DType(), examples(v.elements), examples(v.dims)...)
		v.padded = tf.ConstantOf(p.Builder.Builder, elements)
	default:
		items := dense.Map(v.elements, func(s *size) *ir.Value { return p.Reshape(p.scalar(s, v.elem), 1) })
		v.padded = p.Reshape(p.Concatenate(0, items...), examples(v.dims)...)
	}
	return v.padded
}

// scalar returns a size as a number in the function.
func (p *padder) scalar(s *size, elem *ir.Type) *ir.Value {
	if s.isConstant() {
		return p.ConstantOf(dense.FromNumbers(elem.DType(), []int{s.constant}))
	}
	return p.Convert(p.extra(small(s), ir.Tensor(ir.I32)), elem)
}

func (p *padder) extra(s *size, typ *ir.Type) *ir.Value {
	extra, f := Extra{Type: typ, size: p.canonical(s)}, p.function
	if p.extras[extra] == nil {
		if typ.Elem() == ir.I1 {
			f.Padding.Masks = append(f.Padding.Masks, len(f.Body.Args()))
		}
		p.extras[extra] = f.Body.AddArg(typ)
		f.Extras = append(f.Extras, extra)
	}
	return p.extras[extra]
}

// mask returns a value's tensor with a scalar in place of the padding along some axes.
func (p *padder) mask(v *value, fill *ir.Value, axes ...int) *ir.Value {
	x := p.tensor(v)
	for _, axis := range axes {
		if v.isLive(axis) {
			isLive := p.extra(v.dims[axis], ir.Tensor(ir.I1, x.Dim(axis)))
			x = p.Select(p.BroadcastInDim(isLive, x.Shape(), axis), x, p.BroadcastInDim(fill, x.Shape()))
		}
	}
	return x
}

// filled returns a value's tensor with a number in place of all its padding.
func (p *padder) filled(v *value, number float64) *ir.Value {
	return p.mask(v, p.Scalar(v.elem, number), v.liveAxes()...)
}

// whole is for an op that reads all of a tensor. Without a mask, a device would have to compute the padding for it.
func (p *padder) whole(v *value) *ir.Value {
	if producer := p.tensor(v).Producer(); producer == nil || !v.isPadded() {
		return v.padded
	}
	return p.filled(v, 0)
}

// with returns a copy of a list with one item changed.
func with[T any](items []T, index int, item T) []T {
	items = slices.Clone(items)
	items[index] = item
	return items
}
