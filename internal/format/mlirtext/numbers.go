package mlirtext

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
	"github.com/tensorlathe/lathe/internal/base/floats"
	"github.com/tensorlathe/lathe/internal/ir"
)

// literal is a number, true, false or a string. What it means depends on a type that comes later.
type literal struct {
	pos  int
	text string
}

func (l literal) isHex() bool { return strings.Contains(l.text, "0x") }

func (p *parser) literal() literal {
	start := p.here()
	if p.keyword("true") || p.keyword("false") {
		return literal{start, p.since(start)}
	}
	return literal{start, p.number()}
}

// floatFormat converts between the values and the bits of a float type.
type floatFormat struct {
	bits  func(float64) uint64
	value func(uint64) float64
}

var floatFormats = func() map[*ir.Type]floatFormat {
	formats := map[*ir.Type]floatFormat{
		ir.F64: {bits: math.Float64bits, value: math.Float64frombits},
		ir.F32: {
			bits:  func(x float64) uint64 { return uint64(math.Float32bits(float32(x))) },
			value: func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) },
		},
	}
	for _, info := range dtypes.Tensor {
		if half := info.Half; half != nil {
			formats[ir.ElemFor(info)] = floatFormat{
				bits:  func(x float64) uint64 { return uint64(half.Encode(x)) },
				value: func(bits uint64) float64 { return float64(half.Decode(uint16(bits))) },
			}
		}
	}
	return formats
}()

// formatOf reports false for a type that is not a float that lathe can write as a decimal number.
func formatOf(typ *ir.Type) (floatFormat, bool) {
	if narrow := floats.Named(typ.String()); narrow != nil {
		return floatFormat{
			func(x float64) uint64 { return uint64(narrow.Code(x)) },
			func(bits uint64) float64 { return narrow.Values[bits%uint64(len(narrow.Values))] },
		}, true
	}
	format, ok := floatFormats[typ]
	return format, ok
}

// float returns a literal's value in one of floatFormats.
func (p *parser) float(l literal, typ *ir.Type) float64 {
	return floatFormats[typ].value(p.bits(l, typ))
}

// bits returns a literal as a scalar of up to 64 bits stores it. Signed integers are sign-extended.
func (p *parser) bits(l literal, typ *ir.Type) uint64 {
	if typ == ir.I1 && (l.text == "true" || l.text == "false") {
		return map[string]uint64{"true": 1}[l.text]
	}
	if format, ok := formatOf(typ); ok && !l.isHex() {
		value, err := strconv.ParseFloat(l.text, 64)
		if err != nil {
			p.failAt(l.pos, "%s is not a value of %v", l.text, typ)
		}
		return format.bits(value)
	}
	digits, negative := strings.CutPrefix(l.text, "-")
	base := 10
	if l.isHex() {
		digits, base = digits[2:], 16
	}
	// A signless integer may be written as signed or as unsigned.
	value, err := strconv.ParseUint(digits, base, typ.Width())
	if err != nil || negative && (typ.IsUnsigned() || typ.IsFloat() || value > 1<<(typ.Width()-1)) {
		p.failAt(l.pos, "%s is not a value of %v", l.text, typ)
	}
	if negative && typ != ir.I1 {
		value = -value
	}
	return extend(value, typ)
}

// extend repeats the sign bit of a signed integer.
func extend(bits uint64, typ *ir.Type) uint64 {
	if typ.Kind() != ir.SignedKind {
		return bits
	}
	unused := 64 - typ.Width()
	return uint64(int64(bits<<unused) >> unused)
}

// scalarText is the inverse of parser.bits.
func scalarText(bits uint64, typ *ir.Type) string {
	switch typ.Kind() {
	case ir.BoolKind:
		return strconv.FormatBool(bits != 0)
	case ir.SignedKind:
		return strconv.FormatInt(int64(extend(bits, typ)), 10)
	case ir.UnsignedKind:
		return strconv.FormatUint(bits, 10)
	}
	format, ok := formatOf(typ)
	if !ok || math.IsNaN(format.value(bits)) || math.IsInf(format.value(bits), 0) {
		return fmt.Sprintf("0x%0*X", typ.Width()/4, bits)
	}
	// Readers round twice, through float64, which rarely spoils the shortest float32 text.
	text := strconv.FormatFloat(format.value(bits), 'g', -1, max(typ.Width(), 32))
	if read, _ := strconv.ParseFloat(text, 64); format.bits(read) != bits {
		text = strconv.FormatFloat(format.value(bits), 'g', -1, 64)
	}
	if strings.Contains(text, ".") {
		return text
	}
	if mantissa, exponent, ok := strings.Cut(text, "e"); ok {
		return mantissa + ".0e" + exponent
	}
	return text + ".0"
}

func floatText(value float64, typ *ir.Type) string {
	return scalarText(floatFormats[typ].bits(value), typ) + " : " + typ.String()
}
