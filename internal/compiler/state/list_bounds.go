package state

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// BoundLists is for the targets whose loops carry values of one shape.
var BoundLists = &ir.Pass{
	Name: "bound-lists",
	Doc: "Gives each list or stack that grows a fixed capacity, as stated or as its loops' trip counts imply, " +
		"and a counter for its length.",
	Run: func(env *ir.Env, m ir.Module) error {
		if !hasLists(m) {
			return nil
		}
		if err := env.Run(m, append(slices.Clone(gathering), passes.InferShapes)...); err != nil {
			return err
		}
		for fn := range m.Funcs() {
			growing := slices.DeleteFunc(families(fn), func(f *family) bool { return !f.canBound() })
			if len(growing) == 0 {
				continue
			}
			lengths := listLengths(fn)
			for _, f := range growing {
				if err := f.bound(lengths); err != nil {
					return err
				}
			}
		}
		return nil
	},
}

// canBound leaves out lists that are both popped and set past their end, which must then read as zeros.
func (f *family) canBound() bool {
	pops := slices.ContainsFunc(f.ops, func(op *ir.Op) bool { return op.Is(tf.TensorListPopBack) })
	return !f.opaque && slices.ContainsFunc(f.ops, grows) && !slices.ContainsFunc(f.ops, func(op *ir.Op) bool {
		scatters := op.Is(tf.TensorListScatter, tf.TensorListScatterV2, tf.TensorListScatterIntoExistingList)
		return scatters || op.Is(tf.TensorListSplit, tf.TensorListResize) ||
			pops && op.Is(tf.TensorListSetItem) && grows(op)
	})
}

// capacity returns the greatest length that the family's lists reach.
func (f *family) capacity(lengths map[*ir.Value]estimate) int {
	reached, stated := 0, 0
	for _, list := range f.values {
		reached = max(reached, lengths[list].n)
	}
	for _, op := range f.ops {
		if limit, _ := op.In(-1).Ints(); op.Is(tf.EmptyTensorList) && len(limit) == 1 && limit[0] >= 0 {
			stated = max(stated, limit[0])
		} else if !slices.ContainsFunc(op.Operands(), isList) {
			stated = unbounded
		}
	}
	return max(min(reached, stated), 1) // Even a loop that never runs needs an element to read.
}

func (f *family) bound(lengths map[*ir.Value]estimate) error {
	capacity := f.capacity(lengths)
	if capacity >= unbounded {
		growing := f.ops[slices.IndexFunc(f.ops, grows)]
		return diag.At(growing.Loc, "this list grows in a loop whose number of iterations has no known bound").
			Fix("give the loop a constant maximum_iterations")
	}
	counters, connect := f.carryCounters()
	for _, op := range f.ops {
		if err := diag.Try(op.Loc, func() { boundOp(op, capacity, counters, lengths) }); err != nil {
			return err
		}
	}
	connect()
	return nil
}

// carryCounters has the loops and branches that pass on a list pass on its length too. Once all the
// lists have counters, connect gives them those.
func (f *family) carryCounters() (counters ir.Mapping, connect func()) {
	counters = ir.Mapping{}
	var pending []ir.Use
	for _, list := range f.values {
		owner := list.Producer()
		if owner == nil || len(owner.Regions()) == 0 {
			continue
		}
		counters[list] = owner.AddResult(ir.Tensor(ir.I32))
		givers := owner.Regions()
		if owner.Is(tf.WhileRegion) {
			for _, region := range givers {
				counters[region.Args()[list.Index()]] = region.AddArg(ir.Tensor(ir.I32))
			}
			givers, pending = givers[1:], append(pending, ir.Use{Op: owner, Index: list.Index()})
		}
		for _, region := range givers {
			pending = append(pending, ir.Use{Op: region.Last(), Index: list.Index()})
		}
	}
	return counters, func() {
		for _, use := range pending {
			use.Op.SetOperands(append(use.Op.Operands(), counters[use.Op.In(use.Index)]))
		}
	}
}

func boundOp(op *ir.Op, capacity int, counters ir.Mapping, lengths map[*ir.Value]estimate) {
	b, list := newBuilder(ir.Before(op)), op.In(0)
	length := counters[list]
	if known := lengths[list]; known.exact {
		length = b.Int32(known.n)
	}
	next, rest := op.Out(0), op.Results()[1:]
	switch op.Def {
	case tf.EmptyTensorList:
		next, length = b.MakeTyped(tf.TensorListReserve, next.Type(), op.Attrs, op.In(0), b.Int32(capacity)), b.Int32(0)
	case tf.TensorListReserve:
		length = op.In(1)
		op.SetIn(1, b.Int32(capacity))
	case tf.TensorListFromTensor:
		next, length = b.Op(tf.TensorListResize, b.Op(op.Def, op.Operands()), b.Int32(capacity)), b.length(op.In(0))
	case tf.TensorListPushBack:
		next, length = b.Op(tf.TensorListSetItem, list, length, op.In(1)), b.Add(length, b.Int32(1))
	case tf.TensorListPopBack:
		length = b.Sub(length, b.Int32(1))
		rest = []*ir.Value{b.MakeTyped(tf.TensorListGetItem, rest[0].Type(), nil, list, length, op.In(1))}
		next = b.Op(tf.TensorListResize, list, b.Int32(capacity)) // A value of its own, for the shorter length.
	case tf.TensorListSetItem:
		if grows(op) {
			length = b.Max(length, b.Add(op.In(1), b.Int32(1)))
			op.SetAttr("resize_if_index_out_of_bounds", false)
		}
	case tf.TensorListLength:
		next = length
	case tf.TensorListStack, tf.TensorListConcat, tf.TensorListConcatV2:
		op.SetIn(0, b.Op(tf.TensorListResize, list, length))
	}
	if isList(next) {
		counters[next], lengths[next] = length, lengths[op.Out(0)]
	}
	if next != op.Out(0) {
		replaceUses(op, append([]*ir.Value{next}, rest...)...)
		op.Erase()
	}
}
