package ir_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

func TestUseListsMirrorOperands(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		block := ir.NewBlock(vector, vector, vector)
		value := rapid.Custom(func(t *rapid.T) *ir.Value { return block.Args()[rapid.IntRange(0, 2).Draw(t, "arg")] })
		b := ir.AtEnd(block, diag.Location{})
		anyOp := func(t *rapid.T) *ir.Op {
			if block.First() == nil {
				t.Skip()
			}
			ops := slices.Collect(block.Ops())
			return ops[rapid.IntRange(0, len(ops)-1).Draw(t, "op")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"add":     func(t *rapid.T) { b.Make(add, nil, value.Draw(t, "x"), value.Draw(t, "y")) },
			"set":     func(t *rapid.T) { anyOp(t).SetIn(rapid.IntRange(0, 1).Draw(t, "index"), value.Draw(t, "x")) },
			"erase":   func(t *rapid.T) { anyOp(t).Erase() },
			"move":    func(t *rapid.T) { block.Insert(anyOp(t), nil) },
			"replace": func(t *rapid.T) { value.Draw(t, "old").ReplaceUses(value.Draw(t, "new")) },
			"": func(t *rapid.T) {
				unmatched := 0
				for op := range block.Ops() {
					for i, operand := range op.Operands() {
						if unmatched++; !slices.Contains(operand.Uses(), ir.Use{Op: op, Index: i}) {
							t.Fatalf("operand %d is missing from its value's uses", i)
						}
					}
				}
				for _, arg := range block.Args() {
					unmatched -= len(arg.Uses())
				}
				if unmatched != 0 {
					t.Fatalf("%d uses have no operand", -unmatched)
				}
			},
		})
	})
}

func nested() (ir.Module, *ir.Block) {
	return function(func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		outer, region := b.Make(neg, nil, args[0]), ir.NewBlock()
		inner := b.Within(region)
		inner.Create(ir.State{
			Def:      yield,
			Operands: []*ir.Value{inner.Make(add, nil, outer, inner.Make(add, nil, args[0], outer))},
		})
		return b.Create(ir.State{Def: scope, Regions: []*ir.Block{region}, Results: []*ir.Type{vector}}).Results()
	}, vector)
}

func TestCaptures(t *testing.T) {
	_, block := nested()
	got, want := block.Last().Prev().Captures(), []*ir.Value{block.Args()[0], block.First().Out(0)}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestChangingACloneLeavesItsSource(t *testing.T) {
	m, block := nested()
	before, clone := text(t, m), m.Clone()
	if got := text(t, clone); got != before {
		t.Fatalf("the clone is\n%s", got)
	}
	for op := range clone.Walk() {
		op.SetAttr("touched", true)
	}
	clone.Body().First().Erase()
	if got := text(t, m); got != before || len(block.Args()[0].Uses()) != 2 {
		t.Errorf("the source became\n%s", got)
	}
}

func TestPorts(t *testing.T) {
	block := ir.NewBlock(vector, ir.Tensor(ir.I32))
	x, axis, b := block.Args()[0], block.Args()[1], ir.AtEnd(block, diag.Location{})
	op := b.Create(ir.State{Def: split, Operands: []*ir.Value{x, x, x, axis}})
	wrongPorts := len(op.Port("values")) != 3 || op.Port("axis")[0] != axis || len(op.Port("parts")) != 2
	if wrongPorts || op.Out(1).Type() != ir.Unranked(ir.F32) {
		t.Errorf("the op is %v", ir.FuncType(ir.Types(op.Operands()), ir.Types(op.Results())))
	}
	wantError(t, diag.Try(diag.Node("sum"), func() {
		b.Make(add, nil, x, axis)
	}), `sum: "y" of add is int32, where float32 is expected`)
	if len(axis.Uses()) != 1 {
		t.Errorf("an op that was refused left a use behind")
	}
}

func TestVerifierNamesEveryFault(t *testing.T) {
	m, err := mlirtext.Parse("f.mlir", []byte(`func.func @f(%x: tensor<2xf32>, %y: tensor<3xf32>) {
  %0 = "test.add"(%x, %y) : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  %1 = "test.neg"(%x) : (tensor<2xf32>) -> tensor<4xf32> loc("layer/neg")
  call @missing() : () -> ()
  call @f() : () -> ()
  "test.scope"() : () -> ()
  "test.yield"() : () -> ()
  return
}
func.func private @g()
func.func private @g()`))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"f.mlir:2:3: shapes [2] and [3] do not broadcast",
		"layer/neg: neg gives float32[2], where the model states float32[4]",
		`refers to "missing"`, `but function "f" is`, "needs 1 regions", "must be the last op", `"g" is defined twice`,
	} {
		wantError(t, ir.Verify(m), want)
	}
	m, block := negations(2)
	if err := ir.Verify(m); err != nil {
		t.Fatal(err)
	}
	block.Insert(block.First(), block.Last())
	wantError(t, ir.Verify(m), "not defined before this use")
}

func TestFactsKeepDynamicDimensionsEqual(t *testing.T) {
	dynamic := ir.Tensor(ir.F32, ir.Dynamic)
	_, block := function(func(b *ir.Builder, args []*ir.Value) []*ir.Value {
		negated := b.Make(neg, nil, args[0])
		return []*ir.Value{b.Make(add, nil, args[0], negated), b.Make(add, nil, args[1], negated)}
	}, dynamic, dynamic)
	facts := ir.NewFacts()
	for op := range block.Ops() {
		if _, err := facts.Infer(op); err != nil {
			t.Fatal(err)
		}
	}
	x, same, other := facts.Shape(block.Args()[0]), facts.Shape(block.Returned()[0]), facts.Shape(block.Returned()[1])
	if !slices.Equal(same, x) || slices.Equal(other, x) {
		t.Errorf("x is %v, x-x is %v and y-x is %v", x, same, other)
	}
}
