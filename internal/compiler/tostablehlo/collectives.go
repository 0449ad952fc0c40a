package tostablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// These serve a cluster that is compiled for one replica of many. Package replicas has done away with them
// before a model runs here.
var collectiveRules = rules{
	tf.CrossReplicaSum: one(func(l lowering) *ir.Value { return l.allReduce(hlo.Add) }),
	tf.XlaAllReduce: one(func(l lowering) *ir.Value {
		how := l.op.Str("reduce_op")
		combiners := map[string]*ir.Def{"Add": hlo.Add, "Mean": hlo.Add, "Mul": hlo.Mul, "Min": hlo.Min, "Max": hlo.Max}
		combine := combiners[how]
		diag.Require(combine != nil, "XlaAllReduce has no reduce_op %q", how)
		total := l.allReduce(combine)
		if how == "Mean" {
			return l.Div(total, l.Like(total, float64(l.in(1).Dim(-1))))
		}
		return total
	}),
	tf.AllToAll: one(func(l lowering) *ir.Value {
		attrs := ir.Attrs{"replica_groups": l.replicaTable(), "split_count": l.op.Int("split_count")}
		for _, name := range []string{"split_dimension", "concat_dimension"} {
			attrs[name] = ir.Axis(l.op.Int(name), l.in(0).Rank())
		}
		return l.MakeTyped(hlo.AllToAll, l.typ(), attrs, l.in(0))
	}),
	tf.CollectivePermute: one(func(l lowering) *ir.Value {
		return l.MakeTyped(hlo.CollectivePermute, l.typ(), ir.Attrs{"source_target_pairs": l.replicaTable()}, l.in(0))
	}),
	tf.XlaReplicaID: one(func(l lowering) *ir.Value {
		return l.Convert(l.MakeTyped(hlo.ReplicaID, ir.Tensor(ir.U32), nil), ir.I32)
	}),
	tf.XlaSharding: one(func(l lowering) *ir.Value {
		if l.op.Str("sharding") == "" {
			return l.in(0)
		}
		attrs := ir.Attrs{"call_target_name": "Sharding", "mhlo.sharding": l.op.Str("sharding")}
		return l.MakeTyped(hlo.CustomCall, l.typ(), attrs, l.in(0))
	}),
	tf.XlaSetBound: one(func(l lowering) *ir.Value { return l.in(0) }),
}

func (l lowering) replicaTable() *ir.Constant {
	table := l.in(1).Constant()
	diag.Require(table != nil && table.Type().Rank() == 2,
		"%s needs its replicas as a constant matrix", l.op.Def.ShortName())
	return ir.ConstantOf(dense.FromNumbers(tensor.Int64, table.Ints(), table.Type().Shape()...))
}

func (l lowering) allReduce(combine *ir.Def) *ir.Value {
	scalar := ir.Tensor(l.elem())
	region := l.Region([]*ir.Type{scalar, scalar}, func(b hlo.Builder, args []*ir.Value) []*ir.Value {
		return []*ir.Value{b.Binary(combine, args[0], args[1])}
	})
	return l.Create(ir.State{
		Def: hlo.AllReduce, Operands: []*ir.Value{l.in(0)}, Results: []*ir.Type{l.typ()},
		Attrs: ir.Attrs{"replica_groups": l.replicaTable()}, Regions: []*ir.Block{region},
	}).Out(0)
}
