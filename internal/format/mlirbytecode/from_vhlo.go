package mlirbytecode

import (
	"fmt"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// unversioned makes the StableHLO op that a VHLO op stands for. Ops of other dialects stay as they are.
func unversioned(name string, state ir.State) *ir.Op {
	v, known := versionNamed(name)
	switch {
	case known:
		state.Def = v.def()
	case strings.HasPrefix(name, "vhlo."):
		diag.Throw(diag.Unsupported.At(state.Loc, "it has the op %s, which lathe does not know", name).Fix(exportOlder))
	case name == "builtin.unrealized_conversion_cast": // Between VHLO's types and the same builtin ones.
		state.Def = stablehlo.OptimizationBarrier
	default:
		state.Def = ir.Lookup(name)
	}
	if state.Def == stablehlo.Composite {
		state.Regions = nil // They are for compilers that know the composite; its decomposition defines it.
	}
	op := ir.NewOp(state)
	if !known {
		return op
	}
	delete(op.Attrs, "result_tilings") // It specifies how results lie in memory, not what they are.
	stablehlo.Modernize(op)
	gatherRecords(v, op.Attrs)
	for _, name := range v.attrs {
		if usual, ok := defaults[name]; ok && ir.Key(usual) == ir.Key(op.Attrs[name]) {
			delete(op.Attrs, name)
		}
	}
	restoreKinds(op.Attrs)
	if op.Is(ir.FuncOp) {
		finishFunc(op)
	}
	return op
}

func gatherRecords(v version, attrs ir.Attrs) {
	if r, ok := records[v.base]; ok {
		fields := ir.Attrs{}
		for name := range strings.FieldsSeq(r.fields) {
			if list, isList := attrs[name].([]int); attrs[name] != nil && (!isList || len(list) > 0) {
				fields[name] = attrs[name]
			}
			delete(attrs, name)
		}
		attrs[r.attr] = ir.Record{Name: r.name, Fields: fields}
	}
	if id, _ := attrs["channel_id"].(int); id != 0 || attrs["channel_type"] != nil {
		kind, _ := attrs["channel_type"].(int)
		attrs["channel_handle"] = ir.Record{
			Name:   "stablehlo.channel_handle",
			Fields: ir.Attrs{"handle": id, "type": kind},
		}
		delete(attrs, "channel_id")
		delete(attrs, "channel_type")
	}
	var stated []string
	for name := range strings.FieldsSeq(algorithm) {
		if attrs[name] != nil && attrs[name] != ir.None {
			stated = append(stated, fmt.Sprint(name, " = ", attrs[name]))
		}
		delete(attrs, name)
	}
	if stated != nil {
		attrs["algorithm"] = ir.Verbatim("#stablehlo.dot_algorithm<" + strings.Join(stated, ", ") + ">")
	}
}

// restoreKinds brings back the symbols and units that VHLO writes as strings and bools.
func restoreKinds(attrs ir.Attrs) {
	for _, name := range []string{"callee", "decomposition"} {
		if text, ok := attrs[name].(string); ok {
			attrs[name] = ir.Symbol(text)
		}
	}
	if names, ok := attrs["called_computations"].(ir.List); ok {
		symbols := make(ir.List, len(names))
		for i, name := range names {
			symbols[i] = ir.Symbol(as[string](name))
		}
		attrs["called_computations"] = symbols
	}
	if attrs["use_global_device_ids"] == true {
		attrs["use_global_device_ids"] = ir.Unit{}
	}
}

// finishFunc gives a function its own kind of return, whose operands from then on give its type.
func finishFunc(op *ir.Op) {
	diag.Require(len(op.Regions()) == 1, "a function has %d regions", len(op.Regions()))
	if last := op.Regions()[0].Last(); last != nil && last.Is(stablehlo.Return) {
		last.Def = ir.Return
		delete(op.Attrs, "function_type")
	}
}
