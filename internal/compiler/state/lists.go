package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// DecomposeLists is for the targets that have no lists. The runtime keeps them, since setting an element
// of a tensor copies all the others.
var DecomposeLists = &ir.Pass{
	Name: "decompose-lists",
	Aliases: []string{
		"tf-tensor-list-ops-decomposition", "tf-tensor-array-ops-decomposition", "tf-stack-ops-decomposition",
	},
	Doc: "Turns lists, TensorArrays and Stacks whose elements share a shape into tensors, " +
		"with a row for each element.",
	Run: decomposeLists,
}

// gathering leaves lists, whose families can be seen whole.
var gathering = []*ir.Pass{passes.CaptureInvariants, passes.RemoveDeadCode, ArraysToLists, unstacking, separating}

// decomposeLists alternates with shape inference, since one list's elements may come from another's.
// Those with dynamic shapes wait for the others, which may yet make them static.
func decomposeLists(env *ir.Env, m ir.Module) error {
	if !hasLists(m) {
		return nil
	}
	if err := env.Run(m, gathering...); err != nil {
		return err
	}
	for changed := true; changed; {
		if err := env.Run(m, passes.InferShapes); err != nil {
			return err
		}
		changed = false
		for fn := range m.Funcs() {
			changed = decomposeReady(families(fn)) || changed
		}
	}
	return nil
}

func hasLists(m ir.Module) bool {
	return m.Contains(func(op *ir.Op) bool {
		return op.Is(tf.TensorArrayV3, tf.StackV2) || slices.ContainsFunc(op.Results(), isList)
	})
}

func decomposeReady(families []*family) (changed bool) {
	types := make([]*ir.Type, len(families))
	for i, f := range families {
		types[i] = f.elementType()
	}
	for i, f := range families {
		if types[i] != nil && (types[i].Static() || f.isUnstacked()) {
			f.decompose(types[i])
			changed = true
		}
	}
	if waiting := slices.IndexFunc(types, func(t *ir.Type) bool { return t != nil }); !changed && waiting >= 0 {
		families[waiting].decompose(types[waiting])
		return true
	}
	return changed
}

func (f *family) decompose(element *ir.Type) {
	for _, v := range f.values {
		v.SetType(ir.Unranked(element.Elem()))
	}
	for _, op := range f.ops {
		err := diag.Try(op.Loc, func() {
			replaceUses(op, listRules[op.Def](rows{newBuilder(ir.Before(op)), element}, op)...)
		})
		if err != nil {
			diag.Throw(err)
		}
		op.Erase()
	}
}

// unstacking recognises how TF1 makes an array of a tensor's rows, for which no shape need be known.
var unstacking = &ir.Pass{Name: "recognize-unstacking", Patterns: []ir.Pattern{{
	Name: "scatter-in-order", On: []*ir.Def{tf.TensorListScatterIntoExistingList},
	Rewrite: func(r *ir.Rewriter, op *ir.Op) bool {
		fresh, b := op.In(0).From(tf.TensorListReserve), newBuilder(r.Builder)
		if fresh == nil || !countsFromZero(op.In(2)) {
			return false
		}
		list := b.Op(tf.TensorListFromTensor, op.In(1), fresh.In(0))
		if count := op.In(2).From(tf.Range); count == nil || count.In(1) != fresh.In(1) {
			list = b.Op(tf.TensorListResize, list, b.Max(fresh.In(1), b.length(op.In(1))))
		}
		return r.Replace(op, list)
	},
}}}

// separating gives each writer of a new list a list of its own. Equal ops are merged, so lists that come to hold
// elements of different shapes, as those of one tf.map_fn may, can start as one.
var separating = &ir.Pass{Name: "separate-new-lists", Run: func(_ *ir.Env, m ir.Module) error {
	for _, op := range slices.Collect(m.Walk()) {
		if !op.Is(tf.TensorListReserve, tf.EmptyTensorList) {
			continue
		}
		writers := slices.DeleteFunc(slices.Clone(op.Out(0).Uses()), func(use ir.Use) bool { return !mayWrite(use) })
		for _, use := range writers[min(1, len(writers)):] {
			own := ir.Before(op).MakeTyped(op.Def, op.Out(0).Type(), op.Attrs, op.Operands()...)
			use.Op.SetIn(use.Index, own)
		}
	}
	return nil
}}

func mayWrite(use ir.Use) bool {
	return use.Op.Is(tf.WhileRegion, tf.TensorListSetItem, tf.TensorListPushBack, tf.TensorListScatterIntoExistingList)
}
