package mlirtext

import (
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// parseReduce reads (%x init: %zero) applies stablehlo.add across dimensions = [0] : type, or the same
// without "applies" and followed by reducer(%a: type, %b: type) { ... }.
func parseReduce(p *parser, state *ir.State) {
	var initial []*ir.Value
	for more := true; more; more = p.accept(",") {
		p.expect("(")
		state.Operands = append(state.Operands, p.operand())
		p.expect("init")
		p.expect(":")
		initial = append(initial, p.operand())
		p.expect(")")
	}
	state.Operands = append(state.Operands, initial...)
	var applied *ir.Def
	if p.keyword("applies") {
		applied = lookup(p.name())
	}
	p.expect("across")
	p.clause(clauses{"dimensions": ints("dimensions")}, state.Attrs)
	p.optionalDictionary(state.Attrs)
	p.expect(":")
	p.shortTypes(state)
	if applied != nil {
		scalar := ir.Tensor(state.Operands[0].Elem())
		body := ir.NewBlock(scalar, scalar)
		combine := ir.State{Def: applied, Operands: body.Args(), Results: []*ir.Type{scalar}, Loc: state.Loc}
		body.Insert(ir.NewOp(combine), nil)
		body.Insert(ir.NewOp(ir.State{Def: stablehlo.Return, Operands: body.Last().Results(), Loc: state.Loc}), nil)
		state.Regions = []*ir.Block{body}
		return
	}
	p.expect("reducer")
	var firsts, seconds []argument
	for p.accept("(") {
		firsts = append(firsts, p.argument())
		p.optionalLocation()
		p.expect(",")
		seconds = append(seconds, p.argument())
		p.optionalLocation()
		p.expect(")")
	}
	state.Regions = []*ir.Block{p.region(state.Def, append(firsts, seconds...))}
}

// parseWhile reads (%carried = %initial) : type cond { ... } do { ... }.
func parseWhile(p *parser, state *ir.State) {
	var args []argument
	p.expect("(")
	p.list(")", func() {
		arg := argument{pos: p.here(), name: p.sigiled("%")}
		p.expect("=")
		initial := p.operand()
		arg.typ = initial.Type()
		args, state.Operands = append(args, arg), append(state.Operands, initial)
	})
	if p.accept(":") {
		start := p.here()
		state.Results = p.types()
		p.checkOperands(start, state.Operands, state.Results)
	}
	if p.keyword("attributes") {
		p.dictionary(state.Attrs)
	}
	for _, keyword := range []string{"cond", "do"} {
		p.expect(keyword)
		state.Regions = append(state.Regions, p.region(state.Def, args))
	}
}

// parseScan reads (%inputs) inits(%initial) dimension=0 { ... } : type.
func parseScan(p *parser, state *ir.State) {
	operands := func() {
		p.expect("(")
		p.list(")", func() { state.Operands = append(state.Operands, p.operand()) })
	}
	operands()
	inputs := len(state.Operands)
	p.expect("inits")
	operands()
	state.Attrs["operandSegmentSizes"] = segmentSizes(inputs, len(state.Operands)-inputs)
	p.clause(clauses{"dimension": anyAttr("dimension")}, state.Attrs)
	if p.keyword("attributes") {
		p.dictionary(state.Attrs)
	}
	state.Regions = []*ir.Block{p.region(state.Def, nil)}
	p.expect(":")
	p.shortTypes(state)
}
