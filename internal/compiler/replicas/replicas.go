// Package replicas turns programs that communicate into one program that does not. The processes of a grid of
// replicas and partitions stand side by side, and each collective becomes plain ops on all their values.
// So any device runs them, and a deadlock is found before anything runs.
package replicas

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Expand needs calls to be inlined, and tuples flattened.
var Expand = &ir.Pass{
	Name: "expand-processes",
	Doc:  "Puts the processes of each run_parallel side by side, and runs any other collective as the only process.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			if !op.Is(chlo.RunParallel) {
				continue
			}
			if err := diag.Try(op.Loc, func() { runParallel(op, m.Symbols()) }); err != nil {
				return err
			}
		}
		for fn := range m.Funcs() {
			if fn.Public() && communicates(fn.Op) {
				runAlone(fn)
			}
		}
		return nil
	},
}

func communicates(op *ir.Op) bool {
	for nested := range op.Walk() {
		if nested.Has(ir.Communicates) {
			return true
		}
	}
	return false
}

func runParallel(op *ir.Op, symbols ir.Symbols) {
	grid, operands := Grid{Host: &Host{}}, op.Operands()
	var args [][]*ir.Value
	for _, row := range ir.ListAttr[ir.List](op, "programs") {
		var programs []*ir.Block
		for _, item := range row {
			name, _ := item.(ir.Symbol)
			body := symbols.Func(name).Body()
			diag.Require(len(body.Args()) <= len(operands),
				"the programs take more than the %d operands", len(op.Operands()))
			programs = append(programs, body)
			args = append(args, operands[:len(body.Args())])
			operands = operands[len(body.Args()):]
		}
		grid.Programs = append(grid.Programs, programs)
	}
	if op.Attr("infeed") != nil {
		for _, name := range ir.ListAttr[ir.Symbol](op, "infeed") {
			fed := ir.Before(op).Inline(symbols.Func(name).Body(), nil, ir.Mapping{})
			grid.Host.Infeed = append(grid.Host.Infeed, fed)
		}
	}
	results := slices.Concat(grid.SideBySide(ir.Before(op), args)...)
	diag.Require(len(operands) == 0 && len(results) == len(op.Results()),
		"the operands and results are not those of the programs")
	for i, result := range op.Results() {
		diag.Require(ir.Refine(result.Type(), results[i].Type()) != nil,
			"result %d is %v, not %v", i, results[i].Type(), result.Type())
		result.ReplaceUses(results[i])
	}
	op.Erase()
}

// runAlone leaves a function as it is if it needs other processes, so that only a call of it fails.
func runAlone(fn ir.Func) {
	body, scratch := fn.Body(), ir.NewBlock(ir.Types(fn.Body().Args())...)
	var results []*ir.Value
	if diag.Attempt(fn.Loc, func() {
		single := Grid{Programs: [][]*ir.Block{{body}}}
		results = single.SideBySide(ir.AtEnd(scratch, fn.Loc), [][]*ir.Value{scratch.Args()})[0]
	}) != nil {
		return
	}
	body.Last().SetOperands(results)
	for body.Last().Prev() != nil {
		body.Last().Prev().Erase()
	}
	for op := range scratch.Ops() {
		body.Insert(op, body.Last())
	}
	for i, arg := range scratch.Args() {
		arg.ReplaceUses(body.Args()[i])
	}
}
