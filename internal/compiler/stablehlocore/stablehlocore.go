// Package stablehlocore reduces StableHLO, CHLO and the checks to the core that every device has: static ops on
// the element types of package tensor.
//
// Structure goes first, in passes that need no shapes: tuples, tokens and custom calls. The rest is
// expanded op by op once shapes are static, by package tostablehlo, since a special function becomes the tf op
// that already computes it.
package stablehlocore

import (
	"maps"
	"slices"

	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// expansion is a rule's view of one op, with a builder that inserts before it.
type expansion struct {
	hlo.Builder
	op *ir.Op
}

func before(op *ir.Op) expansion { return expansion{hlo.Builder{Builder: ir.Before(op)}, op} }

func (e expansion) in(operand int) *ir.Value { return e.op.In(operand) }

// elem returns the elements of the first result.
func (e expansion) elem() *ir.Type { return e.op.Out(0).Elem() }

// rule builds the values that replace an op's results.
type rule func(e expansion) []*ir.Value

type rules map[*ir.Def]rule

func one(build func(e expansion) *ir.Value) rule {
	return func(e expansion) []*ir.Value { return []*ir.Value{build(e)} }
}

var allRules = func() rules {
	all := rules{}
	families := []rules{shapeRules, derivedRules, normRules, randomRules, checkRules, functionRules(), chloRules}
	for _, family := range families {
		maps.Copy(all, family)
	}
	return all
}()

// Covers reports whether an op is core or can be expanded, once its shapes and Static operands are known.
func Covers(op *ir.Op) bool {
	if allRules[op.Def] == nil && !isCore(op) {
		return false
	}
	hasNoDType := func(v *ir.Value) bool { return !v.Type().IsNumeric() || v.Type().DType() == 0 }
	return !slices.ContainsFunc(valuesOf(op), hasNoDType)
}

func isCore(op *ir.Op) bool {
	const selfContained = ir.Pure | ir.Terminator | ir.Calls
	isOwn := op.Is(hlo.Guard, hlo.Stored)
	return isOwn || op.Def.Dialect() == hlo.Constant.Dialect() && op.Def.Traits&selfContained != 0
}

// Needs reports whether an op must be expanded before a device can run it.
func Needs(op *ir.Op) bool {
	if allRules[op.Def] != nil {
		return true
	}
	return isCore(op) && !op.Is(hlo.Stored) && (Encoded(op) || promotes(op) || reinterpretsBools(op))
}

// Expand adds, before an op that Needs it, the values that stand for its results. What it adds may need
// expanding in turn, and may be tf ops. Shapes must be static. The op may lose its regions.
func Expand(op *ir.Op) []*ir.Value {
	e := before(op)
	if counterpart, ok := hlo.Static(op); ok {
		return e.Create(counterpart).Results()
	}
	switch {
	case promotes(op):
		return promote(e)
	case op.Is(hlo.BitcastConvert):
		return []*ir.Value{bitcast(e)}
	case Encoded(op) && !seesEncoding(op):
		return throughCodec(e)
	}
	return allRules[op.Def](e)
}

func valuesOf(op *ir.Op) []*ir.Value { return slices.Concat(op.Operands(), op.Results()) }

// tf adds an op of the tf dialect, for package tostablehlo to lower.
func (e expansion) tf(def *ir.Def, operands ...*ir.Value) *ir.Value {
	return e.Make(def, nil, operands...)
}

// shift shifts integers by a constant.
func (e expansion) shift(def *ir.Def, x *ir.Value, count int) *ir.Value {
	return e.Binary(def, x, e.LikeInt(x, int64(count)))
}

// low keeps the lowest bits of integers.
func (e expansion) low(x *ir.Value, count int) *ir.Value { return e.And(x, e.LikeInt(x, 1<<count-1)) }

// along repeats a vector to the shape of x, along one axis.
func (e expansion) along(vector, x *ir.Value, axis int) *ir.Value {
	return e.BroadcastInDim(vector, x.Shape(), axis)
}
