package tpu

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// MarkOutside needs calls to be inlined, and variables lifted.
var MarkOutside = &ir.Pass{
	Name: "tpu-mark-outside", Aliases: []string{"tf-mark-ops-for-outside-compilation"},
	Doc: "Marks for outside compilation the ops of a cluster that do not lower to StableHLO.",
	Run: each(func(cluster *ir.Op) {
		for op := range cluster.Regions()[0].Walk() {
			compiles := op.Has(ir.Terminator) || op.Is(tf.XlaSetDynamicDimensionSize) || tostablehlo.Supports(op)
			if !compiles && op.Attrs[tf.OutsideAttr] == nil {
				op.SetAttr(tf.OutsideAttr, "auto")
			}
		}
	}, tfgraph.Cluster),
}

// ExtractOutside cuts a cluster where the host comes in, so that values cross as operands and results and
// no device needs a channel to its host. A loop or a branch that needs the host runs there, around clusters.
var ExtractOutside = &ir.Pass{
	Name: "tpu-extract-outside", Aliases: []string{"tf-extract-outside-compilation"},
	Doc: "Moves the ops that are marked for outside compilation to a tf_device.launch on the host, " +
		"between clusters of the others.",
	Run: each(func(cluster *ir.Op) {
		if needsHost(cluster) {
			divide(cluster.Regions()[0], cluster)
			dissolve(cluster)
		}
	}, tfgraph.Cluster),
}

const hostDevice = "/device:CPU:0"

func needsHost(op *ir.Op) bool {
	for nested := range op.Walk() {
		if nested.Attrs[tf.OutsideAttr] != nil {
			return true
		}
	}
	return false
}

func divide(block *ir.Block, like *ir.Op) {
	var run []*ir.Op
	onHost := false
	finish := func(next *ir.Op) {
		b := ir.Before(next)
		switch b.Loc = like.Loc; {
		case len(run) == 0:
		case onHost:
			for op := range enclose(b, tfgraph.Launch, ir.Attrs{"device": hostDevice}, run).Walk() {
				op.Attrs = op.Attrs.Without(tf.OutsideAttr)
			}
		default:
			enclose(b, tfgraph.Cluster, like.Attrs, run)
		}
		run = nil
	}
	for _, op := range block.Contents() {
		marked := op.Attrs[tf.OutsideAttr] != nil
		switch {
		case op.Has(ir.ConstantLike): // Whoever reads it gets a copy.
			op.Attrs = op.Attrs.Without(tf.OutsideAttr)
		case !marked && needsHost(op):
			finish(op)
			for _, region := range op.Regions() {
				divide(region, like)
			}
		default:
			if marked != onHost {
				finish(op)
			}
			run, onHost = append(run, op), marked
		}
	}
	finish(block.Last())
}

// Outline gives each function its own copy of the constants that it reads.
var Outline = &ir.Pass{
	Name: "tpu-outline-clusters", Aliases: []string{"tf-device-cluster-outlining"},
	Doc: "Makes a function of each tf_device.cluster, and calls it with tf_device.cluster_func.",
	Run: func(env *ir.Env, m ir.Module) error {
		symbols := m.Symbols()
		return each(func(cluster *ir.Op) {
			body, mapping, source := ir.NewBlock(), ir.Mapping{}, cluster.Regions()[0]
			b := ir.AtEnd(body, cluster.Loc)
			operands := slices.DeleteFunc(source.Captures(), func(v *ir.Value) bool {
				if v.Constant() != nil {
					b.Insert(v.Producer().Clone(mapping))
				} else {
					mapping[v] = body.AddArg(v.Type())
				}
				return v.Constant() != nil
			})
			add(b, ir.State{Def: ir.Return, Operands: b.Inline(source, nil, mapping)})
			fn := m.AddFunc(symbols.Fresh("cluster"), body)
			symbols[ir.Symbol(fn.Name())] = fn.Op
			state := ir.State{
				Def:      tfgraph.ClusterFunc,
				Attrs:    cluster.Attrs.With("func", ir.Symbol(fn.Name())),
				Operands: operands,
				Results:  ir.Types(cluster.Results()),
			}
			cluster.Replace(add(ir.Before(cluster), state).Results()...)
		}, tfgraph.Cluster)(env, m)
	},
}
