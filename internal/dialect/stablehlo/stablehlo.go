// Package stablehlo defines StableHLO's ops, a file to a family. Names, attributes and meaning are
// those of the specification's generic form.
//
// Each family has its definitions, typed views of its attributes, and the methods of [Builder] that
// make its ops.
package stablehlo

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// define registers a pure op under its StableHLO name.
func define(def ir.Def) *ir.Def {
	def.Name = "stablehlo." + def.Name
	if def.Traits&(ir.Terminator|ir.Calls) == 0 {
		def.Traits |= ir.Pure
	}
	return ir.Define(def)
}

// Builder adds StableHLO ops whose shapes are static. Like ir.Builder, it throws if an op is wrong. A
// method whose op would change nothing returns its operand.
type Builder struct{ *ir.Builder }

// Region returns a block with arguments of these types, which returns what body builds.
func (b Builder) Region(args []*ir.Type, body func(b Builder, args []*ir.Value) []*ir.Value) *ir.Block {
	block := ir.NewBlock(args...)
	inner := Builder{b.Within(block)}
	inner.Create(ir.State{Def: Return, Operands: body(inner, block.Args())})
	return block
}

// setResult gives a result's shape. It has these elements unless the op states others.
func setResult(c *ir.Inference, result int, elem *ir.Type, shape []int) {
	if result < len(c.Op.Results()) {
		elem = c.Op.Out(result).Elem()
	}
	c.SetType(result, ir.Tensor(elem, shape...))
}

// ranked wraps a shape rule that needs the rank of every operand.
func ranked(rule func(*ir.Inference)) func(*ir.Inference) {
	return func(c *ir.Inference) {
		if !slices.ContainsFunc(c.Op.Operands(), func(v *ir.Value) bool { return v.Rank() < 0 }) {
			rule(c)
		}
	}
}

// commonShape returns the shape that all of values must have.
func commonShape(values []*ir.Value) []int {
	diag.Require(len(values) > 0, "the op needs at least one operand")
	shape := values[0].Shape()
	for _, value := range values[1:] {
		if value.Type() != values[0].Type() {
			shape = ir.SameShape(shape, value.Shape())
		}
	}
	return shape
}

// OtherAxes returns, in order, the axes below rank that no list holds. It throws if the lists hold an
// axis twice, or one that is out of range.
func OtherAxes(rank int, lists ...[]int) []int {
	listed := make([]bool, rank)
	for _, axis := range slices.Concat(lists...) {
		diag.Require(axis >= 0 && axis < rank, "axis %d is out of range for rank %d", axis, rank)
		diag.Require(!listed[axis], "axis %d is named twice", axis)
		listed[axis] = true
	}
	others := []int{}
	for axis, taken := range listed {
		if !taken {
			others = append(others, axis)
		}
	}
	return others
}

// perAxis returns a list attribute that has one item for each of count axes. If it is absent, every
// item is fallback.
func perAxis(op *ir.Op, name string, count, fallback int) []int {
	if op.Attr(name) == nil {
		return slices.Repeat([]int{fallback}, count)
	}
	values := op.Ints(name)
	diag.Require(len(values) == count,
		"attribute %q of %s has %d items, where %d are expected", name, op.Def.ShortName(), len(values), count)
	return values
}

// array returns a copy of values that is never nil, as an attribute.
func array(values []int) []int { return append([]int{}, values...) }

// fields binds the names in a record attribute to the *int and *[]int fields of its typed view.
type fields map[string]any

func (f fields) read(op *ir.Op, attr string) {
	record := ir.AttrOf[ir.Record](op, attr)
	for _, name := range record.Fields.Names() {
		ok := false
		switch field := f[name].(type) {
		case *int:
			*field, ok = record.Fields[name].(int)
		case *[]int:
			*field, ok = record.Fields[name].([]int)
			*field = slices.Clone(*field)
		}
		diag.Require(ok, "attribute %q of %s cannot have %s = %v", attr, op.Def.ShortName(), name, record.Fields[name])
	}
}

func (f fields) record(name string) ir.Record {
	record := ir.Record{Name: "stablehlo." + name, Fields: ir.Attrs{}}
	for name, field := range f {
		switch field := field.(type) {
		case *int:
			record.Fields[name] = *field
		case *[]int:
			if len(*field) > 0 {
				record.Fields[name] = array(*field)
			}
		}
	}
	return record
}

func enum[T ~string](kind string, value T) ir.Enum {
	return ir.Enum{Dialect: "stablehlo", Kind: kind, Value: string(value)}
}

func enumOf[T ~string](op *ir.Op, attr string, cases ...T) T {
	value := T(ir.AttrOf[ir.Enum](op, attr).Value)
	diag.Require(slices.Contains(cases, value),
		"attribute %q of %s is %s, which is not one of %v", attr, op.Def.ShortName(), value, cases)
	return value
}
