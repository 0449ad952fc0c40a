package state

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// cells holds, by its handle, the present value of each resource that is being turned into values.
// Variables, arrays and stacks all go this way.
type cells map[*ir.Value]*ir.Value

// access returns which handle an op uses, or nil, and whether the op changes what that names.
type access func(op *ir.Op) (handle *ir.Value, writes bool)

// rewrite gives the readers of an op's results other values, and returns the cell's next value.
type rewrite func(op *ir.Op, value *ir.Value) *ir.Value

// thread rewrites and erases the accesses to cells, from first to the end of its block. A loop comes to
// carry the cells that it changes, and a branch to give them.
func (c cells) thread(first *ir.Op, access access, rewrite rewrite) {
	for op := first; op != nil; {
		next := op.Next()
		if handle, _ := access(op); c[handle] != nil {
			c[handle] = rewrite(op, c[handle])
			op.Erase()
		} else if len(op.Regions()) > 0 {
			c.threadRegions(op, access, rewrite)
		}
		op = next
	}
}

func (c cells) threadRegions(op *ir.Op, access access, rewrite rewrite) {
	var changed []*ir.Value
	used := cells{}
	seen := map[*ir.Value]bool{}
	for nested := range op.Walk() {
		if handle, writes := access(nested); c[handle] != nil {
			if used[handle] = c[handle]; writes && !seen[handle] && handle.Block().Encloses(op.Block()) {
				seen[handle], changed = true, append(changed, handle)
			}
		}
	}
	if len(used) == 0 {
		return
	}
	isLoop := op.Is(tf.WhileRegion)
	for i, region := range op.Regions() {
		inner := maps.Clone(used)
		for _, handle := range changed {
			if isLoop {
				inner[handle] = region.AddArg(anyShape(c[handle]))
			}
		}
		inner.thread(region.First(), access, rewrite)
		if !isLoop || i == 1 {
			region.Last().SetOperands(slices.Concat(region.Returned(), inner.of(changed)))
		}
	}
	if isLoop {
		op.SetOperands(slices.Concat(op.Operands(), c.of(changed)))
	}
	for _, handle := range changed {
		c[handle] = op.AddResult(anyShape(c[handle]))
	}
}

func (c cells) of(handles []*ir.Value) []*ir.Value { return ir.Mapping(c).All(handles) }

// anyShape returns a type for all that a value may become, for inference to narrow.
func anyShape(v *ir.Value) *ir.Type {
	if v.Elem().Kind() == ir.VariantKind {
		return ir.Unranked(ir.Variant())
	}
	return ir.Unranked(v.Elem())
}

// canCarry reports whether the regions around an op can pass on what it writes, as far out as its function
// or as within. A loop's test cannot.
func canCarry(op *ir.Op, within ...*ir.Op) bool {
	for ; !op.Parent().Is(ir.FuncOp) && !slices.Contains(within, op.Parent()); op = op.Parent() {
		parent := op.Parent()
		if !parent.Is(tf.IfRegion, tf.CaseRegion) && (!parent.Is(tf.WhileRegion) || op.Block() != parent.Regions()[1]) {
			return false
		}
	}
	return true
}
