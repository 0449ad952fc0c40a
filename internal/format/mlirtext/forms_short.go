package mlirtext

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// The ops of arith, quant and tfl share one form, so they are read whether or not lathe knows them.

func init() {
	forms[chlo.ArithConstant.Name] = form{parse: parseAnyConstant}
	forms["arith.cmpi"] = form{parse: parseComparison("eq ne slt sle sgt sge ult ule ugt uge")}
	const floatPredicates = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
	forms["arith.cmpf"] = form{parse: parseComparison(floatPredicates)}
	forms["tfl.control_node"] = form{parse: parseControlNode}
	for _, dialect := range []string{"arith", "quant", "tfl"} {
		forms[dialect+".*"] = form{parse: parseShort}
	}
}

// parseShort reads %a, %b {attributes} : type, which may go on with "to type", or else the generic form
// without its quotes.
func parseShort(p *parser, state *ir.State) {
	if p.peek() == '(' {
		p.genericOp(state)
		return
	}
	p.operands(state)
	p.optionalDictionary(state.Attrs)
	p.expect(":")
	start, types := p.here(), p.types()
	last := types[len(types)-1]
	p.checkOperands(start, state.Operands, repeatLast(types, len(state.Operands)))
	if p.keyword("to") {
		last = p.typ()
	}
	state.Results = []*ir.Type{last}
}

// repeatLast returns count types, of which the last that is stated stands for the rest.
func repeatLast(types []*ir.Type, count int) []*ir.Type {
	return slices.Concat(types, slices.Repeat(types[len(types)-1:], count))[:count]
}

func parseComparison(predicates string) func(*parser, *ir.State) {
	return func(p *parser, state *ir.State) {
		start, predicate := p.here(), slices.Index(strings.Fields(predicates), p.name())
		if predicate < 0 {
			p.failAt(start, "expected one of %s", predicates)
		}
		p.expect(",")
		parseShort(p, state)
		state.Attrs["predicate"] = predicate
		for i, compared := range state.Results {
			if state.Results[i] = ir.I1; compared.Kind() == ir.TensorKind {
				state.Results[i] = compared.WithElem(ir.I1)
			}
		}
	}
}

// parseAnyConstant reads {attributes} value, whose type is the result's.
func parseAnyConstant(p *parser, state *ir.State) {
	p.optionalDictionary(state.Attrs)
	start, value := p.here(), p.attr()
	typ := typeOf(value)
	if typ == nil {
		p.failAt(start, "expected a value with a type")
	}
	state.Attrs["value"], state.Results = value, []*ir.Type{typ}
}

func typeOf(attr any) *ir.Type {
	switch attr := attr.(type) {
	case *ir.Constant:
		return attr.Type()
	case ir.Number:
		return attr.Type
	case ir.Verbatim:
		typ, _ := ParseType(string(attr[strings.LastIndex(string(attr), " : ")+2:]))
		return typ
	}
	if scalar, ok := ir.ScalarOf(attr); ok {
		return scalar.Type().Elem()
	}
	return nil
}

// parseControlNode reads (%controls) controls "tfl.op"(...), or the same with a region.
func parseControlNode(p *parser, state *ir.State) {
	p.wrapping(state, "controls", "tfl.yield", ir.Opaque("!tfl.control"))
}
