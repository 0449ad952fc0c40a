package passtest

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

// Inputs returns the arguments of a signature, the same each time, with this size for their dynamic axes.
func Inputs(s saved.Signature, dynamicSize int) map[string]*tensor.Tensor {
	random, inputs := rand.New(rand.NewPCG(3, 4)), map[string]*tensor.Tensor{}
	for i, arg := range s.Func.Body().Args() {
		inputs[s.Inputs[i]] = Random(random, arg.Type(), dynamicSize)
	}
	return inputs
}

// dynamicSizes lists the sizes that Results gives to dynamic axes, one for each call.
var dynamicSizes = []int{3, 1}

// Results calls each signature twice on the reference device, with no optional rewrite, and returns all
// that the calls give.
func Results(t testing.TB, m ir.Module) (results []*tensor.Tensor) {
	t.Helper()
	env := func(ctx context.Context) *ir.Env {
		env := fold.NewEnv(ctx)
		env.Skip = func(*ir.Pass) bool { return true }
		return env
	}
	model, err := runtime.Load(t.Context(), m.Clone(), runtime.Config{Device: runtime.Reference, Env: env})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	for _, signature := range saved.Signatures(m) {
		for _, dynamicSize := range dynamicSizes {
			outputs, err := model.Call(t.Context(), model.Signature(signature.Key), Inputs(signature, dynamicSize))
			if err != nil {
				t.Fatal(err)
			}
			for _, name := range slices.Sorted(slices.Values(signature.Outputs)) {
				results = append(results, outputs[name])
			}
		}
	}
	return results
}

// Apply runs passes on a copy of a module, and checks that it gives the same results afterwards.
func Apply(t testing.TB, m ir.Module, passes ...*ir.Pass) ir.Module {
	t.Helper()
	after, env := m.Clone(), fold.NewEnv(t.Context())
	env.VerifyEach = true
	if err := env.Run(after, passes...); err != nil {
		t.Fatal(err)
	}
	if Same(t, Results(t, after), Results(t, m)); t.Failed() {
		t.Log(Text(t, after))
	}
	return after
}

// Same checks that two lists of tensors are equal, floats to within their rounding.
func Same(t testing.TB, got, want []*tensor.Tensor) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d results, want %d", len(got), len(want))
	}
	for i := range want {
		if got[i].Equal(want[i]) {
			continue
		}
		if ir.TypeOf(got[i]) != ir.TypeOf(want[i]) || !Near(Numbers(got[i]), Numbers(want[i]), Tolerance(want[i])) {
			t.Errorf("result %d is %v, want %v", i, got[i], want[i])
		}
	}
}

// Tolerance returns the error that a few roundings leave in a tensor of this type.
func Tolerance(t *tensor.Tensor) float64 {
	return map[*ir.Type]float64{ir.F16: 2e-3, ir.BF16: 2e-2, ir.F32: 1e-5, ir.F64: 1e-13}[ir.TypeOf(t).Real()]
}

// Numbers returns a tensor's elements: the parts of complex ones, and the lengths of strings.
func Numbers(t *tensor.Tensor) (numbers []float64) {
	switch t.DType() {
	case tensor.Complex64:
		return dense.Numbers[float64](dense.Vector(dense.View[float32](t.Bytes())...))
	case tensor.Complex128:
		return dense.View[float64](t.Bytes())
	case tensor.String:
		for _, word := range dense.Values[string](t) {
			numbers = append(numbers, float64(len(word)))
		}
		return numbers
	}
	return dense.Numbers[float64](t)
}

// Near reports whether each number is within tolerance of the one wanted, relative to that and to their mean size.
func Near(got, want []float64, tolerance float64) bool {
	typical := 0.0
	for _, x := range want {
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			typical += math.Abs(x) / float64(len(want))
		}
	}
	return slices.EqualFunc(got, want, func(a, b float64) bool {
		identical := a == b || math.IsNaN(a) && math.IsNaN(b)
		return identical || !math.IsInf(b, 0) && math.Abs(a-b) <= tolerance*(math.Abs(b)+typical)
	})
}

// OpNames lists the ops that do a module's work, in order and without their dialect.
func OpNames(m ir.Module) string {
	var names []string
	for fn := range m.Funcs() {
		for op := range fn.Body().Walk() {
			if !op.Has(ir.Terminator) && (len(op.Operands()) > 0 || !op.Has(ir.Pure)) {
				names = append(names, op.Def.ShortName())
			}
		}
	}
	return strings.Join(names, " ")
}

// Text returns a module as MLIR.
func Text(t testing.TB, m ir.Module) string {
	t.Helper()
	var text strings.Builder
	if err := mlirtext.Print(&text, m); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

// Case is a program, and the ops that passes should leave of it.
type Case = struct {
	Want  string
	Build func(g *Graph) Values
}

// Check runs each case on float32 tensors, before and after the passes.
func Check(t *testing.T, cases map[string]Case, passes ...*ir.Pass) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			m, err := Program(ir.F32, c.Build)
			if err != nil {
				t.Fatal(err)
			}
			if got := OpNames(Apply(t, m, passes...)); got != c.Want {
				t.Errorf("the ops are %q, want %q", got, c.Want)
			}
		})
	}
}
