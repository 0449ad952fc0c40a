package autodiff_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/autodiff"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/training"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/tensor"
)

// program builds a function of float64 tensors, whose elements lie between 0.1 and 0.9.
type program struct {
	hlo.Builder
	body   *ir.Block
	random *rand.Rand
}

func (p program) in(shape ...int) *ir.Value { return p.body.AddArg(ir.Tensor(ir.F64, shape...)) }
func (p program) signed(shape ...int) *ir.Value {
	return p.Sub(p.in(shape...), p.Scalar(ir.F64, 0.5))
}
func (p program) between(low, high int) int { return low + p.random.IntN(high-low+1) }

func (p program) list(count, low, high int) (values []int) {
	for range count {
		values = append(values, p.between(low, high))
	}
	return values
}

// indices lie on both sides of what sizes up to 4 allow, and repeat.
func (p program) indices(shape ...int) *ir.Value {
	return p.ConstantOf(dense.FromNumbers(tensor.Int32, p.list(dense.Count(shape), -2, 4), shape...))
}

func (p program) complexes(shape ...int) *ir.Value {
	return p.Complex(p.signed(shape...), p.signed(shape...))
}
func (p program) parts(z *ir.Value) *ir.Value { return p.Mul(p.Real(z), p.Sin(p.Imag(z))) }

// matrices are far from singular.
func (p program) matrices(x *ir.Value) *ir.Value {
	places := x.Type().WithElem(ir.I32)
	return p.Add(x, p.Mul(p.Like(x, 3), p.Convert(p.Eq(p.Iota(places, 1), p.Iota(places, 2)), ir.F64)))
}

func (p program) window(rank int) hlo.Window {
	return hlo.Window{
		Sizes: p.list(rank, 1, 3), Strides: p.list(rank, 1, 3), Low: p.list(rank, -1, 2), High: p.list(rank, 0, 2),
		BaseDilations: p.list(rank, 1, 2), Dilations: p.list(rank, 1, 2),
	}
}

func (p program) convolution() *ir.Value {
	conv := hlo.Conv{
		Window:        p.window(2),
		Reversed:      []bool{p.between(0, 1) == 0, false},
		FeatureGroups: 1,
		BatchGroups:   1,
	}
	*[]*int{&conv.FeatureGroups, &conv.BatchGroups}[p.between(0, 1)] = p.between(1, 2)
	in, kernel, out := p.random.Perm(4), p.random.Perm(4), p.random.Perm(4)
	conv.ConvLayout = hlo.ConvLayout{
		InputBatch: in[0], InputSpatial: in[1:3], InputFeature: in[3],
		KernelSpatial: kernel[:2], KernelInput: kernel[2], KernelOutput: kernel[3],
		OutputBatch: out[0], OutputSpatial: out[1:3], OutputFeature: out[3],
	}
	channels := p.between(1, 2)
	x := p.signed(dense.Pick([]int{2 * conv.BatchGroups, 6, 7, channels * conv.FeatureGroups}, dense.Inverse(in))...)
	kernelShape := dense.Pick(append(slices.Clone(conv.Sizes), channels, 4), dense.Inverse(kernel))
	return p.Convolution(x, p.signed(kernelShape...), conv)
}

func (p program) dot() *ir.Value {
	left, right := p.random.Perm(5), p.random.Perm(4)
	x := p.signed(dense.Pick([]int{2, 3, 2, 1, 4}, dense.Inverse(left))...)
	y := p.signed(dense.Pick([]int{2, 3, 2, 3}, dense.Inverse(right))...)
	return p.DotGeneral(x, y, hlo.Dot{
		LhsBatching: left[:1], RhsBatching: right[:1], LhsContracting: left[1:3], RhsContracting: right[1:3],
	})
}

// boxes has a batch, an axis that is dropped, and one along which boxes may stick out.
var boxes = hlo.Indexing{
	Window: []int{1}, Collapsed: []int{0}, OperandBatching: []int{1},
	IndicesBatching: []int{0}, IndexMap: []int{2, 0}, IndexVector: 1,
}

func (p program) loop() *ir.Value {
	w := p.signed(3)
	initial := []*ir.Value{p.signed(3), p.signed(3), p.signed(3)}
	return p.For(3, initial, func(b hlo.Builder, iteration *ir.Value, carried []*ir.Value) []*ir.Value {
		branch := func(f func(b hlo.Builder) *ir.Value) *ir.Block {
			return b.Region(nil, func(b hlo.Builder, _ []*ir.Value) []*ir.Value { return []*ir.Value{f(b)} })
		}
		chosen := b.Create(ir.State{Def: hlo.Case, Operands: []*ir.Value{iteration}, Regions: []*ir.Block{
			branch(func(b hlo.Builder) *ir.Value { return b.Tanh(b.Mul(carried[1], w)) }),
			branch(func(hlo.Builder) *ir.Value { return w }),
			branch(func(b hlo.Builder) *ir.Value {
				return b.For(2, carried[:1], func(b hlo.Builder, _ *ir.Value, inner []*ir.Value) []*ir.Value {
					return []*ir.Value{b.Sin(b.Add(b.Mul(inner[0], carried[1]), w))}
				})[0]
			}),
		}}).Out(0)
		return []*ir.Value{b.Add(chosen, carried[0]), b.Mul(carried[2], carried[0]), carried[1]}
	})[0]
}

func (p program) choice() *ir.Value {
	x, y := p.signed(3), p.signed(3)
	side := func(v *ir.Value) *ir.Block {
		return p.Region(nil, func(b hlo.Builder, _ []*ir.Value) []*ir.Value { return []*ir.Value{b.Mul(b.Sin(v), x)} })
	}
	condition := []*ir.Value{p.Lt(p.in(), p.in())}
	return p.Create(ir.State{Def: hlo.If, Operands: condition, Regions: []*ir.Block{side(x), side(y)}}).Out(0)
}

// custom has the true gradient of exp as its own, which reads the result as a second derivative needs it.
func (p program) custom() *ir.Value {
	x, region := p.signed(3), ir.NewBlock()
	y, b := p.Exp(x), hlo.Builder{Builder: p.Within(region)}
	seed := b.Make(training.GradientSeed, ir.Attrs{"index": 0}, y)
	b.Create(ir.State{Def: tf.Yield, Operands: []*ir.Value{b.Mul(seed, y)}})
	operands := []*ir.Value{y, x}
	return p.Create(ir.State{
		Def: training.CustomGradient, Operands: operands,
		Results: ir.Types(operands), Regions: []*ir.Block{region},
	}).Out(0)
}

type builder = func(p program) *ir.Value

func programs() map[string]builder {
	all := map[string]builder{
		"acosh":     func(p program) *ir.Value { return p.Unary(tf.Acosh, p.Exp(p.in(4))) },
		"relu6":     func(p program) *ir.Value { return p.Unary(tf.Relu6, p.Mul(p.signed(9), p.Scalar(ir.F64, 20))) },
		"polygamma": func(p program) *ir.Value { return p.Binary(tf.Polygamma, p.Scalar(ir.F64, 2), p.Exp(p.in(3))) },
		"zeta":      func(p program) *ir.Value { return p.Binary(tf.Zeta, p.Scalar(ir.F64, 2.5), p.Exp(p.in(3))) },
		"clamp":     func(p program) *ir.Value { return p.Make(hlo.Clamp, nil, p.signed(), p.signed(9), p.signed(9)) },
		"select":    func(p program) *ir.Value { return p.Select(p.Lt(p.in(6), p.in(6)), p.in(6), p.in(1)) },
		"convert":   func(p program) *ir.Value { return p.parts(p.Mul(p.Convert(p.in(3), ir.C128), p.complexes(3))) },
		"complex": func(p program) *ir.Value {
			return p.Add(p.Abs(p.complexes(3)), p.parts(p.Pow(p.Exp(p.complexes(3)), p.complexes(3))))
		},
		"broadcast": func(p program) *ir.Value { return p.BroadcastInDim(p.in(3, 1, 2), []int{2, 2, 4, 3}, 3, 2, 0) },
		"move": func(p program) *ir.Value {
			joined := p.Concatenate(1, p.in(2, 4), p.in(2, 8))
			moved := p.Reverse(p.Transpose(p.Reshape(joined, 2, 3, 4), 2, 0, 1), 0)
			return p.Slice(moved, []int{1, 0, 0}, []int{4, 1, 3}, []int{2, 1, 2})
		},
		"pad": func(p program) *ir.Value {
			return p.Pad(p.in(4, 3), p.in(), p.list(2, -1, 2), p.list(2, -1, 2), p.list(2, 0, 2))
		},
		"strided slice": func(p program) *ir.Value {
			begin, end, strides := p.Ints(ir.I32, 3, 0), p.Ints(ir.I32, 0, 5), p.Ints(ir.I32, -2, 2)
			shape := p.Ints(ir.I32, 4, 6)
			sliced := p.Make(tf.StridedSlice, nil, p.in(4, 5), begin, end, strides)
			return p.Make(tf.StridedSliceGrad, nil, shape, begin, end, strides, sliced)
		},
		"dynamic slice": func(p program) *ir.Value {
			box := p.DynamicSlice(p.in(4, 3), []*ir.Value{p.indices(), p.indices()}, []int{2, 2})
			return p.DynamicUpdateSlice(p.in(3, 4), box, []*ir.Value{p.indices(), p.indices()})
		},
		"gather": func(p program) *ir.Value {
			return p.Gather(p.in(3, 2, 4), p.indices(2, 2, 5), boxes, []int{1, 1, 2})
		},
		"sort": func(p program) *ir.Value {
			return p.Concatenate(0, p.Sort(0, hlo.Builder.Gt, p.in(5, 2), p.in(5, 2))...)
		},
		"dot":         program.dot,
		"convolution": program.convolution,
		"loop":        program.loop,
		"choice":      program.choice,
		"custom":      program.custom,
		"cast": func(p program) *ir.Value {
			return p.parts(p.Mul(p.MakeTyped(tf.Cast, ir.Tensor(ir.C128, 3), nil, p.in(3)), p.complexes(3)))
		},
		"reduce precision": func(p program) *ir.Value {
			return p.Make(hlo.ReducePrecision, ir.Attrs{"exponent_bits": 11, "mantissa_bits": 50}, p.in(3))
		},
		"tiles": func(p program) *ir.Value {
			window := hlo.Window{Sizes: []int{3, 2}, Strides: []int{3, 2}, Low: []int{1, 0}}
			return p.ReduceWindow(hlo.Max, p.in(7, 5), window)
		},
		"wide window": func(p program) *ir.Value {
			return p.ReduceWindow(hlo.Min, p.in(7, 6), hlo.Window{Sizes: []int{6, 5}})
		},
		"select and scatter": func(p program) *ir.Value {
			window := hlo.Window{Sizes: []int{3}, Strides: []int{2}, Low: []int{1}, High: []int{1}}
			return p.SelectAndScatter(p.in(5), p.in(3), window, hlo.GE)
		},
		"fft": func(p program) *ir.Value {
			return p.parts(p.FFT(p.Sin(p.FFT(p.complexes(2, 3), hlo.Inverse, 2, 3)), hlo.Forward, 3))
		},
		"rfft": func(p program) *ir.Value { return p.parts(p.FFT(p.signed(3, 4), hlo.RealForward, 3, 4)) },
		"irfft": func(p program) *ir.Value {
			return p.FFT(p.Sin(p.FFT(p.signed(2, 4), hlo.RealForward, 2, 4)), hlo.RealInverse, 2, p.between(4, 5))
		},
		"cholesky": func(p program) *ir.Value {
			x := p.signed(2, 3, 3)
			return p.Unary(tf.Cholesky, p.matrices(p.Add(x, p.Transpose(x, 0, 2, 1))))
		},
		"triangular solve": func(p program) *ir.Value {
			flags := p.list(4, 0, 1)
			solve := hlo.Solve{
				LeftSide: flags[0] == 0, Lower: flags[1] == 0,
				UnitDiagonal: flags[2] == 0, Transposed: flags[3] == 0,
			}
			return p.TriangularSolve(p.matrices(p.in(2, 3, 3)), p.in(2, 3, 3), solve)
		},
		"solve": func(p program) *ir.Value {
			adjoint := ir.Attrs{"adjoint": p.between(0, 1) == 0}
			matrix := p.matrices(p.in(1, 3, 3))
			return p.Make(tf.MatrixSolve, adjoint, matrix, p.Make(tf.MatrixInverse, adjoint, p.matrices(p.in(1, 3, 3))))
		},
		"determinant": func(p program) *ir.Value {
			matrix := p.matrices(p.in(2, 3, 3))
			logarithm := p.Create(ir.State{Def: tf.LogMatrixDeterminant, Operands: []*ir.Value{matrix}}).Out(1)
			determinant := p.Unary(tf.MatrixDeterminant, p.matrices(p.in(2, 2, 2)))
			return p.Mul(logarithm, p.Div(determinant, p.Like(logarithm, 9)))
		},
	}
	for _, def := range []*ir.Def{
		hlo.Abs, hlo.Ceil, hlo.Cos, hlo.Exp, hlo.Expm1, hlo.Floor, hlo.Log1p, hlo.Logistic, hlo.Neg,
		hlo.RoundAway, hlo.RoundEven, hlo.Sign, hlo.Sin, hlo.Tan, hlo.Tanh,
		tf.Acos, tf.Asin, tf.Asinh, tf.Atan, tf.Atanh, tf.Cosh, tf.Elu, tf.Erf, tf.Erfc, tf.Erfinv,
		tf.LogSoftmax, tf.Relu, tf.Selu, tf.Sinh, tf.Softmax, tf.Softplus,
	} {
		all[def.Name] = func(p program) *ir.Value { return p.Unary(def, p.signed(2, 3)) }
	}
	for _, def := range []*ir.Def{hlo.Cbrt, hlo.Log, hlo.Rsqrt, hlo.Sqrt, tf.Digamma, tf.Lgamma, tf.Ndtri} {
		all[def.Name] = func(p program) *ir.Value { return p.Unary(def, p.in(4)) }
	}
	binary := []*ir.Def{
		hlo.Add, hlo.Atan2, hlo.Div, hlo.Max, hlo.Min, hlo.Mul, hlo.Pow, hlo.Rem, hlo.Sub,
		tf.DivNoNan, tf.MulNoNan, tf.NextAfter, tf.Xdivy, tf.Xlog1py, tf.Xlogy,
	}
	for _, def := range binary {
		all[def.Name] = func(p program) *ir.Value { return p.Make(def, nil, p.in(6), p.in(6)) }
	}
	for _, def := range []*ir.Def{hlo.Add, hlo.Mul, hlo.Max, hlo.Min} {
		all["reduce "+def.Name] = func(p program) *ir.Value { return p.Reduce(def, p.in(2, 3, 2), 2, 0) }
	}
	for _, def := range []*ir.Def{hlo.Add, hlo.Max} {
		all["window "+def.Name] = func(p program) *ir.Value {
			return p.Tanh(p.ReduceWindow(def, p.in(7, 6), p.window(2)))
		}
	}
	for i, def := range []*ir.Def{nil, hlo.Add, hlo.Sub, hlo.Max, hlo.Min} {
		all[fmt.Sprint("scatter ", i)] = func(p program) *ir.Value {
			return p.Scatter(p.in(3, 2, 4), p.indices(2, 2, 9), p.in(2, 2, 9), boxes, def)
		}
	}
	return all
}

func build(f builder, seed uint64) program {
	body := ir.NewBlock()
	p := program{hlo.Builder{Builder: ir.AtEnd(body, diag.Node("node"))}, body, rand.New(rand.NewPCG(seed, 1))}
	// So that even a linear op has a second derivative.
	p.Create(ir.State{Def: ir.Return, Operands: []*ir.Value{p.Sin(f(p))}})
	return p
}

func (p program) draw(shape []int, low, high float64) *tensor.Tensor {
	values := make([]float64, dense.Count(shape))
	for i := range values {
		values[i] = low + (high-low)*p.random.Float64()
	}
	return dense.Of(values, shape...)
}

// checkOrder compares the gradients of what a function returns with its change along a random direction for
// each argument. The function then returns those gradients.
func (p program) checkOrder(t *testing.T, fn ir.Func, order int, at []*tensor.Tensor) {
	weigh(p.body, func(result int) *tensor.Tensor { return p.draw(p.body.Returned()[result].Shape(), -1, 1) })
	loss := runner(t, runtime.Reference, p.body)
	if err := differentiate(t, fn); err != nil {
		t.Fatal(err)
	}
	for i, gradients := range runner(t, runtime.Reference, p.body)(at) {
		const step = 1e-6
		direction, slope := dense.Values[float64](p.draw(at[i].Shape(), -1, 1)), 0.0
		for j, g := range dense.Values[float64](gradients) {
			slope += g * direction[j]
		}
		moved := func(by float64) float64 {
			inputs := slices.Clone(at)
			inputs[i] = at[i].Clone()
			for j, along := range direction {
				dense.Values[float64](inputs[i])[j] += by * along
			}
			return dense.Values[float64](loss(inputs)[0])[0]
		}
		if want := (moved(step) - moved(-step)) / (2 * step); !(math.Abs(slope-want) <= 1e-6*(1+math.Abs(want))) {
			t.Errorf("derivative %d along argument %d is %v, but differences give %v", order, i, slope, want)
		}
	}
}

func seedsFor(program string) uint64 {
	if ir.Lookup(program).Registered() { // One op alone has no attributes to draw.
		return 1
	}
	return 6
}

func TestDerivativesAgreeWithFiniteDifferences(t *testing.T) {
	for name, f := range programs() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range seedsFor(name) {
				p := build(f, seed)
				_, fn := runtime.Alone(p.body)
				var at []*tensor.Tensor
				for _, arg := range p.body.Args() {
					at = append(at, p.draw(arg.Shape(), 0.1, 0.9))
				}
				p.checkOrder(t, fn, 1, at)
				p.checkOrder(t, fn, 2, at)
			}
		})
	}
}

// A rule that rounds and passes the gradient as if it did not has no differences to agree with, so it must
// be among those that are compared with TensorFlow's.
func TestEveryRuleIsChecked(t *testing.T) {
	byDifferences := autodiff.Reached(func() {
		for name, f := range programs() {
			for seed := range seedsFor(name) {
				p := build(f, seed)
				_, fn := runtime.Alone(p.body)
				for range 2 {
					weigh(p.body, func(result int) *tensor.Tensor {
						return p.draw(p.body.Returned()[result].Shape(), -1, 1)
					})
					if err := differentiate(t, fn); err != nil {
						t.Fatal(name, err)
					}
				}
			}
		}
	})
	rounds := regexp.MustCompile(`(?i)fake_?quant|quantize_?and_?dequantize`)
	byTensorFlow := autodiff.Reached(func() {
		for _, c := range fixture.OpCases(t, "../../../testdata/ops.tar.gz") {
			if len(c.Gradients) > 0 && rounds.MatchString(c.Name) {
				differentiated(t, c)
			}
		}
	})
	refused := []string{ // An order, or the value that a reduction starts from.
		"tf.Polygamma operand 0", "tf.Zeta operand 0", "stablehlo.reduce operand 1",
		"stablehlo.reduce_window operand 1", "stablehlo.select_and_scatter operand 2",
	}
	for rule, reached := range byDifferences {
		checked := reached || rounds.MatchString(rule) && byTensorFlow[rule]
		if !checked && !slices.Contains(refused, rule) {
			t.Errorf("no program reaches %s", rule)
		}
	}
}
