package runtime

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host/kernels"
)

// placement is what runs an op.
type placement int

const (
	nowhere    placement = iota
	asConstant           // Each reader has its own handle to it.
	onDevice             // In a cluster.
	onHost
	inExecutor // A loop or a branch.
)

func placementOf(op *ir.Op) placement {
	switch {
	case op.Has(ir.ConstantLike) && op.Out(0).Constant() != nil:
		return asConstant
	case op.Is(tf.WhileRegion, tf.IfRegion, tf.CaseRegion):
		return inExecutor
	case op.Is(stablehlo.While, stablehlo.If, stablehlo.Case) && !compilesWhole(op):
		return inExecutor
	case op.Def.Registered() && tostablehlo.Supports(op):
		return onDevice
	case kernels.Find(op) != nil:
		return onHost
	}
	return nowhere
}

// compilesWhole reports whether a loop or a branch holds only the device's ops, and has fixed shapes.
func compilesWhole(op *ir.Op) bool {
	for nested := range op.Walk() {
		dynamic := slices.ContainsFunc(nested.Results(), func(v *ir.Value) bool { return !v.Type().Static() })
		decided := !slices.ContainsFunc(nested.StaticOperands(), func(v *ir.Value) bool { return !isConstant(v) })
		if dynamic || !decided || !nested.Has(ir.Terminator) && !tostablehlo.Supports(nested) {
			return false
		}
	}
	return true
}

// Compiled is where the ops run that lower to StableHLO.
const Compiled = "compiled"

// Where reports whether an op of a flattened function is Compiled, runs on the "host", or is "unsupported".
func Where(op *ir.Op) string {
	switch placementOf(op) {
	case asConstant, onDevice:
		return Compiled
	case onHost, inExecutor:
		return "host"
	}
	return "unsupported"
}

func isConstant(v *ir.Value) bool { return v.Constant() != nil }

// nodesNamed is how many nodes of each unsupported op a message names.
const nodesNamed = 5

// CheckSupport returns an error that lists all the ops of an optimized function that lathe cannot run.
func CheckSupport(fn ir.Func) error {
	nodes := map[string][]string{}
	for op := range fn.Body().Walk() {
		if !op.Has(ir.Terminator) && placementOf(op) == nowhere {
			name := op.Def.ShortName()
			if op.Is(stablehlo.CustomCall) {
				name += " @" + op.Str("call_target_name")
			}
			if tostablehlo.Lowers(op.Def) { // The op is known, but not on such values.
				values := slices.Concat(op.Operands(), op.Results())
				held := values[slices.IndexFunc(values, func(v *ir.Value) bool { return !v.Type().IsNumeric() })].Elem()
				if held == ir.UnknownElem && len(nodes) > 0 {
					continue // The op that gives it is listed.
				}
				name += " of " + held.Describe()
			}
			nodes[name] = append(nodes[name], op.Loc.String())
		}
	}
	if len(nodes) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(nodes))
	refusal := diag.Unsupported.Errorf("the model needs ops that lathe cannot run: %s", strings.Join(names, ", "))
	for _, name := range names {
		listed := strings.Join(nodes[name][:min(nodesNamed, len(nodes[name]))], ", ")
		if more := len(nodes[name]) - nodesNamed; more > 0 {
			listed += " and " + strconv.Itoa(more) + " more"
		}
		refusal = refusal.Note("%s at %s", name, listed)
	}
	needsTPU := func(name string) bool { return tf.NeedsEmbeddingEngine(ir.Lookup("tf." + name)) }
	if i := slices.IndexFunc(names, needsTPU); i >= 0 {
		return refusal.Note("%s needs the embedding engine of a TPU", names[i]).
			Fix("export the model with its tables as variables, as TPUEmbeddingForServing does")
	}
	return refusal.Fix("export a signature without them, or cut a GraphDef past them with --feed and --fetch")
}
