package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/backend/cpu/portable"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// graph is a function under construction, with the inputs to call it on.
type graph struct {
	stablehlo.Builder
	*rand.Rand
	module ir.Module
	body   *ir.Block
	inputs []*tensor.Tensor
}

func newGraph(seed uint64) *graph {
	g := &graph{Rand: rand.New(rand.NewPCG(seed, 1)), module: ir.NewModule(), body: ir.NewBlock()}
	g.Builder = stablehlo.Builder{Builder: ir.AtEnd(g.body, diag.Node("node"))}
	g.module.AddFunc("main", g.body)
	return g
}

// random returns quarters from -2 to 2. Their sums and products are exact in float32 in any order, so
// a test of those needs no tolerance that could hide a lost term.
func (g *graph) random(dtype tensor.DType, shape ...int) *tensor.Tensor {
	values := make([]float64, dense.Count(shape))
	for i := range values {
		if values[i] = float64(g.IntN(17) - 8); ir.ElemOf(dtype).IsFloat() || ir.ElemOf(dtype).IsComplex() {
			values[i] /= 4
		} else if dtype == tensor.Bool || ir.ElemOf(dtype).IsUnsigned() {
			values[i] = max(0, values[i])
		}
	}
	return dense.FromNumbers(dtype, values, shape...)
}

func (g *graph) feed(t *tensor.Tensor) *ir.Value {
	g.inputs = append(g.inputs, t)
	return g.body.AddArg(ir.TypeOf(t))
}

func (g *graph) input(shape ...int) *ir.Value { return g.feed(g.random(tensor.Float32, shape...)) }

func (g *graph) weights(shape ...int) *ir.Value {
	return g.ConstantOf(g.random(tensor.Float32, shape...))
}

func (g *graph) returns(results ...*ir.Value) {
	g.Create(ir.State{Def: ir.Return, Operands: results})
}

func (g *graph) compile(t testing.TB, device backend.Device) backend.Program {
	t.Helper()
	program, err := device.Compile(t.Context(), g.module.Clone().Symbols().Func("main"))
	if err != nil {
		t.Fatalf("%v\n%v", err, g)
	}
	return program
}

func (g *graph) outputs() (outputs []*tensor.Tensor) {
	for _, result := range g.body.Returned() {
		outputs = append(outputs, dense.Zeros(result.Type().DType(), result.Shape()...))
	}
	return outputs
}

func (g *graph) String() string {
	var text strings.Builder
	_ = mlirtext.Print(&text, g.module)
	return text.String()[:min(text.Len(), 6000)]
}

type namedDevice struct {
	name string
	backend.Device
}

var devices = func() []namedDevice {
	devices := []namedDevice{{"cpu", diag.Must(cpu.New(1))}, {"portable", portable.New(2)}}
	cpu.EachSet(func(name string, device backend.Device) { devices = append(devices, namedDevice{name, device}) })
	return devices
}()

// check holds the devices against reference. A float may be off by this share of its own size. Inputs
// and outputs lie against memory that faults: first behind them, then before them.
func (g *graph) check(t *testing.T, tolerance float64, results ...*ir.Value) {
	t.Helper()
	g.returns(results...)
	want := g.outputs()
	if err := g.compile(t, reference.New()).Run(t.Context(), g.inputs, want); err != nil {
		t.Fatal(err)
	}
	tested := slices.Clip(devices)
	if !testing.Short() {
		tested = append(tested, g.restoring(t))
	}
	for i, device := range tested {
		inputs, freeInputs := guarded(t, g.inputs, i%2 == 0)
		got, freeOutputs := guarded(t, g.outputs(), i%2 == 0)
		for _, output := range got {
			for j := range output.Bytes() {
				output.Bytes()[j] = 0x55 // A result that is never written must not pass as zero.
			}
		}
		if err := g.compile(t, device).Run(t.Context(), inputs, got); err != nil {
			t.Fatalf("%s: %v\n%v", device.name, err, g)
		}
		for result := range want {
			if at, x, y := firstDifference(got[result], want[result], tolerance); at >= 0 {
				t.Fatalf("%s: element %d of result %d is %v, want %v\n%v", device.name, at, result, x, y, g)
			}
		}
		freeInputs()
		freeOutputs()
	}
}

func firstDifference(got, want *tensor.Tensor, tolerance float64) (at int, x, y any) {
	if !ir.TypeOf(want).IsFloat() {
		for i, b := range want.Bytes() {
			if got.Bytes()[i] != b {
				return i / want.DType().Size(), got, want
			}
		}
		return -1, nil, nil
	}
	const smallestNormal = 0x1p-126
	values := dense.Numbers[float64](got)
	for i, y := range dense.Numbers[float64](want) {
		x := values[i]
		near := tolerance > 0 && !math.IsInf(y, 0) && math.Abs(x-y) <= tolerance*math.Abs(y)+smallestNormal
		if x != y && !near && (!math.IsNaN(x) || !math.IsNaN(y)) {
			return i, x, y
		}
	}
	return -1, nil, nil
}

// steps returns what the cpu device runs for a finished graph.
func (g *graph) steps(t *testing.T) []string {
	t.Helper()
	return g.stepsOn(t, devices[0])
}

func (g *graph) stepsOn(t *testing.T, device backend.Device) (steps []string) {
	t.Helper()
	var profile backend.Profile
	if err := g.compile(t, device).Run(backend.WithProfile(t.Context(), &profile), g.inputs, g.outputs()); err != nil {
		t.Fatal(err)
	}
	for _, step := range profile.Steps() {
		steps = append(steps, step.What)
	}
	return steps
}
