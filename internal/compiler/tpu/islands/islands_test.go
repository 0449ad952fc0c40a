package islands_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tpu/islands"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfgraph"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

// stateful reads and writes two variables in a random order.
func stateful(random *rand.Rand) ir.Module {
	return diag.Must(passtest.Program(ir.F32, func(g *passtest.Graph) passtest.Values {
		values := passtest.Values{g.In(2)}
		handles := []*ir.Value{tf.Handle(g.Builder, "a", values[0].Type()), tf.Handle(g.Builder, "b", values[0].Type())}
		for step := range 14 {
			handle, x := handles[step%2], values[random.IntN(len(values))]
			switch choice := random.IntN(4); {
			case step < 2 || choice == 0:
				g.Ops(tf.AssignVariableOp, handle, g.Op(tf.Sin, x))
			case choice == 1:
				g.Ops(tf.AssignAddVariableOp, handle, x)
			default:
				values = append(values, g.Op(tf.ReadVariableOp, ir.F32, handle))
			}
		}
		return values
	}))
}

// shuffle puts a graph's islands in a random order that their data and their controls allow.
func shuffle(random *rand.Rand, m ir.Module) {
	body := m.Symbols().Func("main").Body().First().Regions()[0]
	left := slices.Collect(body.Ops())
	for left = left[:len(left)-1]; len(left) > 0; {
		i := random.IntN(len(left))
		isPending := func(v *ir.Value) bool { return slices.Contains(left, v.Producer()) }
		if !slices.ContainsFunc(left[i].Reads(), isPending) {
			body.Insert(left[i], body.Last())
			left = slices.Delete(left, i, i+1)
		}
	}
}

func countIslands(m ir.Module) int {
	return len(slices.DeleteFunc(slices.Collect(m.Walk()), func(op *ir.Op) bool { return !op.Is(tfgraph.Island) }))
}

func TestControlsKeepEffectsInOrder(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := stateful(random)
		broken := passtest.Apply(t, m, islands.ToExecutor, islands.BreakUp)
		shuffle(random, broken)
		merged := passtest.Apply(t, broken, islands.Coarsen)
		if countIslands(broken) < 14 || countIslands(merged) != 1 {
			t.Errorf("seed %d: there are %d islands, and then %d", seed, countIslands(broken), countIslands(merged))
		}
		functional := passtest.Apply(t, merged, islands.BreakUp, islands.ToFunctional)
		for _, changed := range []ir.Module{broken, merged, functional} {
			passtest.Same(t, passtest.Results(t, changed), passtest.Results(t, m))
		}
	}
}

const switching = `func.func @main(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %g = tf_executor.graph {
    %a, %c0 = tf_executor.island wraps "tf.Sin"(%x) : (tensor<f32>) -> tensor<f32>
    %no, %yes, %c1 = tf_executor.Switch %a, %p : tensor<f32>
    %b, %c2 = tf_executor.island wraps "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
    %c, %c3 = tf_executor.island wraps "tf.Mul"(%no, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    %d, %c4 = tf_executor.island wraps "tf.Exp"(%yes) : (tensor<f32>) -> tensor<f32>
    %e, %c5 = tf_executor.island wraps "tf.Neg"(%d) : (tensor<f32>) -> tensor<f32>
    %y, %index, %c6 = tf_executor.Merge %c, %e : tensor<f32>
    tf_executor.fetch %y : tensor<f32>
  }
  return %g : tensor<f32>
}`

func TestTheArmsOfASwitchStayApart(t *testing.T) {
	m := diag.Must(mlirtext.Read("switching", []byte(switching)))
	if err := errors.Join(fold.NewEnv(t.Context()).Run(m, islands.Coarsen), ir.Verify(m)); err != nil {
		t.Fatal(err)
	}
	if got, want := passtest.OpNames(m), "graph island Sin Cos Switch island Mul island Exp Neg Merge"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	err := fold.NewEnv(t.Context()).Run(m, islands.ToFunctional)
	if err == nil || !strings.Contains(err.Error(), "switching:4") {
		t.Errorf("got %v, want a refusal of the Switch", err)
	}
}
