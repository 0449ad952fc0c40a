package mlirtext

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// location lists the node names in a loc(...), outermost first. Places in source files are dropped:
// messages give the place in the MLIR text instead.
type location []locationName

type locationName struct {
	text    string
	isAlias bool
}

type placedOp struct {
	op    *ir.Op
	where location
}

func (p *parser) optionalLocation() (location, bool) {
	if !p.keyword("loc") {
		return nil, false
	}
	p.expect("(")
	where := p.location()
	p.expect(")")
	return where, true
}

func (p *parser) location() (where location) {
	defer p.nested()()
	switch {
	case p.peek() == '#':
		return location{{p.sigiled("#"), true}}
	case p.keyword("unknown"):
	case p.keyword("callsite"):
		p.expect("(")
		where = p.location()
		p.expect("at")
		p.location()
		p.expect(")")
	case p.keyword("fused"):
		if p.peek() == '<' {
			p.skipBracketed()
		}
		p.expect("[")
		p.list("]", func() { where = append(where, p.location()...) })
	default:
		name := p.quoted()
		if p.peek() == ':' {
			for p.accept(":") || p.keyword("to") {
				p.here()
				p.run(isDigit)
			}
			return nil
		}
		if p.peek() == '(' {
			p.skipBracketed()
		}
		where = location{{text: name}}
	}
	return where
}

func (p *parser) resolveLocations() {
	resolved := map[string]diag.Location{}
	var resolve func(where location, depth int) diag.Location
	resolve = func(where location, depth int) (loc diag.Location) {
		for _, name := range where {
			next, known := diag.Node(name.text), true
			if name.isAlias {
				next, known = resolved[name.text]
			}
			if !known && depth < maxNesting {
				resolved[name.text] = diag.Location{} // An alias may refer to itself.
				next = resolve(p.locAliases[name.text], depth+1)
				resolved[name.text] = next
			}
			if loc.Node == "" {
				loc.Node = next.Node
			}
			loc = loc.With(next)
		}
		return loc
	}
	for _, placed := range p.placed {
		named := resolve(placed.where, 0)
		placed.op.Loc.Node, placed.op.Loc.Fused = named.Node, named.Fused
	}
}

func (p *printer) location(op *ir.Op) {
	switch loc := op.Loc; {
	case loc.Node == "" || loc.Node == op.Attrs["sym_name"]:
	case len(loc.Fused) == 0:
		p.write(" loc(", quote(loc.Node), ")")
	default:
		p.write(" loc(fused[", quote(loc.Node), ", ")
		each(p, loc.Fused, func(node string) { p.write(quote(node)) })
		p.write("])")
	}
}
