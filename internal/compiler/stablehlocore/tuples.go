package stablehlocore

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FlattenTuples also does away with tokens. Ops with effects keep their order without them.
var FlattenTuples = &ir.Pass{
	Name: "flatten-tuples", Aliases: []string{"stablehlo-flatten-tuple"},
	Doc: "Replaces each tuple by its members, in signatures too, and each token by an empty bool tensor.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for fn := range m.Funcs() {
			if fn.Body().Last() == nil {
				continue
			}
			// The attributes of the arguments and results no longer line up.
			attributed := map[string][]*ir.Value{"arg_attrs": fn.Body().Args(), "res_attrs": fn.Body().Returned()}
			for name, values := range attributed {
				if slices.ContainsFunc(values, func(v *ir.Value) bool { return v.Type().Kind() == ir.TupleKind }) {
					fn.Attrs = fn.Attrs.Without(name)
				}
			}
			flattening{}.block(fn.Body())
		}
		return nil
	},
}

// NoToken is the type that stands for a token, as it does in JAX.
var NoToken = ir.Tensor(ir.I1, 0)

func isStructure(v *ir.Value) bool { return v.Type().Kind() == ir.TupleKind || v.Type() == ir.Token }

func leafTypes(types ...*ir.Type) (leaves []*ir.Type) {
	for _, t := range types {
		switch {
		case t.Kind() == ir.TupleKind:
			leaves = append(leaves, leafTypes(t.Members()...)...)
		case t == ir.Token:
			leaves = append(leaves, NoToken)
		default:
			leaves = append(leaves, t)
		}
	}
	return leaves
}

// flattening holds the tensors that stand for each tuple and token.
type flattening map[*ir.Value][]*ir.Value

func (f flattening) leaves(values []*ir.Value) (leaves []*ir.Value) {
	for _, v := range values {
		if isStructure(v) {
			leaves = append(leaves, f[v]...)
		} else {
			leaves = append(leaves, v)
		}
	}
	return leaves
}

// distribute hands out leaves to the values that they stand for.
func (f flattening) distribute(values, leaves []*ir.Value) {
	for _, v := range values {
		count := len(leafTypes(v.Type()))
		if isStructure(v) {
			f[v] = leaves[:count]
		} else {
			v.ReplaceUses(leaves[0])
		}
		leaves = leaves[count:]
	}
}

func (f flattening) block(block *ir.Block) {
	if args := block.Args(); slices.ContainsFunc(args, isStructure) {
		f.distribute(args, dense.Map(leafTypes(ir.Types(args)...), block.AddArg))
		defer block.RemoveArgs(func(i int) bool { return i < len(args) })
	}
	for op := range block.Ops() {
		for _, region := range op.Regions() {
			f.block(region)
		}
		if slices.ContainsFunc(op.Operands(), isStructure) || slices.ContainsFunc(op.Results(), isStructure) {
			f.distribute(op.Results(), f.results(op))
			op.Erase()
		}
	}
}

func (f flattening) results(op *ir.Op) []*ir.Value {
	operands := f.leaves(op.Operands())
	switch op.Def {
	case hlo.Tuple:
		return operands
	case hlo.GetTupleElement:
		return operands[len(leafTypes(op.In(0).Type().Members()[:op.Int("index")]...)):]
	case hlo.AfterAll, hlo.CreateToken:
		return []*ir.Value{before(op).Full(NoToken, 0)}
	}
	state := ir.State{
		Def:      op.Def,
		Attrs:    op.Attrs,
		Loc:      op.Loc,
		Operands: operands,
		Results:  leafTypes(ir.Types(op.Results())...),
		Regions:  op.TakeRegions(),
	}
	return ir.Before(op).Insert(ir.NewOp(state)).Results()
}
