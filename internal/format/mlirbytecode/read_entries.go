package mlirbytecode

import (
	"bytes"
	"fmt"
	"math"
	"reflect"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// entry is an attribute or a type. It is decoded when it is first needed.
type entry struct {
	dialect  string
	binary   bool // Or else it is MLIR text.
	contents cursor
	value    any
	weight   int // How many entries it holds, counting those that are shared each time.
}

// maxWeight refuses the few bytes that stand for a huge tree, by sharing at every level.
const maxWeight = 1 << 22

func (r *reader) decoded(e *entry, decode func(*entry, *cursor) any) any {
	if e.value == nil {
		defer r.nested()()
		outer, contents := r.weight, e.contents
		r.weight = 1
		e.value = decode(e, &contents)
		e.weight, r.weight = r.weight, outer
	}
	r.weight = min(r.weight+e.weight, maxWeight)
	diag.Require(e.weight < maxWeight, "an attribute or a type has more than %d parts", maxWeight)
	return e.value
}

func as[T any](attr any) T {
	value, ok := attr.(T)
	if !ok {
		diag.Throwf("an attribute is %T, where %v is expected", attr, reflect.TypeFor[T]())
	}
	return value
}

func (e *entry) text() string { return string(bytes.TrimSuffix(e.contents.rest(), []byte{0})) }

func (r *reader) attr(c *cursor) any { return r.attrAt(c.number()) }

func (r *reader) attrAt(number uint64) any {
	return r.decoded(at(r.attrs, number, "attribute"), func(e *entry, c *cursor) any {
		switch {
		case !e.binary:
			return ir.Verbatim(e.text())
		case e.dialect == "vhlo":
			return r.versionedAttr(c.number(), c)
		case e.dialect == "builtin":
			return r.builtinAttr(c.number(), c)
		}
		return unread{}
	})
}

// unread stands for an attribute in another dialect's own encoding, such as a sharding. Ops drop those.
type unread struct{}

func (r *reader) builtinAttr(code uint64, c *cursor) any {
	switch code {
	case builtinSymbol:
		return ir.Symbol(as[string](r.attr(c)))
	case builtinUnit:
		return ir.Unit{}
	}
	counterpart, ok := map[uint64]uint64{
		builtinList: listAttr, builtinDictionary: dictionaryAttr, builtinString: stringAttr, builtinType: typeAttr,
		builtinInteger: integerAttr, builtinFloat: floatAttr, builtinTensor: tensorAttr,
	}[code]
	if !ok {
		return unread{}
	}
	return r.versionedAttr(counterpart, c)
}

func (r *reader) versionedAttr(code uint64, c *cursor) any {
	switch code {
	case listAttr:
		list := ir.List(listOf(c, func() any { return r.attr(c) }))
		for _, item := range list {
			if item == (unread{}) {
				return item
			}
		}
		return list
	case dictionaryAttr:
		attrs := ir.Attrs{}
		for range c.count() {
			if name, value := as[string](r.attr(c)), r.attr(c); value != (unread{}) {
				attrs[name] = value
			}
		}
		return attrs
	case boolAttr:
		return c.number() != 0
	case apiVersionAttr:
		return ir.Number{Type: ir.I32, Int: int64(c.number())}
	case floatAttr, integerAttr:
		return r.number(c)
	case stringAttr:
		return r.string(c)
	case tensorAttr:
		return constant(r.typ(c), c.blob().rest())
	case typeAttr:
		return r.typ(c)
	case boundsAttr:
		return sizes(c)
	case aliasAttr:
		return ir.Record{Name: "stablehlo.output_operand_alias", Fields: ir.Attrs{
			"output_tuple_indices": sizes(c), "operand_index": int(c.signed()), "operand_tuple_indices": sizes(c),
		}}
	case accuracyAttr:
		return accuracy(double(c), double(c), c.signed(), as[ir.Enum](r.attr(c)).Value)
	}
	enum, ok := enumerations[code]
	if !ok {
		diag.Throw(diag.Unsupported.Errorf("it has an attribute of kind %d, which lathe does not know", code).
			Fix(exportOlder))
	}
	return ir.Enum{Dialect: "stablehlo", Kind: enum.kind, Value: at(enum.cases, c.number(), enum.kind)}
}

// constant keeps as text a tensor of indices, such as a custom call's layout.
func constant(typ *ir.Type, data []byte) any {
	if typ.Elem() == index {
		return ir.Verbatim(fmt.Sprintf(`dense<"0x%X"> : %v`, data, typ))
	}
	return diag.Must(mlirtext.RawConstant(typ, data))
}

func accuracy(absolute, relative float64, ulps int64, mode string) ir.Verbatim {
	const syntax = "#stablehlo.result_accuracy<atol = %e, rtol = %e, ulps = %d, " +
		"mode = #stablehlo.result_accuracy_mode<%s>>"
	return ir.Verbatim(fmt.Sprintf(syntax, absolute, relative, ulps, mode))
}

func (r *reader) number(c *cursor) any {
	typ := r.typ(c)
	if typ == index {
		typ = ir.I64
	}
	diag.Require(typ.Width() >= 1 && typ.Width() <= 64 && typ.Kind() < ir.ComplexKind, "a number has the type %v", typ)
	if typ.Width() <= 8 {
		return mlirtext.RawNumber(typ, uint64(c.byte()))
	}
	return mlirtext.RawNumber(typ, uint64(c.signed()))
}

func double(c *cursor) float64 { return math.Float64frombits(uint64(c.signed())) }

func sizes(c *cursor) []int { return listOf(c, func() int { return int(max(c.signed(), ir.Dynamic)) }) }

func (r *reader) typ(c *cursor) *ir.Type { return r.typeAt(c.number()) }

func (r *reader) typeList(c *cursor) []*ir.Type {
	return listOf(c, func() *ir.Type { return r.typ(c) })
}

func (r *reader) typeAt(number uint64) *ir.Type {
	return r.decoded(at(r.types, number, "type"), func(e *entry, c *cursor) any {
		if !e.binary {
			return diag.Must(mlirtext.ParseType(e.text()))
		}
		code, typ := c.number(), (*ir.Type)(nil)
		switch e.dialect {
		case "vhlo":
			typ = r.versionedType(code, c)
		case "builtin":
			typ = r.builtinType(code, c)
		}
		if typ == nil {
			diag.Throw(diag.Unsupported.Errorf("it has a %s type of kind %d, which lathe does not know",
				e.dialect, code).
				Fix(exportOlder))
		}
		return typ
	}).(*ir.Type)
}

func (r *reader) builtinType(code uint64, c *cursor) *ir.Type {
	switch code {
	case builtinIntegerType:
		const unsigned = 2
		packed := c.number()
		width := int(packed >> 2)
		diag.Require(width >= 1 && width <= 64, "an integer type has %d bits", width)
		if width == 1 {
			return ir.I1
		} else if packed&3 == unsigned {
			return ir.Unsigned(width)
		}
		return ir.Signed(width)
	case builtinComplexType:
		return r.versionedType(complexType, c)
	case builtinRankedType:
		return r.versionedType(rankedType, c)
	}
	return builtinSimpleTypes[code]
}

func (r *reader) versionedType(code uint64, c *cursor) *ir.Type {
	switch code {
	case complexType:
		return ir.Complex(r.typ(c))
	case functionType:
		return ir.FuncType(r.typeList(c), r.typeList(c))
	case tupleType:
		return ir.Tuple(r.typeList(c)...)
	case unrankedType:
		return ir.Unranked(r.typ(c))
	case rankedType, boundedType:
		var bounds []int
		if code == boundedType {
			bounds = as[[]int](r.attr(c))
		}
		shape := sizes(c)
		ir.Product(shape...) // It throws if they are too large.
		boundsFit := bounds == nil || len(bounds) == len(shape)
		diag.Require(boundsFit, "a type has %d dimensions and %d bounds", len(shape), len(bounds))
		return ir.Bounded(r.typ(c), shape, bounds)
	case quantType, perAxisType:
		return r.quantized(c, code == perAxisType)
	}
	return simpleTypes[code]
}

func (r *reader) quantized(c *cursor, perAxis bool) *ir.Type {
	signed := c.number()&1 != 0
	q := ir.Quant{Storage: r.typ(c), Expressed: r.typ(c), Axis: -1}
	diag.Require(q.Storage.IsInteger(), "a quantized type is stored as %v", q.Storage)
	if !signed {
		q.Storage = ir.Unsigned(q.Storage.Width())
	}
	if perAxis {
		q.Axis, q.Min, q.Max = c.count(), c.signed(), c.signed()
		q.Scales, q.ZeroPoints = listOf(c, func() float64 { return double(c) }), listOf(c, c.signed)
		diag.Require(len(q.Scales) == len(q.ZeroPoints),
			"a type has %d scales and %d zero points", len(q.Scales), len(q.ZeroPoints))
	} else {
		q.Scales, q.ZeroPoints, q.Min, q.Max = []float64{double(c)}, []int64{c.signed()}, c.signed(), c.signed()
	}
	return ir.Quantized(q)
}

// location returns the innermost name that a location gives, or else its place in the source.
func (r *reader) location(number uint64) diag.Location {
	for range maxNesting {
		e := at(r.attrs, number, "attribute")
		if !e.binary || e.dialect != "builtin" {
			break
		}
		switch c := e.contents; c.number() {
		case nameLocation:
			return diag.Node(as[string](r.attr(&c)))
		case fileLocation:
			return diag.Location{File: as[string](r.attr(&c)), Line: int(c.number()), Column: int(c.number())}
		case callSiteLocation:
			number = c.number()
		case fusedLocation, annotatedLocation:
			parts := listOf(&c, c.number)
			if len(parts) == 0 {
				return diag.Location{}
			}
			number = parts[len(parts)-1]
		default:
			return diag.Location{}
		}
	}
	return diag.Location{}
}
