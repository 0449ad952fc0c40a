package mlirtext

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// elements is what stands between the brackets of dense<...>.
type elements struct {
	shape    []int
	literals []literal // Two for a complex element.
	quoted   int
}

// storedAs returns the type of the scalars that spell an element.
func storedAs(typ *ir.Type) *ir.Type {
	if q := typ.Quant(); q != nil {
		return q.Storage
	}
	return typ.Real()
}

func (p *parser) denseAttr(start int) any {
	var e elements
	p.expect("<")
	if p.peek() != '>' {
		e.shape = p.nestedElements(&e)
	}
	p.expect(">")
	body := p.pos
	p.expect(":")
	typ := p.typ()
	isBlob := e.quoted == 1 && len(e.shape) == 0 && typ.Elem() != ir.String
	_, hasFormat := formatOf(storedAs(typ))
	isDecimal := func(l literal) bool { return !l.isHex() }
	needsFormat := storedAs(typ).IsFloat() && slices.ContainsFunc(e.literals, isDecimal)
	if !typ.Static() || typ.DType() == 0 || needsFormat && !hasFormat {
		return ir.Verbatim(string(p.text[start:body]) + " : " + typ.String())
	}
	if isBlob {
		return p.blob(e.literals[0], typ)
	}
	return constantOf(p.listed(start, e, typ), typ)
}

func constantOf(contents *tensor.Tensor, typ *ir.Type) *ir.Constant {
	if contents.Len() == 1 {
		return ir.Splat(typ, contents)
	}
	return ir.ConstantOf(contents).As(typ)
}

func (p *parser) nestedElements(e *elements) (shape []int) {
	defer p.nested()()
	switch start := p.here(); {
	case p.accept("["):
		count := 0
		p.list("]", func() {
			itemStart, inner := p.here(), p.nestedElements(e)
			if count++; count > 1 && !slices.Equal(inner, shape) {
				p.failAt(itemStart, "this item has shape %v, but those before it have %v",
					tensor.Shape(inner), tensor.Shape(shape))
			}
			shape = inner
		})
		return append([]int{count}, shape...)
	case p.accept("("):
		p.list(")", func() { e.literals = append(e.literals, p.literal()) })
	case p.peek() == '"':
		e.literals = append(e.literals, literal{start, p.quoted()})
		e.quoted++
	default:
		e.literals = append(e.literals, p.literal())
	}
	return nil
}

// listed returns the elements as a tensor, which is a scalar for a splat.
func (p *parser) listed(start int, e elements, typ *ir.Type) *tensor.Tensor {
	shape, parts := typ.Shape(), 1
	if typ.IsComplex() {
		parts = 2
	}
	switch {
	case typ.Count() == 0:
		return dense.Zeros(typ.DType(), shape...)
	case len(e.shape) == 0:
		shape = nil
	case !slices.Equal(e.shape, shape):
		p.failAt(start, "the elements have shape %v, but their type is %v", tensor.Shape(e.shape), typ)
	}
	wantQuoted := 0
	if typ.Elem() == ir.String {
		wantQuoted = len(e.literals)
	}
	if len(e.literals) != parts*dense.Count(shape) || e.quoted != wantQuoted {
		p.failAt(start, "these are not elements of %v", typ)
	}
	contents, size := dense.Zeros(typ.DType(), shape...), typ.DType().Size()/parts
	for i, l := range e.literals {
		if typ.Elem() == ir.String {
			dense.Values[string](contents)[i] = l.text
			continue
		}
		copy(contents.Bytes()[i*size:][:size], binary.LittleEndian.AppendUint64(nil, p.bits(l, storedAs(typ))))
	}
	return contents
}

// blob reads little-endian bytes in hexadecimal.
func (p *parser) blob(l literal, typ *ir.Type) *ir.Constant {
	digits, ok := strings.CutPrefix(l.text, "0x")
	data, err := hex.DecodeString(digits)
	if !ok || err != nil {
		p.failAt(l.pos, "expected 0x and pairs of hexadecimal digits")
	}
	constant, err := RawConstant(typ, data)
	if err != nil {
		p.failAt(l.pos, "%v", err)
	}
	return constant
}

// mostListed is the largest constant that is printed as numbers. Hexadecimal is quicker to read back.
const mostListed = 100

func (p *printer) constant(c *ir.Constant) {
	typ := c.Type()
	if spelling, ok := p.spellings[c].(string); ok {
		p.write(spelling, " : ", typ.String())
		return
	}
	p.write("dense<")
	switch {
	case typ.Count() == 0:
	case c.Splat() != nil:
		p.element(c.Splat(), 0, typ)
	case typ.Count() > mostListed && storedAs(typ).Width() >= 8:
		p.write(`"0x`)
		diag.Must(hex.NewEncoder(p.out).Write(c.Must().Bytes()))
		p.write(`"`)
	default:
		p.elements(c.Must(), 0, typ.Shape(), typ)
	}
	p.write("> : ", typ.String())
}

func (p *printer) elements(t *tensor.Tensor, index int, shape []int, typ *ir.Type) {
	if len(shape) == 0 {
		p.element(t, index, typ)
		return
	}
	p.write("[")
	each(p, dense.Iota(shape[0]), func(i int) { p.elements(t, index*shape[0]+i, shape[1:], typ) })
	p.write("]")
}

func (p *printer) element(t *tensor.Tensor, index int, typ *ir.Type) {
	scalar := func(index, size int) string {
		var bits [8]byte
		copy(bits[:], t.Bytes()[index*size:][:size])
		return scalarText(binary.LittleEndian.Uint64(bits[:]), storedAs(typ))
	}
	switch size := t.DType().Size(); {
	case t.DType() == tensor.String:
		p.write(quote(dense.Values[string](t)[index]))
	case typ.IsComplex():
		p.write("(", scalar(2*index, size/2), ",", scalar(2*index+1, size/2), ")")
	default:
		p.write(scalar(index, size))
	}
}
