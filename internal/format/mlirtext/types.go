package mlirtext

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

var (
	integerType = regexp.MustCompile(`^(u?)i([1-9][0-9]{0,3})$`)
	floatType   = regexp.MustCompile(`^b?f(16|32|64|80|128|[468])(E[0-9]M[0-9][A-Z0-9]*)?$`)
	opaqueType  = regexp.MustCompile(`^(index|none|tf32|[su]?i[0-9]+|vector|memref)$`)
	commonTypes = map[string]*ir.Type{"f32": ir.F32, "i32": ir.I32, "i64": ir.I64, "i1": ir.I1}
)

func (p *parser) typ() *ir.Type {
	defer p.nested()()
	start := p.here()
	switch p.peek() {
	case '(':
		p.pos++
		inputs := p.typeList(")")
		p.expect("->")
		if p.accept("(") {
			return ir.FuncType(inputs, p.typeList(")"))
		}
		return ir.FuncType(inputs, []*ir.Type{p.typ()})
	case '!':
		return p.dialectType()
	}
	switch word := p.word(); word {
	case "tensor":
		return p.tensorType(start)
	case "tuple":
		p.expect("<")
		return ir.Tuple(p.typeList(">")...)
	case "complex":
		p.expect("<")
		part := p.typ()
		p.expect(">")
		return ir.Complex(part)
	default:
		if scalar := scalarType(word); scalar != nil {
			return scalar
		}
		if !opaqueType.MatchString(word) {
			p.pos = start
			p.failExpecting("a type")
		}
		return p.opaqueType(start)
	}
}

func scalarType(word string) *ir.Type {
	if common := commonTypes[word]; common != nil {
		return common
	}
	if match := integerType.FindStringSubmatch(word); match != nil {
		width := diag.Must(strconv.Atoi(match[2]))
		if match[1] == "u" {
			return ir.Unsigned(width)
		}
		return ir.Signed(width)
	}
	if match := floatType.FindStringSubmatch(word); match != nil {
		return ir.Float(word, diag.Must(strconv.Atoi(match[1])))
	}
	return nil
}

func (p *parser) typeList(end string) []*ir.Type {
	var types []*ir.Type
	p.list(end, func() { types = append(types, p.typ()) })
	return types
}

// opaqueType finishes a type whose name, beginning at start, has been read.
func (p *parser) opaqueType(start int) *ir.Type {
	if p.adjacent("<") {
		p.skipBracketed()
	}
	return ir.Opaque(p.since(start))
}

func (p *parser) size() int {
	if p.accept("?") {
		return ir.Dynamic
	}
	if !isDigit(p.peek()) {
		p.failExpecting("a size or '?'")
	}
	return p.integer()
}

func (p *parser) tensorType(start int) *ir.Type {
	p.expect("<")
	if p.accept("*") {
		p.expect("x")
		elem := p.typ()
		p.expect(">")
		return ir.Unranked(elem)
	}
	var shape, bounds []int
	for isDigit(p.peek()) || p.peek() == '?' {
		shape = append(shape, p.size())
		p.expect("x")
	}
	if diag.Attempt(diag.Location{}, func() { ir.Product(shape...) }) != nil {
		p.failAt(start, "this type has too many elements")
	}
	elem := p.typ()
	if p.accept(",") {
		spelledOut := p.accept("#stablehlo.type_extensions<") || p.accept("#mhlo.type_extensions<")
		if !spelledOut && !p.accept("#stablehlo.bounds<") {
			p.attr()
			p.expect(">")
			return ir.Opaque(p.since(start))
		}
		if spelledOut {
			p.expect("bounds")
			p.expect("=")
			bounds = bracketed(p, p.size)
			p.expect(">")
		} else {
			p.list(">", func() { bounds = append(bounds, p.size()) })
		}
		if len(bounds) != len(shape) {
			p.failAt(start, "this type has %d dimensions and %d bounds", len(shape), len(bounds))
		}
	}
	p.expect(">")
	return ir.Bounded(elem, shape, bounds)
}

func (p *parser) dialectType() *ir.Type {
	start, name := p.here(), p.sigiled("!")
	switch name {
	case ir.String.String():
		return ir.String
	case "!mhlo.token":
		return ir.Token
	case "!tf_type.resource":
		return ir.Resource(p.contents()...)
	case "!tf_type.variant":
		return ir.Variant(p.contents()...)
	case "!quant.uniform":
		return p.quantizedType()
	}
	if strings.Contains(name, ".") || p.adjacent("<") {
		return p.opaqueType(start)
	}
	if p.typeAliases[name] == nil {
		p.failAt(start, "the alias %s is not defined", name)
	}
	return p.typeAliases[name]
}

func (p *parser) contents() []*ir.Type {
	if !p.accept("<") {
		return nil
	}
	return p.typeList(">")
}

// quantizedType reads <i8<-127:127>:f32:0, {0.5:1, 0.25}>, in which the range and the axis are optional.
func (p *parser) quantizedType() *ir.Type {
	p.expect("<")
	start, word := p.here(), p.word()
	if len(word) > 1 && word[0] == 'u' && word[1] != 'i' {
		word = "ui" + word[1:]
	}
	q := ir.Quant{Storage: scalarType(word), Axis: -1}
	if q.Storage == nil || !q.Storage.IsInteger() {
		p.failAt(start, "expected an integer type")
	}
	low, high := q.Storage.IntRange()
	q.Min, q.Max = low, int64(high)
	if p.accept("<") {
		q.Min = int64(p.integer())
		p.expect(":")
		q.Max = int64(p.integer())
		p.expect(">")
	}
	p.expect(":")
	q.Expressed = p.typ()
	if p.accept(":") {
		q.Axis = p.size()
	}
	p.expect(",")
	pair := func() {
		scale, zero := p.float(literal{p.here(), p.number()}, ir.F64), 0
		if p.accept(":") {
			zero = p.integer()
		}
		q.Scales, q.ZeroPoints = append(q.Scales, scale), append(q.ZeroPoints, int64(zero))
	}
	if q.Axis < 0 {
		pair()
	} else {
		p.expect("{")
		p.list("}", pair)
	}
	p.expect(">")
	return ir.Quantized(q)
}
