package ir_test

import (
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A small dialect, so that these tests depend on no real one.
var (
	neg = ir.Define(ir.Def{
		Name:   "test.neg",
		Ports:  "x: T -> y: T",
		Traits: ir.Pure,
		Infer:  func(c *ir.Inference) { c.SetLike(0, 0) },
	})
	add = ir.Define(ir.Def{
		Name:   "test.add",
		Ports:  "x: T, y: T -> z: T",
		Traits: ir.Pure,
		Infer: func(c *ir.Inference) {
			x, _ := c.Shape(0)
			y, _ := c.Shape(1)
			c.Set(0, ir.Broadcast(x, y)...)
		},
	})
	split = ir.Define(ir.Def{
		Name:   "test.split",
		Ports:  "values: N*T, axis: int32 -> parts: count*T",
		Attrs:  ir.Attrs{"count": 2},
		Traits: ir.Pure,
	})
	scope = ir.Define(ir.Def{Name: "test.scope", Ports: "-> results...", Regions: 1, Traits: ir.Pure})
	yield = ir.Define(ir.Def{Name: "test.yield", Ports: "results...", Traits: ir.Terminator})
)

var vector = ir.Tensor(ir.F32, 3)

// function returns a module with one function, which returns what body builds.
func function(body func(b *ir.Builder, args []*ir.Value) []*ir.Value, args ...*ir.Type) (ir.Module, *ir.Block) {
	m, block := ir.NewModule(), ir.NewBlock(args...)
	b := ir.AtEnd(block, diag.Node("node"))
	b.Create(ir.State{Def: ir.Return, Operands: body(b, block.Args())})
	m.AddFunc("f", block)
	return m, block
}

func negations(count int) (ir.Module, *ir.Block) {
	return function(func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		x := args[0]
		for range count {
			x = b.Make(neg, nil, x)
		}
		return []*ir.Value{x}
	}, vector)
}

func text(t *testing.T, m ir.Module) string {
	t.Helper()
	var out strings.Builder
	if err := mlirtext.Print(&out, m); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func count(m ir.Module, def *ir.Def) int {
	found := 0
	for op := range m.Walk() {
		if op.Is(def) {
			found++
		}
	}
	return found
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}
