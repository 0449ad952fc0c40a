package tflite

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// options writes an op's table of options. regions holds the subgraph of each of its regions.
func (w *writer) options(op *ir.Op, layout tfl.Options, regions []int) offset {
	values := slots{}
	for slot, field := range layout.Fields {
		if field.Default != nil && ir.Key(op.Attr(field.Attr)) == ir.Key(field.Default) {
			continue
		}
		switch field.Kind {
		case tfl.Bool:
			values[slot] = op.Bool(field.Attr)
		case tfl.Int32:
			values[slot] = op.Int(field.Attr)
		case tfl.Int64:
			values[slot] = int64(op.Int(field.Attr))
		case tfl.Float32:
			values[slot] = float32(op.Float(field.Attr))
		case tfl.Enum:
			index := slices.Index(field.Cases, op.Str(field.Attr))
			diag.Require(index >= 0, "%s is %q, which is not one of %q", field.Attr, op.Str(field.Attr), field.Cases)
			values[slot] = int8(index)
		case tfl.Text:
			values[slot] = w.CreateSharedString(op.Str(field.Attr))
		case tfl.Int32s:
			values[slot] = w.int32s(op.Ints(field.Attr))
		case tfl.Float32s:
			values[slot] = vectorOf(w.builder, ir.ListAttr[float32](op, field.Attr), 4, w.PrependFloat32)
		case tfl.Elem:
			values[slot] = elemCode(ir.AttrOf[*ir.Type](op, field.Attr))
		case tfl.OperandElem:
			values[slot] = elemCode(op.In(field.Index).Type())
		case tfl.ResultElem:
			values[slot] = elemCode(op.Out(field.Index).Type())
		case tfl.Region:
			values[slot] = regions[field.Index]
		case tfl.OptionalByte:
			if op.Attr(field.Attr) != nil {
				values[slot] = int8(op.Int(field.Attr))
			}
		case tfl.Function:
			values[slot] = w.function(w.symbols.Func(ir.AttrOf[ir.Symbol](op, field.Attr)))
		}
	}
	return w.table(values)
}

// options reads a table of options into attributes, and returns the subgraph of each of the op's regions.
func (r *reader) options(t table, layout tfl.Options) (attrs ir.Attrs, regions []ir.Symbol) {
	attrs = ir.Attrs{}
	t.requireKnown(len(layout.Fields), "its options")
	for slot, field := range layout.Fields {
		if field.Default != nil && t.field(slot, 1) == 0 {
			attrs[field.Attr] = field.Default
			continue
		}
		switch field.Kind {
		case tfl.Bool:
			attrs[field.Attr] = scalar[int8](t, slot, 0) != 0
		case tfl.Int32:
			attrs[field.Attr] = tfl.I32(int(scalar[int32](t, slot, 0)))
		case tfl.Int64:
			attrs[field.Attr] = int(scalar[int64](t, slot, 0))
		case tfl.Float32:
			attrs[field.Attr] = scalar[float32](t, slot, 0)
		case tfl.Enum:
			value := int(scalar[uint8](t, slot, 0))
			diag.Require(value < len(field.Cases), "its %s is %d, which is newer than lathe", field.Attr, value)
			attrs[field.Attr] = field.Cases[value]
		case tfl.Text:
			attrs[field.Attr] = t.text(slot)
		case tfl.Int32s:
			attrs[field.Attr] = ir.ListOf(ints[int32](t, slot)...)
		case tfl.Float32s:
			attrs[field.Attr] = ir.ListOf(numbers[float32](t, slot)...)
		case tfl.Elem:
			attrs[field.Attr] = diag.Must(elemOf(scalar[uint8](t, slot, 0)))
		case tfl.OptionalByte:
			if value := scalar[int8](t, slot, 0); value != 0 {
				attrs[field.Attr] = tfl.I32(int(value))
			}
		case tfl.Refused:
			diag.Require(len(t.raw(slot, 1)) == 0, "it has the option %s, which lathe does not support", field.Attr)
		case tfl.Region:
			regions = append(regions, r.subgraphAt(t, slot))
		case tfl.Function:
			attrs[field.Attr] = r.subgraphAt(t, slot)
		}
	}
	return attrs, regions
}

func (r *reader) subgraphAt(t table, slot int) ir.Symbol {
	return item(r.names, int(scalar[int32](t, slot, 0)), "subgraph")
}

// item returns what an index in the file refers to.
func item[T any](items []T, index int, what string) T {
	if index < 0 || index >= len(items) {
		damagedf("there is no %s %d", what, index)
	}
	return items[index]
}
