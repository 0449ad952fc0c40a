package mlirtext

import "github.com/tensorlathe/lathe/internal/ir"

// form is an op's pretty syntax.
type form struct {
	// parse reads what follows the op's name, up to its location. The state has its Def and empty Attrs.
	parse func(*parser, *ir.State)
	// print, if set, writes the op from its name on. It reports false, having written nothing, if the
	// op needs the generic form.
	print func(*printer, *ir.Op) bool
}

// forms holds the pretty forms by op name, or as "dialect.*". A file for each dialect adds to it while the
// package initializes, since forms parse regions and so refer back to it.
var forms = map[string]form{}

// defaultDialects are those whose ops may be named without their dialect.
var defaultDialects = []string{"", "func.", "builtin."}

func (p *parser) prettyOp(state *ir.State) {
	start, name := p.here(), p.word()
	if name == "" {
		p.failExpecting("an op")
	}
	for _, dialect := range defaultDialects {
		def := lookup(dialect + name)
		form, ok := forms[def.Name]
		if !ok {
			form, ok = forms[def.Dialect()+".*"]
		}
		if ok {
			state.Def, state.Attrs = def, ir.Attrs{}
			form.parse(p, state)
			return
		}
	}
	p.failAt(start, "lathe cannot read the pretty form of %s; "+
		"write the file in generic form (--mlir-print-op-generic)", name)
}
