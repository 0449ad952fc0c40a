package replicas

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// exchangeTF is exchange for TensorFlow's collectives. It lowers them to tf ops, which need no shapes.
func (s schedule) exchangeTF(op *ir.Op, operands []*ir.Value) (share func(member int) *ir.Value) {
	b := s.Builder.Builder
	axis := func(name string) *ir.Value { return tf.Scalar(b, ir.I32, float64(op.Int(name))) }
	if op.Is(tf.AllToAll) {
		diag.Require(op.Int("split_count") == len(operands),
			"split_count is %d, but the group has %d replicas", op.Int("split_count"), len(operands))
		received := make([][]*ir.Value, len(operands))
		for _, operand := range operands {
			parts := b.Create(ir.State{
				Def:      tf.Split,
				Attrs:    ir.Attrs{"num_split": len(operands)},
				Operands: []*ir.Value{axis("split_dimension"), operand},
			})
			for member, part := range parts.Results() {
				received[member] = append(received[member], part)
			}
		}
		return func(member int) *ir.Value {
			if len(operands) == 1 {
				return operands[0]
			}
			return b.Make(tf.ConcatV2, nil, append(received[member], axis("concat_dimension"))...)
		}
	}
	how := "Add"
	if op.Is(tf.XlaAllReduce) {
		how = op.Str("reduce_op")
	}
	combiners := map[string]*ir.Def{
		"Add": tf.AddV2, "Mean": tf.AddV2, "Mul": tf.Mul, "Min": tf.Minimum, "Max": tf.Maximum,
	}
	combine := combiners[how]
	diag.Require(combine != nil, "XlaAllReduce has no reduce_op %q", how)
	total := operands[0]
	for _, operand := range operands[1:] {
		total = b.Make(combine, nil, total, operand)
	}
	if how == "Mean" {
		total = b.Make(tf.Div, nil, total, tf.Scalar(b, total.Elem(), float64(len(operands))))
	}
	return func(int) *ir.Value { return total }
}

func isTF(op *ir.Op) bool { return op.Def.Dialect() == tf.Const.Dialect() }
