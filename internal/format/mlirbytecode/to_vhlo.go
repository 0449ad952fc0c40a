package mlirbytecode

import (
	"maps"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// apiVersion marks the one integer that VHLO writes as an enumeration.
type apiVersion int

// versioned returns the name of an op in VHLO, its own attributes in order, and any others that it has.
func versioned(op *ir.Op) (name string, own []any, others ir.Attrs) {
	base, number := op.Def.ShortName(), "_v1"
	if slices.Contains(writtenAsSecond, base) {
		number = "_v2"
	}
	v, ok := versionNamed("vhlo." + base + number)
	if !ok || v.def() != op.Def && !op.Is(ir.Return) {
		diag.Throw(diag.Errorf("a portable artifact cannot hold %s", op.Name()).Fix(writeText))
	}
	others = spreadRecords(v, op)
	for _, name := range v.attrs {
		value := others[name]
		if value == nil {
			value = implied(op, name)
		}
		if name == "api_version" {
			value = apiVersion(as[ir.Number](value).Int)
		}
		own = append(own, value)
		delete(others, name)
	}
	for _, name := range []string{"algorithm", "result_accuracy", "source_target_pairs"} {
		if others[name] != nil {
			diag.Throw(diag.Errorf("lathe cannot write the attribute %q of %s to a portable artifact", name, base).
				Fix(writeText))
		}
	}
	// What other dialects have noted on the op means nothing without them.
	maps.DeleteFunc(others, func(_ string, value any) bool { return !isEncodable(value) })
	return base + number, own, others
}

const writeText = "name an output that ends in .mlir"

func spreadRecords(v version, op *ir.Op) ir.Attrs {
	attrs := ir.Attrs{}
	maps.Copy(attrs, op.Attrs)
	if r, ok := records[v.base]; ok {
		fields := ir.AttrOf[ir.Record](op, r.attr).Fields
		for name := range strings.FieldsSeq(r.fields) {
			switch attrs[name] = fields[name]; {
			case fields[name] != nil:
			case strings.HasSuffix(name, "_dim") || strings.HasSuffix(name, "_dimension"):
				attrs[name] = 0
			default:
				attrs[name] = []int{}
			}
		}
		delete(attrs, r.attr)
	}
	if handle, ok := attrs["channel_handle"].(ir.Record); ok {
		if attrs["channel_id"] = handle.Fields["handle"]; slices.Contains(v.attrs, "channel_type") {
			attrs["channel_type"] = handle.Fields["type"]
		}
		delete(attrs, "channel_handle")
	}
	if op.Is(ir.FuncOp) {
		attrs["function_type"] = ir.Func{Op: op}.Type()
	}
	return attrs
}

// implied returns the value of an attribute that an op leaves out.
func implied(op *ir.Op, name string) any {
	axes := func() int {
		if op.Is(stablehlo.Convolution, stablehlo.DynamicConv) {
			return op.In(0).Rank() - 2
		}
		return op.In(0).Rank()
	}
	switch {
	case defaults[name] != nil:
		return defaults[name]
	case op.Attr(name) != nil:
		return op.Attr(name)
	case slices.Contains(strings.Fields(algorithm), name):
		return ir.None
	case name == "padding":
		return ir.Splat(ir.Tensor(ir.I64, axes(), 2), tensor.Scalar(int64(0)))
	case name == "window_reversal":
		return make([]bool, axes())
	case strings.HasPrefix(name, "window_") || strings.Contains(name, "_dilation"):
		return slices.Repeat([]int{1}, axes())
	}
	diag.Throwf("%s needs the attribute %q", op.Def.ShortName(), name)
	return nil
}

func isEncodable(attr any) bool {
	switch attr := attr.(type) {
	case ir.List:
		return !slices.ContainsFunc(attr, func(item any) bool { return !isEncodable(item) })
	case ir.Attrs:
		return isEncodable(ir.List(slices.Collect(maps.Values(attr))))
	case ir.Verbatim, ir.Shape, ir.Record, ir.Enum:
		return false
	}
	return true
}
