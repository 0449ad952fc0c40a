package replicas

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// collective does an op for a process's whole group, and reports false if some member has yet to reach it.
func (s schedule) collective(process int, op *ir.Op) bool {
	if op.Is(hlo.CollectivePermute, tf.CollectivePermute) {
		return s.permute(op)
	}
	group := s.groupOf(process, op)
	if group == nil {
		diag.Require(op.Is(hlo.CollectiveBroadcast, hlo.CollectiveReduce),
			"process %d is in none of the replica_groups", process)
		op.Replace(s.zeros(op.Results())...)
		return true
	}
	ops := s.waiting(group, op)
	if ops == nil {
		return false
	}
	results := make([][]*ir.Value, len(ops))
	for i := range op.Results() {
		operands := make([]*ir.Value, len(ops))
		for member, own := range ops {
			diag.Require(len(own.Operands()) == len(op.Operands()) && i < len(own.Operands()),
				"the processes give different numbers of operands")
			operands[member] = own.In(i)
		}
		share := s.exchange(op, i, operands)
		for member := range ops {
			results[member] = append(results[member], share(member))
		}
	}
	for member, own := range ops {
		own.Replace(results[member]...)
	}
	return true
}

// exchange returns what each member of a group gets as one result, given each one's operand.
func (s schedule) exchange(op *ir.Op, result int, operands []*ir.Value) (share func(member int) *ir.Value) {
	if isTF(op) {
		return s.exchangeTF(op, operands)
	}
	toAll := func(v *ir.Value) func(int) *ir.Value { return func(int) *ir.Value { return v } }
	part := func(x *ir.Value, attr string, member int) *ir.Value {
		axis := ir.Axis(op.Int(attr), x.Rank())
		diag.Require(x.Type().Static() && x.Dim(axis)%len(operands) == 0,
			"axis %d of %s does not split among %d processes", axis, x.Type().Describe(), len(operands))
		size := x.Dim(axis) / len(operands)
		return s.SliceAxis(x, axis, member*size, (member+1)*size)
	}
	switch op.Def {
	case hlo.AllGather:
		return toAll(s.Concatenate(op.Int("all_gather_dim"), operands...))
	case hlo.AllToAll:
		return func(member int) *ir.Value {
			parts := make([]*ir.Value, len(operands))
			for sender, operand := range operands {
				parts[sender] = part(operand, "split_dimension", member)
			}
			return s.Concatenate(op.Int("concat_dimension"), parts...)
		}
	case hlo.CollectiveBroadcast:
		root := operands[0]
		for member := 1; member < len(operands) && hasDynamicRoot(op); member++ {
			root = s.Select(s.isRoot(op, result, member), operands[member], root)
		}
		return toAll(root)
	}
	total := s.combine(op, op.Out(result).Elem(), operands)
	switch op.Def {
	case hlo.ReduceScatter:
		return func(member int) *ir.Value { return part(total, "scatter_dimension", member) }
	case hlo.CollectiveReduce:
		return func(member int) *ir.Value {
			return s.Select(s.isRoot(op, result, member), total, s.zeros([]*ir.Value{total})[0])
		}
	}
	return toAll(total)
}

func hasDynamicRoot(op *ir.Op) bool {
	return op.Attr("has_dynamic_root") != nil && op.Attr("has_dynamic_root") != false
}

// isRoot returns whether a member is the root for one result: the first, or the one that the last operand names.
func (s schedule) isRoot(op *ir.Op, result, member int) *ir.Value {
	root := s.Scalar(ir.I32, 0)
	if hasDynamicRoot(op) {
		root = s.Reshape(s.SliceAxis(op.In(-1), 0, result, result+1))
	}
	return s.Eq(root, s.Like(root, float64(member)))
}

// combine folds the operands with the op's region, in the order of the group.
func (s schedule) combine(op *ir.Op, elem *ir.Type, operands []*ir.Value) *ir.Value {
	total := s.Convert(operands[0], elem)
	for _, operand := range operands[1:] {
		state := ir.State{
			Def:      hlo.Add,
			Operands: []*ir.Value{total, s.Convert(operand, elem)},
			Results:  []*ir.Type{total.Type()},
		}
		if len(op.Regions()) > 0 {
			state.Def, state.Regions = hlo.Map, []*ir.Block{op.Regions()[0].Clone(ir.Mapping{})}
			state.Attrs = ir.Attrs{"dimensions": dense.Iota(max(total.Rank(), 0))}
		}
		total = s.Create(state).Out(0)
	}
	return total
}

func (s schedule) permute(op *ir.Op) bool {
	ops := s.waiting(dense.Iota(len(s.blocks)), op)
	received := make([]*ir.Value, len(ops))
	for process, own := range ops {
		if source, _ := s.partners(process, own); source >= 0 {
			received[process] = ops[source].In(0)
		} else if isTF(op) {
			received[process] = s.Make(tf.ZerosLike, nil, own.In(0))
		} else {
			received[process] = s.zeros(own.Results())[0]
		}
	}
	for process, own := range ops {
		own.Replace(received[process])
	}
	return ops != nil
}
