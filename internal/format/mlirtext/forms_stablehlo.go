package mlirtext

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Most pretty forms of StableHLO, CHLO and the checks are one pattern: operands and clauses such as
// dims = [0, 1] with commas between them, then attributes, then types. They are read but not written,
// since every reader takes the generic form.

// clause reads what follows "keyword =".
type clause func(*parser, ir.Attrs)

type clauses map[string]clause

func init() {
	for _, def := range slices.Concat(ir.Definitions("stablehlo"), ir.Definitions("chlo"), ir.Definitions("check")) {
		forms[def.Name] = form{parse: parseListed}
	}
	for def, parse := range map[*ir.Def]func(*parser, *ir.State){
		stablehlo.Return: parseReturn, stablehlo.Constant: parseConstant, chlo.Constant: parseConstant,
		stablehlo.Reduce: parseReduce, stablehlo.While: parseWhile, chlo.Scan: parseScan,
		chlo.ExpectEqualConst: parseExpected, chlo.ExpectAlmostEqualConst: parseExpected,
	} {
		forms[def.Name] = form{parse: parse}
	}
}

var opClauses = map[*ir.Def]clauses{
	stablehlo.BroadcastInDim:        {"dims": ints("broadcast_dimensions")},
	stablehlo.DynamicBroadcastInDim: {"dims": ints("broadcast_dimensions")},
	stablehlo.Broadcast:             {"sizes": ints("broadcast_sizes")},
	stablehlo.DynamicSlice:          {"sizes": ints("slice_sizes")},
	stablehlo.Transpose:             {"dims": ints("permutation")},
	stablehlo.Reverse:               {"dims": ints("dimensions")},
	stablehlo.Iota:                  {"dim": anyAttr("iota_dimension")},
	stablehlo.DynamicIota:           {"dim": anyAttr("iota_dimension")},
	stablehlo.Concatenate:           {"dim": anyAttr("dimension")},
	stablehlo.GetDimensionSize:      {"dim": anyAttr("dimension")},
	stablehlo.SetDimensionSize:      {"dim": anyAttr("dimension")},
	stablehlo.Pad: {
		"low":      ints("edge_padding_low"),
		"high":     ints("edge_padding_high"),
		"interior": ints("interior_padding"),
	},
	stablehlo.FFT:      {"type": enum("fft_type", "fft_type"), "length": ints("fft_length")},
	stablehlo.Cholesky: {"lower": anyAttr("lower")},
	stablehlo.Rng:      {"distribution": enum("rng_distribution", "rng_distribution")},
	stablehlo.Einsum:   {"config": anyAttr("einsum_config")},
	stablehlo.PlainDot: {"precision": precisions},
	stablehlo.DotGeneral: {
		"batching_dims":    dotAxes("batching"),
		"contracting_dims": dotAxes("contracting"),
		"precision":        precisions,
		"algorithm":        dotAlgorithm,
	},

	stablehlo.UnaryEinsum:     {"config": anyAttr("einsum_config")},
	stablehlo.ReducePrecision: {"format": floatLayout},
	stablehlo.RngBitGenerator: {"algorithm": enum("rng_algorithm", "rng_algorithm")},
	stablehlo.Convolution:     convolutionClauses,
	stablehlo.DynamicConv:     convolutionClauses,

	chlo.TopK:              {"k": anyAttr("k"), "largest": anyAttr("largest")},
	chlo.ExpectAlmostEqual: {"tolerance": number("tolerance", ir.F64)},
	chlo.ExpectClose: {
		"min_ulp_difference": number("min_ulp_difference", ir.U64),
		"max_ulp_difference": number("max_ulp_difference", ir.U64),
	},
}

var convolutionClauses = clauses{
	"dim_numbers": func(p *parser, attrs ir.Attrs) { attrs["dimension_numbers"] = p.convolutionLayout() },
	"window": func(p *parser, attrs ir.Attrs) {
		p.expect("{")
		p.list("}", func() { p.clause(windowClauses, attrs) })
	},
}

var windowClauses = clauses{
	"stride": ints("window_strides"), "lhs_dilate": ints("lhs_dilation"), "rhs_dilate": ints("rhs_dilation"),
	"pad": func(p *parser, attrs ir.Attrs) {
		start := p.here()
		pairs := bracketed(p, p.ints)
		if slices.ContainsFunc(pairs, func(pair []int) bool { return len(pair) != 2 }) {
			p.failAt(start, "expected a pair of paddings for each axis")
		}
		attrs["padding"] = ir.ConstantOf(dense.FromNumbers(tensor.Int64, slices.Concat(pairs...), len(pairs), 2))
	},
	"reverse": func(p *parser, attrs ir.Attrs) {
		attrs["window_reversal"] = bracketed(p, func() bool { return p.bits(p.literal(), ir.I1) != 0 })
	},
}

func bracketed[T any](p *parser, item func() T) []T {
	items := []T{}
	p.expect("[")
	p.list("]", func() { items = append(items, item()) })
	return items
}

func (p *parser) ints() []int { return bracketed(p, p.integer) }

func ints(name string) clause { return func(p *parser, attrs ir.Attrs) { attrs[name] = p.ints() } }

// anyAttr reads an integer, a bool or a string, none of which has a type here.
func anyAttr(name string) clause {
	return func(p *parser, attrs ir.Attrs) {
		switch {
		case p.atNumber():
			attrs[name] = p.integer()
		case p.peek() == '"':
			attrs[name] = p.quoted()
		default:
			attrs[name] = p.bits(p.literal(), ir.I1) != 0
		}
	}
}

func number(name string, typ *ir.Type) clause {
	return func(p *parser, attrs ir.Attrs) {
		if typ.IsFloat() {
			attrs[name] = p.float(p.literal(), typ)
		} else {
			attrs[name] = ir.Number{Type: typ, Int: int64(p.integer())}
		}
	}
}

func (p *parser) enum(kind string) ir.Enum {
	return ir.Enum{Dialect: "stablehlo", Kind: kind, Value: p.name()}
}

func enum(name, kind string) clause {
	return func(p *parser, attrs ir.Attrs) { attrs[name] = p.enum(kind) }
}

func precisions(p *parser, attrs ir.Attrs) {
	attrs["precision_config"] = ir.ListOf(bracketed(p, func() ir.Enum { return p.enum("precision") })...)
}

func dotAxes(role string) clause {
	return func(p *parser, attrs ir.Attrs) {
		record, ok := attrs["dot_dimension_numbers"].(ir.Record)
		if !ok {
			record = ir.Record{Name: "stablehlo.dot", Fields: ir.Attrs{}}
		}
		lhs := p.ints()
		p.expect("x")
		if rhs := p.ints(); len(lhs)+len(rhs) > 0 {
			record.Fields["lhs_"+role+"_dimensions"], record.Fields["rhs_"+role+"_dimensions"] = lhs, rhs
		}
		attrs["dot_dimension_numbers"] = record
	}
}

func dotAlgorithm(p *parser, attrs ir.Attrs) {
	start := p.here()
	p.skipBracketed()
	attrs["algorithm"] = ir.Verbatim("#stablehlo.dot_algorithm" + p.since(start))
}

// floatLayout reads e5m10.
func floatLayout(p *parser, attrs ir.Attrs) {
	start := p.here()
	exponent, mantissa, _ := strings.Cut(strings.TrimPrefix(p.word(), "e"), "m")
	for name, digits := range map[string]string{"exponent_bits": exponent, "mantissa_bits": mantissa} {
		bits, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			p.failAt(start, "expected a format such as e5m10")
		}
		attrs[name] = ir.Number{Type: ir.I32, Int: bits}
	}
}

func (p *parser) clause(known clauses, attrs ir.Attrs) {
	start, keyword := p.here(), p.name()
	if known[keyword] == nil {
		p.failAt(start, "this op has no clause %s", keyword)
	}
	p.expect("=")
	known[keyword](p, attrs)
}

func parseListed(p *parser, state *ir.State) {
	switch state.Def {
	case stablehlo.CustomCall:
		state.Attrs["call_target_name"] = p.symbol()
	case stablehlo.Composite:
		state.Attrs["name"] = p.quoted()
	}
	parenthesized := p.accept("(")
	if parenthesized {
		p.list(")", func() { p.item(state) })
	}
	if state.Def == stablehlo.OptimizationBarrier {
		p.optionalDictionary(state.Attrs)
	}
	hasClauses := p.peek() != ':' && p.peek() != '{' && (!parenthesized || len(opClauses[state.Def]) > 0)
	for more := hasClauses; more; more = p.accept(",") {
		p.item(state)
	}
	p.optionalDictionary(state.Attrs)
	if !parenthesized || state.Def != stablehlo.OptimizationBarrier {
		p.expect(":")
		p.shortTypes(state)
	}
}

func (p *parser) item(state *ir.State) {
	switch {
	case p.peek() == '%':
		state.Operands = append(state.Operands, p.operand())
		p.subscript(state)
	case state.Def == stablehlo.Compare && len(state.Operands) == 0:
		state.Attrs["comparison_direction"] = p.enum("comparison_direction")
	case state.Def == stablehlo.Compare:
		state.Attrs["compare_type"] = p.enum("comparison_type")
	default:
		p.clause(opClauses[state.Def], state.Attrs)
	}
}

// subscript reads the [0] of a tuple or the [1:5:2, 0:3] of a slice.
func (p *parser) subscript(state *ir.State) {
	switch state.Def {
	case stablehlo.GetTupleElement:
		p.expect("[")
		state.Attrs["index"] = ir.Number{Type: ir.I32, Int: int64(p.integer())}
		p.expect("]")
	case stablehlo.Slice:
		starts, limits := []int{}, []int{}
		state.Attrs["strides"] = bracketed(p, func() int {
			starts = append(starts, p.integer())
			p.expect(":")
			if limits = append(limits, p.integer()); p.accept(":") {
				return p.integer()
			}
			return 1
		})
		state.Attrs["start_indices"], state.Attrs["limit_indices"] = starts, limits
	}
}

func (p *parser) types() []*ir.Type {
	types := []*ir.Type{p.typ()}
	for p.accept(",") {
		types = append(types, p.typ())
	}
	return types
}

// shortTypes reads a function type, or one of its short forms.
func (p *parser) shortTypes(state *ir.State) {
	start, types := p.here(), p.types()
	last := types[len(types)-1]
	operands := repeatLast(types, len(state.Operands))
	state.Results = []*ir.Type{last}
	switch {
	case last.Kind() == ir.FuncKind:
		operands, state.Results = last.Members(), last.Results()
	case p.accept("->"):
		if operands = types; p.accept("(") {
			state.Results = p.typeList(")")
		} else {
			state.Results = []*ir.Type{p.typ()}
		}
	case len(state.Def.Outputs()) == 0:
		state.Results = nil
	case state.Def == stablehlo.OptimizationBarrier:
		state.Results = types
	case state.Def == stablehlo.Tuple:
		operands = last.Members()
	case state.Def == stablehlo.Complex:
		operands = slices.Repeat([]*ir.Type{last.WithElem(last.Real())}, 2)
	}
	p.checkOperands(start, state.Operands, operands)
}

func (p *parser) constant() *ir.Constant {
	start := p.here()
	constant, ok := p.attr().(*ir.Constant)
	if !ok {
		p.failAt(start, "expected dense<...> of a static shape, with elements that lathe knows")
	}
	return constant
}

func parseConstant(p *parser, state *ir.State) {
	if p.peek() == '(' {
		p.genericOp(state)
		return
	}
	p.optionalDictionary(state.Attrs)
	constant := p.constant()
	state.Attrs["value"], state.Results = constant, []*ir.Type{constant.Type()}
}

func parseExpected(p *parser, state *ir.State) {
	state.Operands = []*ir.Value{p.operand()}
	p.expect(",")
	state.Attrs["value"] = p.constant()
	if p.accept(",") {
		p.clause(opClauses[chlo.ExpectAlmostEqual], state.Attrs)
	}
	p.optionalDictionary(state.Attrs)
}
