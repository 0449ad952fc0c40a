package mlirtext

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Print writes a module as text that Parse reads back. Large constants are read one at a time.
func Print(w io.Writer, m ir.Module) (err error) {
	defer diag.Catch(&err)
	p := &printer{out: bufio.NewWriter(w), names: map[*ir.Value]string{}}
	section := p.useResources(m)
	p.op(m.Op)
	p.write(section)
	return p.out.Flush()
}

type printer struct {
	out       *bufio.Writer // It keeps the first error for Flush.
	indent    int
	spellings map[any]any // Of the constants that are resources.
	names     map[*ir.Value]string
	// How many names of each kind the present function has used.
	results, args int
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		_, _ = p.out.WriteString(text)
	}
}

// each prints items with commas between them.
func each[T any](p *printer, items []T, show func(T)) {
	for i, item := range items {
		if i > 0 {
			p.write(", ")
		}
		show(item)
	}
}

func (p *printer) startLine() { p.write(strings.Repeat("  ", p.indent)) }

func (p *printer) op(op *ir.Op) {
	p.startLine()
	p.nameResults(op)
	if op.Has(ir.Isolated) {
		defer func(results, args int) { p.results, p.args = results, args }(p.results, p.args)
		p.results, p.args = 0, 0
	}
	if form, ok := forms[op.Name()]; !ok || form.print == nil || !form.print(p, op) {
		p.genericOp(op)
	}
	p.location(op)
	p.write("\n")
}

func (p *printer) nameResults(op *ir.Op) {
	results := op.Results()
	if len(results) == 0 {
		return
	}
	name := "%" + strconv.Itoa(p.results)
	p.results++
	if len(results) == 1 {
		p.names[results[0]] = name
		p.write(name, " = ")
		return
	}
	for i, result := range results {
		p.names[result] = name + "#" + strconv.Itoa(i)
	}
	p.write(name, ":", strconv.Itoa(len(results)), " = ")
}

func (p *printer) operand(value *ir.Value) {
	name, ok := p.names[value]
	if !ok {
		name = "%undefined" // Broken IR is printed too, since that is how it is debugged.
	}
	p.write(name)
}

func (p *printer) argument(arg *ir.Value) {
	p.names[arg] = "%arg" + strconv.Itoa(p.args)
	p.args++
	p.write(p.names[arg], ": ", arg.Type().String())
}

func (p *printer) typ(typ *ir.Type) { p.write(typ.String()) }

func (p *printer) genericOp(op *ir.Op) {
	p.write(quote(op.Name()), "(")
	each(p, op.Operands(), p.operand)
	p.write(")")
	if len(op.Regions()) > 0 {
		p.write(" (")
		each(p, op.Regions(), func(region *ir.Block) { p.region(region, region.Args()) })
		p.write(")")
	}
	p.optionalDictionary(" ", op.Attrs)
	p.write(" : ", ir.FuncType(ir.Types(op.Operands()), ir.Types(op.Results())).String())
}

// region prints a block, declaring args, which a pretty form may have done instead.
func (p *printer) region(block *ir.Block, args []*ir.Value) {
	p.write("{\n")
	if len(args) > 0 {
		p.startLine()
		p.write("^bb0(")
		each(p, args, p.argument)
		p.write("):\n")
	}
	p.indent++
	for op := range block.Ops() {
		p.op(op)
	}
	p.indent--
	p.startLine()
	p.write("}")
}
