package cpu_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/backend/cpu/portable"
	"github.com/tensorlathe/lathe/internal/backend/reference"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/capacity"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
	"github.com/tensorlathe/lathe/tensor"
)

const batchCapacity, lengthCapacity = 4, 48

// dynamicProgram is a source with the shapes of its inputs.
type dynamicProgram struct {
	body   *ir.Block
	shapes [][]int
}

func newDynamicProgram(build func(*dynamic) passtest.Values) dynamicProgram {
	g := &dynamic{}
	module := diag.Must(passtest.Program(ir.F32, func(graph *passtest.Graph) passtest.Values {
		g.Graph = graph
		return build(g)
	}))
	return dynamicProgram{body: slices.Collect(module.Funcs())[0].Body(), shapes: g.shapes}
}

// at returns the inputs' shapes for a batch and a length.
func (p dynamicProgram) at(b, n int) [][]int {
	return dense.Map(p.shapes, func(shape []int) []int {
		return dense.Map(shape, func(dim int) int { return map[int]int{batch: b, length: n}[dim] + max(dim, 0) })
	})
}

func lower(t *testing.T, body *ir.Block) (ir.Func, error) {
	module, fn := runtime.Alone(body)
	return fn, fold.NewEnv(t.Context()).Run(module, pipeline.Specialize...)
}

func garbage(typ *ir.Type) *tensor.Tensor {
	number := math.NaN()
	if !typ.IsFloat() {
		number = -1e9
	}
	return dense.FromNumbers(typ.DType(), slices.Repeat([]float64{number}, typ.Count()), typ.Shape()...)
}

// exactly runs the source on the reference interpreter, at the inputs' own shapes.
func (p dynamicProgram) exactly(t *testing.T, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	body := p.body.Clone(ir.Mapping{})
	for i, arg := range body.Args() {
		arg.SetType(ir.TypeOf(inputs[i]))
	}
	fn, err := lower(t, body)
	if err != nil {
		return nil, err
	}
	outputs := dense.Map(ir.Types(body.Returned()), garbage)
	return outputs, diag.Must(reference.New().Compile(t.Context(), fn)).Run(t.Context(), inputs, outputs)
}

// paddedProgram is a dynamicProgram on a device.
type paddedProgram struct {
	*capacity.Function
	code            backend.PaddedProgram
	inputs, results []*ir.Type
}

func (p dynamicProgram) pad(t *testing.T, device backend.Device) paddedProgram {
	return p.padTo(t, device, lengthCapacity)
}

func (p dynamicProgram) padTo(t *testing.T, device backend.Device, lengthCapacity int) paddedProgram {
	example := dense.Map(p.at(3, 21), func(shape []int) capacity.Input { return capacity.Input{Shape: shape} })
	capacities := dense.Map(slices.Concat(p.shapes...), func(dim int) int {
		return map[int]int{batch: batchCapacity, length: lengthCapacity}[dim]
	})
	function, err := capacity.Pad(fold.NewEnv(t.Context()), p.body, example, capacities)
	if err != nil {
		t.Fatal(err)
	}
	fn := diag.Must(lower(t, function.Body))
	padded := paddedProgram{
		Function: function, inputs: ir.Types(fn.Body().Args()), results: ir.Types(fn.Body().Returned()),
	}
	if padded.code, err = device.(backend.PaddingDevice).CompilePadded(t.Context(), fn, function.Padding); err != nil {
		t.Fatal(err)
	}
	return padded
}

// run reports false if the call breaks a condition.
func (p paddedProgram) run(ctx context.Context, inputs []*tensor.Tensor) (
	results []*tensor.Tensor, ok bool, err error,
) {
	var binding capacity.Binding
	var numbers []int
	padded, outputs := dense.Map(p.inputs, garbage), dense.Map(p.results, garbage)
	for i, input := range inputs {
		numbers = append(numbers, input.Shape()...)
		dense.CopyCorner(padded[i], input)
	}
	if !p.Bind(&binding, numbers) {
		return nil, false, nil
	}
	for i, size := range binding.Extras {
		capacity.Fill(padded[len(inputs)+i], size)
	}
	err = p.code.RunPadded(ctx, padded, outputs, binding.Shapes)
	for i, output := range outputs {
		results = append(results, dense.Zeros(output.DType(), binding.Shapes[i]...))
		dense.CopyCorner(results[i], output)
	}
	return results, true, err
}

func (p dynamicProgram) random(random *rand.Rand, b, n int) (inputs []*tensor.Tensor) {
	for i, shape := range p.at(b, n) {
		inputs = append(inputs, passtest.Random(random, p.body.Args()[i].Type().WithShape(shape...), 0))
	}
	return inputs
}

func TestPaddedProgramsAgreeAtEveryLiveSize(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes under an emulator")
	}
	devices := map[string]backend.Device{"portable": portable.New(2)}
	cpu.EachSet(func(name string, device backend.Device) { devices[name] = device })
	for name, build := range dynamicPrograms {
		t.Run(name, func(t *testing.T) {
			source, random := newDynamicProgram(build), rand.New(rand.NewPCG(5, 6))
			programs := map[string]paddedProgram{}
			for name, device := range devices {
				programs[name] = source.pad(t, device)
			}
			compared := 0
			for _, n := range random.Perm(lengthCapacity + 1) {
				b := (n + 2) % (batchCapacity + 1)
				inputs := source.random(random, b, n)
				want, refusal := source.exactly(t, inputs)
				for name, program := range programs {
					program.poison(t, source)
					got, ok, err := program.run(t.Context(), inputs)
					switch {
					case !ok:
					case refusal != nil && err == nil:
						t.Fatalf("%s runs [%d, %d], which should fail: %v", name, b, n, refusal)
					case refusal == nil && err != nil && b*n > 0:
						t.Fatalf("%s fails on [%d, %d]: %v", name, b, n, err)
					case err == nil:
						compared++
						checkResults(t, got, want, name, b, n)
					}
				}
			}
			if compared < lengthCapacity/4*len(programs) {
				t.Errorf("only %d calls met the conditions", compared)
			}
		})
	}
}

// poison leaves NaNs in the temporaries that the next call will have.
func (p paddedProgram) poison(t *testing.T, source dynamicProgram) {
	inputs := source.random(rand.New(rand.NewPCG(1, 1)), batchCapacity, lengthCapacity-1)
	for i, input := range inputs {
		if input.DType() == tensor.Float32 {
			inputs[i] = garbage(ir.TypeOf(input))
		}
	}
	_, _, _ = p.run(t.Context(), inputs) // Some programs check for NaN.
}

func checkResults(t *testing.T, got, want []*tensor.Tensor, device string, b, n int) {
	t.Helper()
	for i := range want {
		if !slices.Equal(got[i].Shape(), want[i].Shape()) {
			t.Fatalf("%s, [%d, %d]: result %d has shape %v, want %v", device, b, n, i, got[i].Shape(), want[i].Shape())
		}
		values := dense.Numbers[float64](got[i])
		for at, y := range dense.Numbers[float64](want[i]) {
			// Sums of numbers near 1 may cancel, so the error is not relative to the result alone.
			x := values[at]
			near := !math.IsInf(y, 0) && math.Abs(x-y) <= 5e-5*(math.Abs(y)+1) && want[i].DType() == tensor.Float32
			if x != y && !near && (!math.IsNaN(x) || !math.IsNaN(y)) {
				t.Fatalf("%s, [%d, %d]: element %d of result %d is %v, want %v", device, b, n, at, i, x, y)
			}
		}
	}
}

func TestPaddingCostsNoProducts(t *testing.T) {
	source := newDynamicProgram(func(g *dynamic) passtest.Values {
		x := g.in(batch, length, 8)
		return passtest.Values{g.Op(tf.Sum, g.dense(g.attention(x, false), 8, 8), []int{1})}
	})
	const b, n = 3, 16
	program := source.pad(t, portable.New(1))
	profile := &backend.Profile{}
	inputs := source.random(rand.New(rand.NewPCG(1, 2)), b, n)
	if _, ok, err := program.run(backend.WithProfile(t.Context(), profile), inputs); !ok || err != nil {
		t.Fatal(ok, err)
	}
	var flops int64
	for _, step := range profile.Steps() {
		flops += step.Flops
	}
	if want := int64(2 * b * n * (4*8*8 + 2*n*8)); flops != want {
		t.Errorf("a call takes %d flops, want %d", flops, want)
	}
}
