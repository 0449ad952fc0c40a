// Package mlirtext reads and writes MLIR's text.
//
// Every op has the generic form. An op may also have a pretty form, which is an entry of [forms]. Ops,
// types and attributes that lathe does not know are kept as they are written.
package mlirtext

import (
	"bytes"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Parse reads a module, or ops that then make one. It does not verify them. file is for messages.
func Parse(file string, text []byte) (m ir.Module, err error) {
	defer diag.Catch(&err)
	return newParser(file, text).topLevel(), nil
}

// ParseType reads one type.
func ParseType(text string) (t *ir.Type, err error) {
	defer diag.Catch(&err)
	p := newParser("type", []byte(text))
	parsed := p.typ()
	if p.here() < len(p.text) {
		p.failExpecting("the end of the type")
	}
	return parsed, nil
}

type parser struct {
	scanner
	values map[string][]*ir.Value
	// defined lists the names in values, so that a region can take its own back.
	defined []string

	typeAliases map[string]*ir.Type
	attrAliases map[string]any
	locAliases  map[string]location
	resources   map[string]string // Read when the first is needed.
	section     string            // Their text.
	spellings   ir.List
	// placed holds ops with a location, which may use aliases that the end of the file defines.
	placed []placedOp
}

func newParser(file string, text []byte) *parser {
	return &parser{
		scanner:     scanner{file: file, text: bytes.TrimPrefix(text, []byte("\uFEFF"))},
		values:      map[string][]*ir.Value{},
		typeAliases: map[string]*ir.Type{},
		attrAliases: map[string]any{},
		locAliases:  map[string]location{},
	}
}

func (p *parser) topLevel() ir.Module {
	m := ir.NewModule()
	for p.here() < len(p.text) {
		switch {
		case p.adjacent("{-#"):
			p.skipBracketed()
		case p.adjacent("#"), p.adjacent("!"):
			p.alias()
		default:
			m.Body().Insert(p.op(), nil)
		}
	}
	p.resolveLocations()
	if only := m.Body().First(); only != nil && only.Next() == nil && only.Is(ir.ModuleOp) && len(only.Regions()) == 1 {
		only.Detach()
		return ir.Module{Op: only}
	}
	return m
}

func (p *parser) alias() {
	sigil := string(p.peek())
	name := p.sigiled(sigil)
	p.expect("=")
	if sigil == "!" {
		p.typeAliases[name] = p.typ()
	} else if where, ok := p.optionalLocation(); ok {
		p.locAliases[name] = where
	} else {
		p.attrAliases[name] = p.attr()
	}
}

// binding is a name for one or more of an op's results, as in %0:2.
type binding struct {
	name       string
	pos, count int
}

func (p *parser) op() *ir.Op {
	state := ir.State{Loc: p.locate(p.here())}
	bindings := p.bindings()
	start := p.here()
	if p.peek() == '"' {
		state.Def = lookup(p.quoted())
		p.genericOp(&state)
	} else {
		p.prettyOp(&state)
	}
	op := ir.NewOp(state)
	stablehlo.Modernize(op)
	if op.Is(ir.FuncOp) {
		p.settleFuncType(op, start)
	}
	p.bind(bindings, op)
	if where, ok := p.optionalLocation(); ok {
		p.placed = append(p.placed, placedOp{op, where})
	}
	return op
}

func (p *parser) bindings() []binding {
	var bindings []binding
	if p.peek() == '%' {
		p.list("=", func() {
			b := binding{pos: p.here(), name: p.sigiled("%"), count: 1}
			if p.accept(":") {
				b.count = p.integer()
			}
			bindings = append(bindings, b)
		})
	}
	return bindings
}

func (p *parser) bind(bindings []binding, op *ir.Op) {
	results := op.Results()
	for i, b := range bindings {
		if b.count < 1 || b.count > len(results) || i == len(bindings)-1 && b.count != len(results) {
			p.failAt(b.pos, "these names do not match the %d results of %s", len(op.Results()), op.Name())
		}
		p.define(b.name, b.pos, results[:b.count]...)
		results = results[b.count:]
	}
}

func (p *parser) define(name string, pos int, values ...*ir.Value) {
	if p.values[name] != nil {
		p.failAt(pos, "%s is defined twice", name)
	}
	p.values[name] = values
	p.defined = append(p.defined, name)
}

func (p *parser) operand() *ir.Value {
	start, name, index := p.here(), p.sigiled("%"), 0
	if p.adjacent("#") {
		p.pos++
		index = p.integer()
	}
	values := p.values[name]
	if index < 0 || index >= len(values) {
		p.failAt(start, "%s is not defined before this use", p.since(start))
	}
	return values[index]
}

func (p *parser) genericOp(state *ir.State) {
	p.expect("(")
	p.list(")", func() { state.Operands = append(state.Operands, p.operand()) })
	if p.peek() == '[' {
		p.failAt(p.pos, "branches between blocks are not supported; use structured control flow")
	}
	state.Attrs = ir.Attrs{}
	if p.accept("<") {
		p.dictionary(state.Attrs)
		p.expect(">")
	}
	if p.accept("(") {
		p.list(")", func() { state.Regions = append(state.Regions, p.region(state.Def, nil)) })
	}
	p.optionalDictionary(state.Attrs)
	p.expect(":")
	start, signature := p.here(), p.typ()
	if signature.Kind() != ir.FuncKind {
		p.failAt(start, "expected a type of the form (operands) -> results")
	}
	p.checkOperands(start, state.Operands, signature.Members())
	state.Results = signature.Results()
}

func (p *parser) checkOperands(pos int, operands []*ir.Value, types []*ir.Type) {
	if len(types) != len(operands) {
		p.failAt(pos, "%d types are given for %d operands", len(types), len(operands))
	}
	for i, operand := range operands {
		if operand.Type() != types[i] {
			p.failAt(pos, "operand %d is %v, not %v", i, operand.Type(), types[i])
		}
	}
}

// argument is a block's argument as it is declared.
type argument struct {
	name string
	pos  int
	typ  *ir.Type
}

func (p *parser) argument() argument {
	arg := argument{pos: p.here(), name: p.sigiled("%")}
	p.expect(":")
	arg.typ = p.typ()
	return arg
}

// region reads a region of an op. A pretty form may have declared its arguments already.
func (p *parser) region(owner *ir.Def, args []argument) *ir.Block {
	defer p.nested()()
	defer p.scope(owner.Traits&ir.Isolated != 0)()
	p.expect("{")
	if p.peek() == '^' && len(args) == 0 {
		p.sigiled("^")
		if p.accept("(") {
			p.list(")", func() {
				args = append(args, p.argument())
				p.optionalLocation()
			})
		}
		p.expect(":")
	}
	block := ir.NewBlock()
	for _, arg := range args {
		p.define(arg.name, arg.pos, block.AddArg(arg.typ))
	}
	for !p.accept("}") {
		if p.peek() == '^' {
			p.failAt(p.pos, "regions of several blocks are not supported; use structured control flow")
		}
		block.Insert(p.op(), nil)
	}
	return block
}

// scope starts a scope of value names that lasts until its result is called.
func (p *parser) scope(isolated bool) (leave func()) {
	outer, mark := p.values, len(p.defined)
	if isolated {
		p.values = map[string][]*ir.Value{}
	}
	return func() {
		for _, name := range p.defined[mark:] {
			delete(p.values, name)
		}
		p.values, p.defined = outer, p.defined[:mark]
	}
}
