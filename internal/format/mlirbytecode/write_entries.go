package mlirbytecode

import (
	"math"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// encoded is an attribute or a type. The bytes of weights follow its head.
type encoded struct {
	dialect uint64
	head    encoding
	weights *ir.Constant
}

func (e encoded) size() int {
	if e.weights == nil {
		return len(e.head)
	}
	return len(e.head) + bytesOf(e.weights.Type())
}

func bytesOf(typ *ir.Type) int { return typ.Count() * typ.DType().Size() }

func (w *writer) add(e encoded) uint64 {
	key := strconv.FormatUint(e.dialect, 10) + string(e.head)
	if e.weights != nil {
		key += e.weights.ID()
	}
	return w.attrs.add(key, e)
}

func (w *writer) builtin(numbers ...uint64) uint64 {
	return w.add(encoded{dialect: builtinDialect, head: encoding{}.number(numbers...)})
}

func (w *writer) location(loc diag.Location) uint64 {
	if loc.Node == "" {
		return w.builtin(unknownLocation)
	}
	return w.builtin(nameLocation, w.builtin(builtinString, w.string(loc.Node)), w.builtin(unknownLocation))
}

// dictionary writes an op's own dictionary as builtin, and those within it as VHLO. The values are VHLO's.
func (w *writer) dictionary(dialect uint64, attrs ir.Attrs) uint64 {
	code, stringCode := uint64(dictionaryAttr), uint64(stringAttr)
	if dialect == builtinDialect {
		code, stringCode = builtinDictionary, builtinString
	}
	e := encoding{}.number(code).count(len(attrs))
	for _, name := range attrs.Names() {
		key := w.add(encoded{dialect: dialect, head: encoding{}.number(stringCode, w.string(name))})
		e = e.number(key, w.attr(attrs[name]))
	}
	return w.add(encoded{dialect: dialect, head: e})
}

func (w *writer) attr(attr any) uint64 {
	var e encoding
	switch attr := attr.(type) {
	case ir.Attrs:
		return w.dictionary(versionedDialect, attr)
	case *ir.Constant:
		return w.constant(attr)
	case []int:
		return w.constant(ir.ConstantOf(dense.FromNumbers(tensor.Int64, attr, len(attr))))
	case []bool:
		return w.constant(ir.ConstantOf(dense.Vector(attr...)))
	case ir.Symbol:
		return w.attr(string(attr))
	case ir.Unit:
		return w.attr(true)
	case ir.List:
		e = e.number(listAttr).count(len(attr))
		for _, item := range attr {
			e = e.number(w.attr(item))
		}
	case bool:
		if e = e.number(boolAttr, 0); attr {
			e = e[:0].number(boolAttr, 1)
		}
	case string:
		e = e.number(stringAttr, w.string(attr))
	case *ir.Type:
		e = e.number(typeAttr, w.typ(attr))
	case apiVersion:
		e = e.number(apiVersionAttr, uint64(attr))
	case ir.Enum:
		e = enumerated(attr)
	case ir.Record:
		diag.Require(attr.Name == "stablehlo.output_operand_alias",
			"a portable artifact cannot hold the attribute #%s", attr.Name)
		outputs, _ := attr.Fields["output_tuple_indices"].([]int)
		operands, _ := attr.Fields["operand_tuple_indices"].([]int)
		e = e.number(aliasAttr).sizes(outputs).signed(int64(as[int](attr.Fields["operand_index"]))).sizes(operands)
	default:
		e = w.number(attr)
	}
	return w.add(encoded{dialect: versionedDialect, head: e})
}

func enumerated(attr ir.Enum) encoding {
	for code, enum := range enumerations {
		if i := slices.Index(enum.cases, attr.Value); enum.kind == attr.Kind && i >= 0 {
			return encoding{}.number(code, uint64(i))
		}
	}
	diag.Throwf("a portable artifact cannot hold the %s %s", attr.Kind, attr.Value)
	return nil
}

func (w *writer) number(attr any) encoding {
	typ, bits, ok := mlirtext.BitsOf(attr)
	diag.Require(ok, "a portable artifact cannot hold the attribute %v", attr)
	code := uint64(integerAttr)
	if typ.IsFloat() {
		code = floatAttr
	}
	e := encoding{}.number(code, w.typ(typ))
	if bits &= math.MaxUint64 >> (64 - typ.Width()); typ.Width() <= 8 {
		return append(e, byte(bits))
	}
	return e.signed(int64(bits))
}

func (w *writer) constant(c *ir.Constant) uint64 {
	typ := c.Type()
	if q := typ.Quant(); q != nil {
		typ = typ.WithElem(q.Storage)
	}
	e := encoded{dialect: versionedDialect, head: encoding{}.number(tensorAttr, w.typ(typ))}
	switch {
	case typ.Count() == 0:
		e.head = e.head.blob(nil)
	case c.Splat() != nil && typ.Elem() == ir.I1:
		e.head = e.head.blob([]byte{-c.Splat().Bytes()[0]}) // All the bits of a byte.
	case c.Splat() != nil:
		e.head = e.head.blob(narrowed(c.Splat().Bytes(), typ))
	case typ.Width() < 8:
		e.head = e.head.blob(narrowed(c.Must().Bytes(), typ))
	default:
		e.head, e.weights = e.head.count(bytesOf(typ)), c
	}
	return w.add(e)
}

// narrowed packs bools eight to a byte, and clears the unused bits of other narrow elements.
func narrowed(data []byte, typ *ir.Type) []byte {
	if typ.Width() >= 8 {
		return data
	}
	if typ.Elem() == ir.I1 {
		packed := make([]byte, dense.CeilDiv(len(data), 8))
		for i, bit := range data {
			packed[i/8] |= bit << (i % 8)
		}
		return packed
	}
	data = slices.Clone(data)
	for i := range data {
		data[i] &= 1<<typ.Width() - 1
	}
	return data
}

func (e encoding) sizes(sizes []int) encoding {
	e = e.count(len(sizes))
	for _, size := range sizes {
		if size < 0 {
			e = e.signed(dynamicSize)
		} else {
			e = e.signed(int64(size))
		}
	}
	return e
}

func (w *writer) typeList(e encoding, types []*ir.Type) encoding {
	e = e.count(len(types))
	for _, typ := range types {
		e = e.number(w.typ(typ))
	}
	return e
}

func (w *writer) typ(t *ir.Type) uint64 {
	if number, ok := w.types.numbers[t.String()]; ok {
		return number
	}
	return w.types.add(t.String(), encoded{dialect: versionedDialect, head: w.encodeType(t)})
}

func (w *writer) encodeType(t *ir.Type) (e encoding) {
	switch t.Kind() {
	case ir.ComplexKind:
		return e.number(complexType, w.typ(t.Real()))
	case ir.FuncKind:
		return w.typeList(w.typeList(e.number(functionType), t.Members()), t.Results())
	case ir.TupleKind:
		return w.typeList(e.number(tupleType), t.Members())
	case ir.QuantKind:
		return w.quantized(t.Quant())
	case ir.TensorKind:
		switch {
		case !t.Ranked():
			return e.number(unrankedType, w.typ(t.Elem()))
		case t.Bounds() != nil:
			e = e.number(boundedType, w.add(encoded{
				dialect: versionedDialect,
				head:    e.number(boundsAttr).sizes(t.Bounds()),
			}))
		default:
			e = e.number(rankedType)
		}
		return e.sizes(t.Shape()).number(w.typ(t.Elem()))
	}
	for code, simple := range simpleTypes {
		if simple == t {
			return e.number(code)
		}
	}
	diag.Throwf("a portable artifact cannot hold the type %s", t.Describe())
	return nil
}

func (w *writer) quantized(q *ir.Quant) (e encoding) {
	var signed uint64
	if !q.Storage.IsUnsigned() {
		signed = 1
	}
	head := func(code uint64) encoding {
		return e.number(code, signed, w.typ(ir.Signed(q.Storage.Width())), w.typ(q.Expressed))
	}
	if q.Axis < 0 {
		scaleBits := int64(math.Float64bits(q.Scales[0]))
		return head(quantType).signed(scaleBits).signed(q.ZeroPoints[0]).signed(q.Min).signed(q.Max)
	}
	e = head(perAxisType).count(q.Axis).signed(q.Min).signed(q.Max).count(len(q.Scales))
	for _, scale := range q.Scales {
		e = e.signed(int64(math.Float64bits(scale)))
	}
	e = e.count(len(q.ZeroPoints))
	for _, zero := range q.ZeroPoints {
		e = e.signed(zero)
	}
	return e
}
