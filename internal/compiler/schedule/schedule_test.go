package schedule_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/compiler/schedule"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	//nolint:staticcheck // Programs read best without the prefix.
)

func body(m ir.Module) *ir.Block { return saved.Signatures(m)[0].Func.Body() }

const tensorBytes = 4 * 16 * 4

// thereAndBack keeps each of twelve layers' results for a second pass, as a gradient does.
func thereAndBack(first func(g *Graph) *ir.Value) ir.Module {
	return diag.Must(Program(ir.F32, func(g *Graph) Values {
		kept := Values{first(g)}
		for i := range 12 {
			kept = append(kept, g.Op(tf.Tanh, g.Op(tf.MatMul, kept[i], g.Weights(4, 4))))
		}
		y := kept[len(kept)-1]
		for _, x := range slices.Backward(kept) {
			y = g.Op(tf.AddV2, y, x)
		}
		return Values{y}
	}))
}

func TestFitRecomputes(t *testing.T) {
	source := thereAndBack(func(g *Graph) *ir.Value { return g.In(16, 4) })
	m := source.Clone()
	fitted, err := schedule.Fit(t.Context(), body(m), 7*tensorBytes)
	peaksFit := fitted.PeakBefore == 14*tensorBytes && fitted.Peak <= 7*tensorBytes
	if err != nil || !peaksFit || schedule.Peak(body(m)) != fitted.Peak {
		t.Fatalf("got %+v, %v", fitted, err)
	}
	extra := cost.OfBlock(body(m)).Flops - cost.OfBlock(body(source)).Flops
	if extra != fitted.ExtraFlops || extra > fitted.Flops {
		t.Errorf("%d more operations, of which %+v tells", extra, fitted)
	}
	Same(t, Results(t, m), Results(t, source))
}

func TestTheBestPeakFoundCanBeAskedFor(t *testing.T) {
	m := thereAndBack(func(g *Graph) *ir.Value {
		return g.Op(tf.RandomUniform, ir.Attrs{"dtype": ir.F32}, []int{16, 4})
	})
	best, err := schedule.Fit(t.Context(), body(m), 1)
	if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("--memory-budget %d or more", best.Peak)) {
		t.Fatalf("got %+v, %v", best, err)
	}
	_, err = schedule.Fit(t.Context(), body(m), best.Peak)
	if err != nil || strings.Count(OpNames(m), "RandomUniform") != 1 {
		t.Errorf("got %v and the ops %s", err, OpNames(m))
	}
}

func TestOrderFinishesOneBranchFirst(t *testing.T) {
	m := Apply(t, diag.Must(Program(ir.F32, func(g *Graph) (sums Values) {
		x := g.In(16, 4)
		for _, wide := range (Values{g.Op(tf.Exp, x), g.Op(tf.Sin, x), g.Op(tf.Cos, x)}) {
			sums = append(sums, g.Op(tf.Sum, wide, []int{0, 1}))
		}
		return sums
	})), schedule.Order)
	if peak := schedule.Peak(body(m)); peak > 2*tensorBytes+12 {
		t.Errorf("the peak is %d in the order %s", peak, OpNames(m))
	}
}

func TestRandomGraphs(t *testing.T) {
	for seed := range uint64(40) {
		source := RandomProgram(seed)
		m := source.Clone()
		best, _ := schedule.Fit(t.Context(), body(m), 1)
		fitted, err := schedule.Fit(t.Context(), body(m), best.Peak)
		if err != nil || fitted.Peak > fitted.PeakBefore || ir.Verify(m) != nil {
			t.Fatalf("seed %d: got %+v, %v", seed, fitted, err)
		}
		Same(t, Results(t, m), Results(t, source))

		// Play the run out in the arena: each tensor must still own its bytes when it is read.
		offsets, size := schedule.Arena(body(m))
		owners := make([]*ir.Value, size)
		bytesOf := func(v *ir.Value) []*ir.Value { return owners[offsets[v]:][:v.Type().LeastBytes()] }
		write := func(values Values) {
			for _, v := range values {
				copy(bytesOf(v), slices.Repeat(Values{v}, len(bytesOf(v))))
			}
		}
		write(body(m).Args())
		for _, op := range append(cost.Steps(body(m)), body(m).Last()) {
			write(op.Results())
			for _, v := range op.Operands() {
				isOther := func(owner *ir.Value) bool { return owner != v }
				if v.Constant() == nil && (offsets[v]%16 != 0 || slices.ContainsFunc(bytesOf(v), isOther)) {
					t.Fatalf("seed %d: %s reads a tensor that is overwritten", seed, op.Loc)
				}
			}
		}
	}
}

// A device that fused the whole chain would need all eight wide values at once.
func TestACallKeepsWithinItsBudget(t *testing.T) {
	m := diag.Must(Program(ir.F32, func(g *Graph) Values {
		x, wide := g.In(64, 4), Values{}
		for range 8 {
			wide = append(wide, g.Op(tf.Relu, g.Op(tf.MatMul, x, g.Weights(4, 64))))
		}
		y := wide[0]
		for _, value := range slices.Concat(wide, wide) {
			y = g.Op(tf.Tanh, g.Op(tf.Sub, y, value))
		}
		return Values{y}
	}))
	const budget = 5 * 64 * 64 * 4
	model := diag.Must(runtime.Load(t.Context(), m.Clone(), runtime.Config{MemoryBudget: budget, Threads: 1}))
	defer model.Close()
	signature := saved.Signatures(m)[0]
	outputs, err := model.Call(t.Context(), model.Signature(signature.Key), Inputs(signature, 1))
	if err != nil {
		t.Fatal(err)
	}
	Same(t, slices.Collect(maps.Values(outputs)), Results(t, m)[:1])
	if fitted := model.Fitted(); fitted.Peak > budget || fitted.PeakBefore <= budget || fitted.ExtraFlops == 0 {
		t.Errorf("got %+v for a budget of %d", fitted, budget)
	}
}
