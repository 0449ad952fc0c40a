package mlirtext

import (
	"regexp"
	"strings"

	"github.com/tensorlathe/lathe/internal/ir"
)

func (p *parser) dictionary(attrs ir.Attrs) {
	p.expect("{")
	p.list("}", func() {
		start, name := p.here(), p.name()
		if _, taken := attrs[name]; taken {
			p.failAt(start, "the attribute %q is given twice", name)
		}
		attrs[name] = ir.Unit{}
		if p.accept("=") {
			attrs[name] = p.attr()
		}
	})
}

func (p *parser) optionalDictionary(attrs ir.Attrs) {
	if p.peek() == '{' {
		p.dictionary(attrs)
	}
}

func (p *parser) attr() any {
	defer p.nested()()
	start := p.here()
	switch p.peek() {
	case '"':
		if text := p.quoted(); p.peek() != ':' {
			return text
		}
		return p.verbatim(start)
	case '[':
		p.pos++
		list := ir.List{}
		p.list("]", func() { list = append(list, p.attr()) })
		return list
	case '{':
		attrs := ir.Attrs{}
		p.dictionary(attrs)
		return attrs
	case '@':
		return p.symbolAttr()
	case '#':
		return p.dialectAttr()
	}
	if p.atNumber() {
		return p.numberAttr()
	}
	switch word := p.word(); word {
	case "true", "false":
		return word == "true"
	case "unit":
		return ir.Unit{}
	case "array":
		return p.arrayAttr(start)
	case "dense":
		return p.denseAttr(start)
	case "dense_resource":
		return p.resourceAttr(start)
	case "affine_map", "affine_set", "sparse", "strided", "loc":
		p.skipBracketed()
		return p.verbatim(start)
	}
	p.pos = start
	return p.typ()
}

// verbatim finishes an attribute that begins at start, and may end with a type.
func (p *parser) verbatim(start int) ir.Verbatim {
	text := p.since(start)
	if p.accept(":") {
		text += " : " + p.typ().String()
	}
	return ir.Verbatim(text)
}

func (p *parser) symbol() string {
	p.expect("@")
	return p.name()
}

func (p *parser) symbolAttr() any {
	start, name := p.here(), p.symbol()
	if !p.adjacent("::") {
		return ir.Symbol(name)
	}
	for p.accept("::") {
		p.symbol()
	}
	return ir.Verbatim(p.since(start))
}

func (p *parser) numberAttr() any {
	number, typ := literal{p.here(), p.number()}, ir.I64
	if p.accept(":") {
		typ = p.typ()
	} else if !number.isHex() && strings.ContainsAny(number.text, ".eE") {
		typ = ir.F64
	}
	if _, isFloat := floatFormats[typ]; isFloat || typ == ir.I1 || typ.IsInteger() && typ.Width() <= 64 {
		return RawNumber(typ, p.bits(number, typ))
	}
	return ir.Verbatim(number.text + " : " + typ.String())
}

func (p *parser) arrayAttr(start int) any {
	open := p.here()
	p.expect("<")
	elem := p.typ()
	p.accept(":")
	switch elem {
	case ir.I64:
		values := []int{}
		p.list(">", func() { values = append(values, p.integer()) })
		return values
	case ir.I1:
		values := []bool{}
		p.list(">", func() { values = append(values, p.bits(p.literal(), ir.I1) != 0) })
		return values
	}
	p.pos = open
	p.skipBracketed()
	return ir.Verbatim(p.since(start))
}

const recordField = `\s*\w+\s*=\s*(-?\d+|\[\s*(-?\d+\s*,\s*)*(-?\d+\s*)?\])\s*`

var (
	enumBody   = regexp.MustCompile(`^<\s*([A-Za-z_]\w*)\s+([A-Za-z_]\w*)\s*>$`)
	recordBody = regexp.MustCompile(`^<(` + recordField + `(,` + recordField + `)*)?>$`)
)

func (p *parser) dialectAttr() any {
	start, name := p.here(), p.sigiled("#")[1:]
	inDialect := strings.Contains(name, ".")
	if !p.adjacent("<") {
		if inDialect {
			return p.verbatim(start)
		}
		if p.attrAliases["#"+name] == nil {
			p.failAt(start, "the alias #%s is not defined", name)
		}
		return p.attrAliases["#"+name]
	}
	name, open := respelled(name), p.pos
	p.skipBracketed()
	body := p.text[open:p.pos]
	if match := enumBody.FindSubmatch(body); match != nil && !inDialect {
		return ir.Enum{Dialect: name, Kind: string(match[1]), Value: string(match[2])}
	}
	switch {
	case name == shapeAttr:
		p.pos = open + 1
		return p.shape()
	case name == convolutionRecord:
		p.pos = open + 1
		return p.convolution()
	case inDialect && recordBody.Match(body):
		p.pos = open + 1
		return p.record(name)
	}
	return p.verbatim(start)
}

const shapeAttr = "tf_type.shape"

func (p *parser) shape() ir.Shape {
	shape := ir.Shape{Ranked: !p.accept("*")}
	for shape.Ranked && p.peek() != '>' && (len(shape.Sizes) == 0 || p.accept("x")) {
		shape.Sizes = append(shape.Sizes, p.size())
	}
	p.expect(">")
	return shape
}

func (p *parser) record(name string) ir.Record {
	record := ir.Record{Name: name, Fields: ir.Attrs{}}
	p.list(">", func() {
		field := p.name()
		p.expect("=")
		if !p.accept("[") {
			record.Fields[field] = p.integer()
			return
		}
		values := []int{}
		p.list("]", func() { values = append(values, p.integer()) })
		record.Fields[field] = values
	})
	return record
}
