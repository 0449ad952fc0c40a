// Package passtest helps to test passes: it builds small programs of tf ops, and runs a program before and
// after a pass.
package passtest

import (
	"math/rand/v2"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Graph builds the function main of a module. Its weights are random, and the same on every run.
type Graph struct {
	*ir.Builder
	Module ir.Module
	// Elem is the element type of inputs and weights.
	Elem *ir.Type

	body   *ir.Block
	random *rand.Rand
}

// Values is what a program returns.
type Values = []*ir.Value

// Program returns the module that build makes of tensors with these elements.
func Program(elem *ir.Type, build func(g *Graph) Values) (m ir.Module, err error) {
	defer diag.Catch(&err)
	body := ir.NewBlock()
	g := &Graph{
		Builder: ir.AtEnd(body, diag.Node("node")),
		Module:  ir.NewModule(),
		Elem:    elem,
		body:    body,
		random:  rand.New(rand.NewPCG(1, 2)),
	}
	g.Create(ir.State{Def: ir.Return, Operands: build(g)})
	g.Module.AddFunc("main", body).Attrs = ir.Attrs{"sym_name": "main"}
	return g.Module, nil
}

// In adds an input. A size of -1 is dynamic.
func (g *Graph) In(shape ...int) *ir.Value { return g.Typed(g.Elem, shape...) }

// Typed adds an input of other elements.
func (g *Graph) Typed(elem *ir.Type, shape ...int) *ir.Value {
	return g.body.AddArg(ir.Tensor(elem, shape...))
}

// Weights adds a random constant.
func (g *Graph) Weights(shape ...int) *ir.Value {
	return tf.ConstantOf(g.Builder, Random(g.random, ir.Tensor(g.Elem, shape...), 0))
}

// Ints adds an int32 constant of any shape.
func (g *Graph) Ints(values []int, shape ...int) *ir.Value {
	return tf.ConstantOf(g.Builder, dense.FromNumbers(tensor.Int32, values, shape...))
}

// Op is Ops for an op with one result.
func (g *Graph) Op(def *ir.Def, items ...any) *ir.Value { return g.Ops(def, items...)[0] }

// Ops adds an op. An item is a value; a float64, for a scalar of the graph's elements; an int or a []int,
// for int32 constants; the op's ir.Attrs; or the element type of its one result.
func (g *Graph) Ops(def *ir.Def, items ...any) Values {
	state := ir.State{Def: def}
	for _, item := range items {
		switch item := item.(type) {
		case ir.Attrs:
			state.Attrs = item
		case *ir.Type:
			state.Results = []*ir.Type{ir.Unranked(item)}
		case float64:
			state.Operands = append(state.Operands, tf.Scalar(g.Builder, g.Elem, item))
		case int:
			state.Operands = append(state.Operands, g.Ints([]int{item}))
		case []int:
			state.Operands = append(state.Operands, g.Ints(item, len(item)))
		default:
			state.Operands = append(state.Operands, item.(*ir.Value))
		}
	}
	return g.Create(state).Results()
}

// Region returns a region with arguments of these types, which yields what build makes.
func (g *Graph) Region(args []*ir.Type, build func(g *Graph, args Values) Values) *ir.Block {
	block, inner := ir.NewBlock(args...), *g
	inner.Builder = g.Within(block)
	inner.Create(ir.State{Def: tf.Yield, Operands: build(&inner, block.Args())})
	return block
}

// Window returns the attributes of a convolution or a pool whose channels are last.
func Window(padding string, strides ...int) ir.Attrs {
	return ir.Attrs{"padding": padding, "strides": Spatial(strides...)}
}

// Spatial returns an attribute that has these values for the spatial axes, and 1 for the others.
func Spatial(values ...int) ir.List { return ir.ListOf(tf.Format{}.Join(1, values, 1)...) }

// Random returns a tensor of a type, with this size for its dynamic axes. Floats lie between -2 and 2.
// Integers lie between -4 and 4, or up to 4 if they have no sign, and are never zero.
func Random(random *rand.Rand, t *ir.Type, dynamicSize int) *tensor.Tensor {
	shape := append([]int{}, t.Shape()...)
	for axis, size := range shape {
		if size < 0 {
			shape[axis] = dynamicSize
		}
	}
	count := dense.Count(shape)
	if t.Elem() == ir.String {
		words := make([]string, count)
		for i := range words {
			words[i] = []string{"", "a", "bc", "def"}[random.IntN(4)]
		}
		return dense.Of(words, shape...)
	}
	if t.IsComplex() {
		parts := Random(random, ir.Tensor(t.Real(), 2*count), 0)
		return diag.Must(tensor.FromBytes(t.DType(), parts.Bytes(), shape...))
	}
	values := make([]float64, count)
	for i := range values {
		switch values[i] = 4*random.Float64() - 2; {
		case t.Elem() == ir.I1:
			values[i] = max(values[i], 0)
		case t.IsUnsigned() || t.IsInteger() && values[i] > 0:
			values[i] = float64(1 + random.IntN(4))
		case t.IsInteger():
			values[i] = float64(-1 - random.IntN(4))
		}
	}
	return dense.FromNumbers(t.DType(), values, shape...)
}
