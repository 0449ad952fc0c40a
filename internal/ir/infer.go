package ir

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// In a shape rule, a negative size is dynamic. Dynamic itself equals no other size; each size below it
// is a symbol, and dynamic dimensions with the same symbol are equal. A rule keeps that knowledge just by
// copying sizes.

// Partial is an element of a small integer tensor, such as a shape vector, that may be dynamic.
type Partial struct {
	Known bool
	Value int // The integer if it is known, or else a dynamic dimension.
}

// PartialOf returns the element that equals a size.
func PartialOf(size int) Partial { return Partial{Known: size >= 0, Value: size} }

// Size returns the element as a size. A negative integer, such as Reshape's -1, is Dynamic.
func (p Partial) Size() int {
	if p.Known {
		return max(p.Value, Dynamic)
	}
	return p.Value
}

// maxPartial bounds the vectors whose elements are followed one by one.
const maxPartial = 64

// Facts holds what shape inference knows beyond types: which dynamic dimensions are equal, and the known
// elements of shape vectors. A nil *Facts knows only types and constants.
type Facts struct {
	shapes   map[*Value][]int
	partials map[*Value][]Partial
	symbols  int
}

// NewFacts returns an empty set of facts.
func NewFacts() *Facts {
	return &Facts{shapes: map[*Value][]int{}, partials: map[*Value][]Partial{}}
}

// Shape returns a copy of a value's sizes, with symbols for the dynamic ones.
func (f *Facts) Shape(v *Value) []int {
	shape := v.Shape()
	if f == nil || v.typ.Static() || !v.typ.ranked {
		return shape
	}
	remembered := f.shapes[v]
	for axis, size := range shape {
		switch {
		case size >= 0:
		case len(remembered) == len(shape) && remembered[axis] < Dynamic:
			shape[axis] = remembered[axis]
		default:
			f.symbols++
			shape[axis] = Dynamic - f.symbols
		}
	}
	f.shapes[v] = shape
	return slices.Clone(shape)
}

// Partial returns the elements of a small integer tensor of static shape, dynamic where they are not
// known. It reports false for any other value.
func (f *Facts) Partial(v *Value) ([]Partial, bool) {
	count := v.typ.Count()
	if !v.typ.IsInteger() || count < 0 || count > maxPartial {
		return nil, false
	}
	if f != nil && len(f.partials[v]) == count {
		return slices.Clone(f.partials[v]), true
	}
	elements := slices.Repeat([]Partial{PartialOf(Dynamic)}, count)
	if values, ok := v.Ints(); ok {
		for i, value := range values {
			elements[i] = Partial{true, value}
		}
	}
	return elements, true
}

// Forget drops what is known of a value, as when a loop's argument is found to vary.
func (f *Facts) Forget(v *Value) {
	delete(f.shapes, v)
	delete(f.partials, v)
}

// Infer runs the op's shape rule and returns its result types, remembering what else the rule found.
// The types combine what the rule infers with the present types. The op is not changed.
func (f *Facts) Infer(op *Op) (types []*Type, err error) {
	err = diag.Try(op.Loc, func() { types = f.infer(op) })
	return types, err
}

func (f *Facts) infer(op *Op) []*Type {
	c := &Inference{Op: op, facts: f, types: Types(op.results)}
	if f != nil {
		for _, result := range op.results {
			f.Forget(result)
		}
	}
	if op.Def.Infer != nil {
		op.Def.Infer(c)
	}
	return c.types
}

// Inference is a shape rule's view of one op. Operand indices that are negative count from the end.
type Inference struct {
	Op    *Op
	facts *Facts
	types []*Type
}

// Shape returns a copy of an operand's sizes, and whether its rank is known.
func (c *Inference) Shape(operand int) (shape []int, ranked bool) {
	v := c.Op.In(operand)
	return c.facts.Shape(v), v.typ.ranked
}

// ShapeOfRank returns the sizes of an operand that must have this rank. They are dynamic if even its
// rank is not known.
func (c *Inference) ShapeOfRank(operand, rank int) []int {
	shape, ranked := c.Shape(operand)
	if !ranked {
		return DynamicShape(rank)
	}
	if len(shape) != rank {
		diag.Throwf("%s needs rank %d for operand %d, but it is %s",
			c.Op.Def.ShortName(), rank, operand, c.Op.In(operand).typ.Describe())
	}
	return shape
}

// Partial returns what is known of the elements of an operand; see Facts.Partial.
func (c *Inference) Partial(operand int) ([]Partial, bool) { return c.facts.Partial(c.Op.In(operand)) }

// Ints returns the elements of an integer operand if all are known.
func (c *Inference) Ints(operand int) ([]int, bool) {
	elements, ok := c.Partial(operand)
	if !ok {
		return c.Op.In(operand).Ints()
	}
	values := make([]int, len(elements))
	for i, element := range elements {
		if !element.Known {
			return nil, false
		}
		values[i] = element.Value
	}
	return values, true
}

// Int returns the one element of an integer operand if it is known.
func (c *Inference) Int(operand int) (int, bool) {
	values, ok := c.Ints(operand)
	if !ok {
		return 0, false
	}
	diag.Require(len(values) == 1,
		"operand %d of %s must hold one integer, but holds %d", operand, c.Op.Def.ShortName(), len(values))
	return values[0], true
}

// AsShape reads an operand as a shape vector, and reports whether its length is known.
func (c *Inference) AsShape(operand int) (shape []int, ranked bool) {
	elements, ok := c.Partial(operand)
	shape = make([]int, len(elements))
	for i, element := range elements {
		shape[i] = element.Size()
	}
	return shape, ok
}

// Set gives a result's shape. Its elements are those that its port declares.
func (c *Inference) Set(result int, shape ...int) {
	c.SetType(result, Tensor(c.types[result].Elem(), shape...))
	if c.facts != nil && slices.ContainsFunc(shape, func(size int) bool { return size < Dynamic }) {
		c.facts.shapes[c.Op.results[result]] = slices.Clone(shape)
	}
}

// SetLike gives a result the shape of an operand, as far as that is known.
func (c *Inference) SetLike(result, operand int) {
	if shape, ranked := c.Shape(operand); ranked {
		c.Set(result, shape...)
	}
}

// SetType gives a result's whole type. While an op whose ports do not declare its result types is being
// built, setting the next index adds a result.
func (c *Inference) SetType(result int, typ *Type) {
	if result == len(c.types) && c.Op.block == nil {
		c.types = append(c.types, typ)
		return
	}
	if result >= len(c.types) {
		diag.Throwf("%s has only %d results", c.Op.Def.ShortName(), len(c.types))
	}
	refined := Refine(c.types[result], typ)
	if refined == nil {
		diag.Throwf("%s gives %s, where the model states %s",
			c.Op.Def.ShortName(), typ.Describe(), c.types[result].Describe())
	}
	c.types[result] = refined
}

// SetPartial records what is known of the elements of a small integer result.
func (c *Inference) SetPartial(result int, elements []Partial) {
	if c.facts != nil && len(elements) <= maxPartial {
		c.facts.partials[c.Op.results[result]] = elements
	}
}
