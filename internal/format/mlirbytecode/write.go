package mlirbytecode

import (
	"bufio"
	"io"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Write encodes a module of func and stablehlo ops. Large constants are read one at a time.
func Write(out io.Writer, m ir.Module) (err error) {
	defer diag.Catch(&err)
	w := &writer{}
	ops := w.op(encoding{}.flagged(1, false), m.Op, nil)

	dialects := encoding{}.count(len(dialectNames))
	for _, name := range dialectNames {
		dialects = dialects.flagged(w.string(name), false)
	}
	dialects = dialects.count(len(w.opNames.items))
	for _, name := range w.opNames.items {
		dialects = dialects.number(name.dialect, 1).flagged(w.string(name.short), true)
	}
	entries := slices.Concat(w.attrs.items, w.types.items)
	offsets, total := encoding{}.count(len(w.attrs.items)).count(len(w.types.items)), 0
	for _, e := range entries {
		offsets, total = offsets.number(e.dialect, 1).flagged(uint64(e.size()), true), total+e.size()
	}
	properties := encoding{}.count(len(w.properties.items))
	for _, list := range w.properties.items {
		properties = properties.blob(list)
	}

	head := append(encoding(magic).number(newestBytecode), producer+"\x00"...)
	head = head.section(stringSection, w.stringTable())
	head = head.section(dialectSection, dialects)
	head = head.section(offsetSection, offsets)
	head = head.section(opSection, ops).section(propertySection, properties)
	buffered := bufio.NewWriter(out)
	diag.Must(buffered.Write(append(head, entrySection).count(total)))
	for _, e := range entries {
		diag.Must(buffered.Write(e.head))
		if e.weights != nil {
			diag.Must(buffered.Write(e.weights.Must().Bytes()))
		}
	}
	return buffered.Flush()
}

const (
	builtinDialect = iota
	versionedDialect
)

var dialectNames = []string{builtinDialect: "builtin", versionedDialect: "vhlo"}

// table numbers things in the order in which they first come.
type table[T any] struct {
	items   []T
	numbers map[string]uint64
}

func (t *table[T]) add(key string, item T) uint64 {
	if t.numbers == nil {
		t.numbers = map[string]uint64{}
	}
	number, ok := t.numbers[key]
	if !ok {
		number = uint64(len(t.items))
		t.numbers[key], t.items = number, append(t.items, item)
	}
	return number
}

type opName struct {
	dialect uint64
	short   string
}

type writer struct {
	strings      table[string]
	opNames      table[opName]
	attrs, types table[encoded]
	properties   table[encoding]
}

func (w *writer) string(text string) uint64 { return w.strings.add(text, text) }

func (w *writer) stringTable() encoding {
	e := encoding{}.count(len(w.strings.items))
	for _, text := range slices.Backward(w.strings.items) {
		e = e.count(len(text) + 1)
	}
	for _, text := range w.strings.items {
		e = append(append(e, text...), 0)
	}
	return e
}

// numbering gives the values of a region numbers that follow those of the regions around it.
type numbering struct {
	numbers map[*ir.Value]uint64
	next    uint64
}

func (w *writer) op(e encoding, op *ir.Op, values *numbering) encoding {
	name, own, others := opName{builtinDialect, "module"}, []any(nil), ir.Attrs(nil)
	if !op.Is(ir.ModuleOp) {
		name.dialect = versionedDialect
		if err := diag.Try(op.Loc, func() { name.short, own, others = versioned(op) }); err != nil {
			diag.Throw(err)
		}
	}
	var parts byte
	var rest encoding
	if len(others) > 0 {
		parts, rest = parts|hasAttrs, rest.number(w.dictionary(builtinDialect, others))
	}
	if len(own) > 0 {
		var list encoding
		for _, attr := range own {
			list = list.number(w.attr(attr))
		}
		parts, rest = parts|hasProperties, rest.number(w.properties.add(string(list), list))
	}
	if len(op.Results()) > 0 {
		parts, rest = parts|hasResults, w.typeList(rest, ir.Types(op.Results()))
	}
	if len(op.Operands()) > 0 {
		parts, rest = parts|hasOperands, rest.count(len(op.Operands()))
		for _, operand := range op.Operands() {
			rest = rest.number(values.numbers[operand])
		}
	}
	if len(op.Regions()) > 0 {
		parts, rest = parts|hasRegions, w.regions(rest, op, values)
	}
	e = append(e.number(w.opNames.add(name.short, name)), parts)
	return append(e.number(w.location(op.Loc)), rest...)
}

func (w *writer) regions(e encoding, op *ir.Op, values *numbering) encoding {
	isolated := op.Has(ir.Isolated)
	if isolated {
		values = &numbering{numbers: map[*ir.Value]uint64{}}
	}
	var regions encoding
	for _, block := range op.Regions() {
		regions = w.region(regions, block, *values)
	}
	if e = e.flagged(uint64(len(op.Regions())), isolated); isolated {
		return e.section(opSection, regions)
	}
	return append(e, regions...)
}

func (w *writer) region(e encoding, block *ir.Block, values numbering) encoding {
	if block.First() == nil && !block.Parent().Is(ir.ModuleOp) {
		return e.count(0)
	}
	defined, ops := block.Args(), uint64(0)
	for op := range block.Ops() {
		defined, ops = append(defined, op.Results()...), ops+1
	}
	for _, value := range defined {
		values.numbers[value] = values.next
		values.next++
	}
	e = e.count(1).count(len(defined)).flagged(ops, len(block.Args()) > 0)
	if len(block.Args()) > 0 {
		e = e.count(len(block.Args()))
		for _, arg := range block.Args() {
			e = e.flagged(w.typ(arg.Type()), false)
		}
		e = append(e, 0) // No order of uses.
	}
	for op := range block.Ops() {
		e = w.op(e, op, &values)
	}
	return e
}
