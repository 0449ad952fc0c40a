package tpu

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Lower needs the shapes of each cluster's arguments to be static.
var Lower = &ir.Pass{
	Name: "tpu-lower-clusters", Aliases: []string{"tf-tpu-rewrite"},
	Doc: "Lowers the function of each tf_device.cluster_func to StableHLO, " +
		"and records what a compiler must know of it in compile_metadata.",
	Run: func(env *ir.Env, m ir.Module) error {
		symbols := m.Symbols()
		return each(func(call *ir.Op) {
			fn := symbols.Func(ir.AttrOf[ir.Symbol](call, "func"))
			for i, arg := range fn.Body().Args() {
				if !arg.Type().Static() {
					described := arg.Type().Describe()
					diag.Throw(diag.Errorf("argument %d of this cluster is %s, but a TPU needs static shapes",
						i, described).
						Fix("fix the shapes of the inputs, or give tpu.replicate their maximum_shapes"))
				}
			}
			args, results := describePorts(call, fn)
			lower(env, fn)
			for i, result := range fn.Body().Returned() {
				call.Out(i).SetType(result.Type())
				results[i].(ir.Attrs)["type"] = result.Type()
			}
			metadata := compileMetadata(call).With("args", args).With("results", results)
			call.Attrs = ir.Attrs{"func": call.Attr("func"), "compile_metadata": metadata}
		}, tfgraph.ClusterFunc)(env, m)
	},
}

// lower works in a module of its own, where the function is the only one.
func lower(env *ir.Env, fn ir.Func) {
	home, next, alone := fn.Block(), fn.Next(), ir.NewModule()
	defer home.Insert(fn.Op, next)
	alone.Body().Insert(fn.Op, nil)
	err := env.Run(alone, passes.InferShapes, tostablehlo.Lower, passes.DropChecks, passes.CSE, passes.RemoveDeadCode)
	if err != nil {
		diag.Throw(err)
	}
}

func replicateAround(op *ir.Op) *ir.Op {
	for op != nil && !op.Is(tfgraph.Replicate) {
		op = op.Parent()
	}
	return op
}

func coresOf(call *ir.Op) int {
	if call.Attr("num_cores_per_replica") == nil {
		return 1
	}
	return call.Int("num_cores_per_replica")
}

func compileMetadata(call *ir.Op) ir.Attrs {
	replicas, cores := 1, coresOf(call)
	if replicate := replicateAround(call); replicate != nil {
		replicas = tfgraph.Replicas(replicate)
	}
	// For each replica and core: its coordinates in the topology if the graph gives them, or else its number.
	var stated []int
	if call.Attr("device_assignment") != nil {
		stated = call.Ints("device_assignment")
	}
	width := len(stated) / (replicas * cores)
	assignment := make(ir.List, replicas)
	for replica := range assignment {
		row := make(ir.List, cores)
		for core := range row {
			if row[core] = replica*cores + core; width > 0 {
				row[core] = ir.ListOf(stated[(replica*cores+core)*width:][:width]...)
			}
		}
		assignment[replica] = row
	}
	return ir.Attrs{
		"num_replicas": replicas, "num_cores_per_replica": cores, "device_assignment": assignment,
		"use_spmd_for_xla_partitioning": call.Attr("use_spmd_for_xla_partitioning") == true,
	}
}

// describePorts takes each value's sharding from an XlaSharding beside it, on either side of the call.
func describePorts(call *ir.Op, fn ir.Func) (args, results ir.List) {
	usual := sharding{kind: maximalSharding, cores: []int{0}}
	if coresOf(call) > 1 && call.Attr("use_spmd_for_xla_partitioning") == true {
		usual = sharding{}
	}
	between := func(given, taken *ir.Value) string {
		marker := given.From(tf.XlaSharding)
		if i := slices.IndexFunc(taken.Uses(), func(use ir.Use) bool { return use.Op.Is(tf.XlaSharding) }); i >= 0 {
			marker = cmp.Or(marker, taken.Uses()[i].Op)
		}
		if marker != nil {
			if s, ok := shardingOf(marker); ok {
				return s.String()
			}
		}
		return usual.String()
	}
	replicate := replicateAround(call)
	args, results = ir.List{}, ir.List{}
	for i, arg := range fn.Body().Args() {
		shared := replicate == nil || !replicate.Regions()[0].Encloses(call.In(i).Block())
		found := between(call.In(i), arg)
		args = append(args, ir.Attrs{"type": arg.Type(), "sharding": found, "is_same_data_across_replicas": shared})
	}
	for i, returned := range fn.Body().Returned() {
		results = append(results, ir.Attrs{"sharding": between(returned, call.Out(i))})
	}
	return args, results
}
