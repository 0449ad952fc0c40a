package mlirtext

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// The forms of tf_executor state only the type of the data. The other results follow from the op.

var (
	controlType = ir.Opaque("!tf_executor.control")
	loopToken   = ir.Opaque("!tf_executor.token")
)

func init() {
	same := func(data *ir.Type) []*ir.Type { return []*ir.Type{data} }
	for name, parse := range map[string]func(*parser, *ir.State){
		"graph": parseGraph, "fetch": parseReturn, "yield": parseReturn,
		"Enter": parseEnter, "_SwitchN": parseSwitchN, "NextIteration.Sink": parseSink, "ControlTrigger": parseTrigger,
		"Exit": dataflow(same), "LoopCond": dataflow(same),
		"Switch":               dataflow(func(data *ir.Type) []*ir.Type { return []*ir.Type{data, data} }),
		"Merge":                dataflow(func(data *ir.Type) []*ir.Type { return []*ir.Type{data, ir.Tensor(ir.I32)} }),
		"NextIteration.Source": dataflow(func(data *ir.Type) []*ir.Type { return []*ir.Type{data, loopToken} }),
	} {
		forms["tf_executor."+name] = form{parse: parse}
	}
	forms["tf_executor.island"] = form{parseIsland, printIsland}
}

// operands reads values with commas between them, if there are any.
func (p *parser) operands(state *ir.State) {
	for more := p.peek() == '%' && !p.atBinding(); more; more = p.accept(",") {
		state.Operands = append(state.Operands, p.operand())
	}
}

// atBinding tells the results of the next op from operands: only they are not defined yet.
func (p *parser) atBinding() bool {
	defer func(start int) { p.pos = start }(p.here())
	return p.values[p.sigiled("%")] == nil
}

func (p *parser) parenthesizedOperands(state *ir.State) {
	if p.accept("(") {
		p.list(")", func() { state.Operands = append(state.Operands, p.operand()) })
	}
}

// terminated gives a block the terminator that its form lets it leave out.
func terminated(block *ir.Block, name string, state *ir.State, values ...*ir.Value) *ir.Block {
	if last := block.Last(); last == nil || last.Name() != name {
		block.Insert(ir.NewOp(ir.State{Def: ir.Lookup(name), Operands: values, Loc: state.Loc}), nil)
	}
	return block
}

func parseGraph(p *parser, state *ir.State) {
	body := terminated(p.region(state.Def, nil), "tf_executor.fetch", state)
	state.Regions = []*ir.Block{body}
	state.Results = slices.DeleteFunc(ir.Types(body.Returned()), func(t *ir.Type) bool { return t == controlType })
	p.optionalDictionary(state.Attrs)
}

func parseIsland(p *parser, state *ir.State) {
	p.wrapping(state, "wraps", "tf_executor.yield", controlType)
}

// printIsland writes an island that is one op, from the same place, as TensorFlow does.
func printIsland(p *printer, op *ir.Op) bool {
	if len(op.Regions()) != 1 || len(op.Attrs) > 0 || op.Regions()[0].First() == nil {
		return false
	}
	only := op.Regions()[0].First()
	yield := only.Next()
	if yield == nil || yield.Name() != "tf_executor.yield" || !slices.Equal(yield.Operands(), only.Results()) {
		return false
	}
	sameTypes := slices.Equal(ir.Types(op.Results()), append(ir.Types(only.Results()), controlType))
	samePosition := only.Loc.Line == op.Loc.Line && only.Loc.Column == op.Loc.Column
	sameNode := op.Loc.Node == "" || op.Loc.Node == only.Loc.Node
	if !sameTypes || !samePosition || !sameNode {
		return false
	}
	p.write(op.Name())
	if len(op.Operands()) > 0 {
		p.write("(")
		each(p, op.Operands(), p.operand)
		p.write(")")
	}
	p.write(" wraps ")
	if p.genericOp(only); op.Loc.Node == "" {
		p.location(only)
	}
	return true
}

// wrapping reads control operands, and then a region or a keyword and one op. The results are those that
// the region yields, and a control.
func (p *parser) wrapping(state *ir.State, keyword, yield string, control *ir.Type) {
	p.parenthesizedOperands(state)
	var body *ir.Block
	if p.keyword(keyword) {
		defer p.nested()()
		body = ir.NewBlock()
		body.Insert(p.op(), nil)
		body.First().Loc = state.Loc
		terminated(body, yield, state, body.First().Results()...)
	} else {
		body = terminated(p.region(state.Def, nil), yield, state)
	}
	state.Regions, state.Results = []*ir.Block{body}, append(ir.Types(body.Returned()), control)
	p.optionalDictionary(state.Attrs)
}

func dataflow(results func(data *ir.Type) []*ir.Type) func(*parser, *ir.State) {
	return func(p *parser, state *ir.State) {
		p.operands(state)
		p.dataType(state, results)
	}
}

// dataType ends a form with the type of its data, or with a function type, and then its attributes.
func (p *parser) dataType(state *ir.State, results func(data *ir.Type) []*ir.Type) {
	p.expect(":")
	if stated := p.typ(); stated.Kind() == ir.FuncKind {
		state.Results = stated.Results()
	} else {
		state.Results = append(results(stated), controlType)
	}
	p.optionalDictionary(state.Attrs)
}

// parseEnter reads %data frame "name" parallel_iterations 10 constant : type.
func parseEnter(p *parser, state *ir.State) {
	p.operands(state)
	p.expect("frame")
	state.Attrs["frame_name"], state.Attrs["parallel_iterations"] = p.quoted(), 10
	if p.keyword("parallel_iterations") {
		state.Attrs["parallel_iterations"] = p.integer()
	}
	state.Attrs["is_constant"] = p.keyword("constant")
	p.dataType(state, func(data *ir.Type) []*ir.Type { return []*ir.Type{data} })
}

// mostBranches bounds the results that a few characters of _SwitchN can ask for.
const mostBranches = 1 << 16

// parseSwitchN reads %data, %index of 3 (%controls) : type.
func parseSwitchN(p *parser, state *ir.State) {
	p.operands(state)
	p.expect("of")
	start, count := p.here(), p.integer()
	if count < 1 || count > mostBranches {
		p.failAt(start, "expected 1 to %d outputs", mostBranches)
	}
	state.Attrs["num_outs"] = count
	p.parenthesizedOperands(state)
	p.dataType(state, func(data *ir.Type) []*ir.Type { return slices.Repeat([]*ir.Type{data}, count) })
}

// parseSink reads [%token] %value, %controls : type.
func parseSink(p *parser, state *ir.State) {
	state.Operands = bracketed(p, p.operand)
	p.operands(state)
	p.expect(":")
	p.typ()
	p.optionalDictionary(state.Attrs)
}

func parseTrigger(p *parser, state *ir.State) {
	p.operands(state)
	state.Results = []*ir.Type{controlType}
	p.optionalDictionary(state.Attrs)
}
