package tfliteops

import (
	"github.com/tensorlathe/lathe/internal/compiler/decompose"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// alternatives holds, for a tf op that no mapping takes, the lowerings that only TFLite needs. They
// are tried in order.
var alternatives = map[*ir.Def][]recipe{}

func alternative(way recipe, defs ...*ir.Def) {
	for _, def := range defs {
		alternatives[def] = append(alternatives[def], way)
	}
}

func decomposed(b builder, op *ir.Op) []*ir.Value {
	only(decompose.Has(op.Def))
	results, ok := decompose.Expand(b.IR(), op)
	known(ok)
	return results
}

// like adds an op of another kind with the attributes and the result types of op.
func (b builder) like(op *ir.Op, def *ir.Def, operands ...*ir.Value) []*ir.Value {
	return b.Create(ir.State{Def: def, Attrs: op.Attrs, Operands: operands, Results: ir.Types(op.Results())}).Results()
}

func init() {
	alternative(func(_ builder, op *ir.Op) []*ir.Value { return op.Operands() }, tf.EnsureShape)
	alternative(one(toBool), tf.ToBool)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		return b.Reduce(tf.Prod, b.MakeTyped(tf.Shape, ir.Unranked(op.Out(0).Elem()), nil, op.In(0)), false, 0)
	}), tf.Size)
	alternative(func(b builder, op *ir.Op) (shapes []*ir.Value) {
		for i, x := range op.Operands() {
			shapes = append(shapes, b.MakeTyped(tf.Shape, op.Out(i).Type(), nil, x))
		}
		return shapes
	}, tf.ShapeN)
	alternative(one(func(b builder, op *ir.Op) *ir.Value {
		only(op.In(0).Type().IsNumeric())
		value := b.Scalar(op.In(0).Elem(), map[*ir.Def]float64{tf.OnesLike: 1}[op.Def])
		if shape := op.In(0).Type(); shape.Static() {
			return b.Op(tf.Fill, shape.Shape(), value)
		}
		return b.Op(tf.Fill, b.Op(tf.Shape, op.In(0)), value)
	}), tf.OnesLike, tf.ZerosLike)
}

func toBool(b builder, op *ir.Op) *ir.Value {
	x := op.In(0)
	switch {
	case tfbuild.Rank(x) > 0:
		return b.Op(tf.Greater, b.Op(tf.Size, x), 0)
	case x.Elem() == ir.I1:
		return x
	}
	return b.Op(tf.NotEqual, x, b.Zeros(x.Type()))
}
