package eager_test

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensorlathe/lathe"
	. "github.com/tensorlathe/lathe/eager"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func open(t testing.TB, kind lathe.Device) *Device {
	d := diag.Must(Open(t.Context(), lathe.WithDevice(kind), lathe.WithThreads(1)))
	t.Cleanup(func() { d.Close() })
	return d
}

func vector(d *Device, values ...float32) *Tensor { return New(d, values, len(values)) }

func expect(t *testing.T, got *Tensor, want ...float64) {
	t.Helper()
	value, err := got.Value()
	near := func(x, y float64) bool { return math.Abs(x-y) <= 1e-5*(1+math.Abs(y)) }
	if err != nil || !slices.EqualFunc(dense.Numbers[float64](value), want, near) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "internal error") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func unary(f func(x *Tensor) *Tensor) Func {
	return func(args ...*Tensor) ([]*Tensor, error) { return []*Tensor{f(args[0])}, nil }
}

func call(t *testing.T, f Func, args ...*Tensor) []*Tensor {
	t.Helper()
	results, err := f(args...)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func TestOps(t *testing.T) {
	for _, kind := range []lathe.Device{lathe.CPU(), lathe.Portable(), lathe.Reference()} {
		d := open(t, kind)
		x := New(d, []float32{1, -2, 3, 4}, 2, 2)
		expect(t, MatMul(x, x), -5, -10, 15, 10)
		overridden := MatMul(x, x, Attr("transpose_a", false), Attr("transpose_b", true).With("transpose_a", true))
		expect(t, overridden, -5, 15, -10, 10)
		expect(t, LeakyRelu(x, Attr("alpha", 0.5)), 1, -1, 3, 4)
		expect(t, LeakyRelu(x, Attr("alpha", 2)), 1, -4, 3, 4)
		expect(t, Sum(x, x.Int(0)), 4, 2)
		expect(t, Sum(x, x.Int(1)), -1, 7)
		expect(t, Cast(Mul(x, x.Like(0.5)), tensor.Int32), 0, -1, 1, 2)
		expect(t, ConcatV2(Split(x.Int(1), x, 2), x.Int(0)), 1, 3, -2, 4)
		expect(t, DynamicStitch([]*Tensor{x.Ints(1), x.Ints(0)}, []*Tensor{vector(d, 5), vector(d, 6)}), 6, 5)
		_, places := TopKV2(x, x.Int(1))
		expect(t, places, 0, 1)
		words := StringUpper(New(d, []string{"ab", "c"}, 2))
		got := diag.Must(Values[string](words))
		if got[0] != "AB" || words.MemorySize() != 3 || x.MemorySize() != 16 || words.Device() != d {
			t.Errorf("got %v of %d bytes on %v", got, words.MemorySize(), words.Device())
		}
	}
}

func TestErrorsAreValues(t *testing.T) {
	d, other := open(t, lathe.CPU()), open(t, lathe.Portable())
	x := vector(d, 1, 2, 3)
	for want, result := range map[string]*Tensor{
		"AddV2: shapes [3] and [2] do not broadcast": Relu(Exp(AddV2(x, vector(d, 1, 2)))),
		"different devices, cpu and portable":        Mul(x, x.CopyTo(other)),
		`no attribute "alfa"`:                        LeakyRelu(x, Attr("alfa", 1)),
		"must be of type float, but is given string": LeakyRelu(x, Attr("alpha", "1")),
		"is int32, where float32 is expected":        Sub(x, x.Int(1)),
		"is not in [0, 3)":                           GatherV2(x, x.Int(3), x.Int(0)),
		"not a multiple of 2":                        Split(x.Int(0), x, 2)[1],
		"the tensor is nil":                          Neg(nil),
		"0.5 does not fit in int32":                  x.Int(1).Like(0.5),
		"made by no device":                          Neg(&Tensor{}).Like(1),
		"needs 4 values":                             New(d, []bool{true}, 2, 2),
		"device is nil":                              New[int8](nil, nil, 0),
		"no operand":                                 AddN(nil),
	} {
		refused(t, result.Err(), want)
	}
	refused(t, Assert(Less(x.Like(2), x.Like(1)), []*Tensor{x}), "Assert")
	_, err := d.Execute("Conv2D", Attrs{}, x, x)
	refused(t, err, `"strides" is needed`)
	if d.Close(); !errors.Is(Neg(x).Err(), fs.ErrClosed) {
		t.Errorf("a closed device gives %v", Neg(x))
	}
	expect(t, x, 1, 2, 3)
}

func TestConcurrentUpdatesOfAVariableAreNeverLost(t *testing.T) {
	d := open(t, lathe.CPU())
	one, declared := vector(d, 1), Attr("dtype", tensor.Float32).With("shape", tensor.Shape{1})
	v, other := diag.Must(d.Execute("VarHandleOp", declared))[0], diag.Must(d.Execute("VarHandleOp", declared))[0]
	diag.Must(d.Execute("AssignVariableOp", Attrs{}, v, one))
	diag.Must(d.Execute("AssignVariableOp", Attrs{}, other, Neg(one)))
	var running sync.WaitGroup
	for range 4 {
		running.Go(func() {
			for range 100 {
				if _, err := d.Execute("AssignAddVariableOp", Attrs{}, v, one); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	expect(t, diag.Must(d.Execute("ReadVariableOp", Attr("dtype", tensor.Float32), v))[0], 401)
}

func TestParallel(t *testing.T) {
	first, second := open(t, lathe.CPU()), open(t, lathe.Portable())
	both := diag.Must(Parallel(first, second))
	x := both.Pack(vector(first, 1, 2), vector(second, 3))
	components := diag.Must(Mul(x, x.Like(2)).Unpack())
	expect(t, components[0], 2, 4)
	expect(t, components[1], 6)
	if components[1].Device() != second || !slices.Equal(x.Shape(), tensor.Shape{-1}) || x.MemorySize() != 12 {
		t.Errorf("%v has %d bytes, and a component on %v", x, x.MemorySize(), components[1].Device())
	}
	loss := func(args ...*Tensor) ([]*Tensor, error) { return []*Tensor{Square(Mul(args[0], args[1]))}, nil }
	for _, component := range diag.Must(call(t, Gradient(loss, 0), x.Like(1), x)[0].AllSum().Unpack()) {
		expect(t, component, 2*(1+4+9))
	}
	refused(t, both.Pack(vector(second, 1), vector(first, 1)).Err(), "component 0 is not on member 0")
	refused(t, Reshape(x, x.Ints(2)).Err(), "Reshape")
	refused(t, AddV2(x, vector(first, 1)).Err(), "different devices")
}

func TestTraceRunsOnceForEachShape(t *testing.T) {
	d, traces := open(t, lathe.CPU()), 0
	offset := vector(d, 10)
	var leaked *Tensor
	f := Trace(unary(func(x *Tensor) *Tensor {
		traces, leaked = traces+1, x
		return AddV2(Div(x, x.Like(float64(Reshape(x, Shape(x)).Shape()[0]))), offset)
	}))
	expect(t, call(t, f, vector(d, 2, 4))[0], 11, 12)
	expect(t, call(t, f, vector(d, 6, 8))[0], 13, 14)
	expect(t, call(t, f, vector(d, 3))[0], 13)
	if traces != 2 {
		t.Errorf("the function ran %d times", traces)
	}
	refused(t, Neg(leaked).Err(), "after the traced function")
	_, err := Trace(func(args ...*Tensor) ([]*Tensor, error) { _, err := args[0].Value(); return nil, err })(offset)
	refused(t, err, "no value while")
	draw := Trace(unary(func(x *Tensor) *Tensor { return RandomUniform(x.Ints(4), tensor.Float32) }))
	if diag.Must(call(t, draw, offset)[0].Value()).Equal(diag.Must(call(t, draw, offset)[0].Value())) {
		t.Error("a random op gives the same numbers twice")
	}
}

// power multiplies by x, or by 2 while the product is below 1, until that reaches 10.
func power(args ...*Tensor) ([]*Tensor, error) {
	x := args[0]
	return While(func(y ...*Tensor) *Tensor { return Less(y[0], x.Like(10)) }, func(y ...*Tensor) ([]*Tensor, error) {
		double := unary(func(y *Tensor) *Tensor { return AddV2(y, y) })
		timesX := unary(func(y *Tensor) *Tensor { return Mul(y, x) })
		return Cond(Less(y[0], x.Like(1)), double, timesX, y...)
	}, x.Like(0.25))
}

func TestLoopsAndBranchesRunTraceAndDifferentiate(t *testing.T) {
	d := open(t, lathe.CPU())
	traced, first := Trace(power), Gradient(power)
	second := Gradient(first)
	for _, c := range []struct{ x, n float64 }{{2, 4}, {3, 3}, {11, 1}} {
		x := New(d, []float64{c.x})
		expect(t, call(t, power, x)[0], math.Pow(c.x, c.n))
		expect(t, call(t, traced, x)[0], math.Pow(c.x, c.n))
		expect(t, call(t, first, x)[0], c.n*math.Pow(c.x, c.n-1))
		expect(t, call(t, second, x)[0], c.n*(c.n-1)*math.Pow(c.x, c.n-2))
	}
}

func TestAGradientSeesTheRandomNumbersOfItsLoop(t *testing.T) {
	results := call(t, Gradient(func(args ...*Tensor) ([]*Tensor, error) {
		thrice := func(c ...*Tensor) *Tensor { return Less(c[1], c[1].Int(3)) }
		return While(thrice, func(c ...*Tensor) ([]*Tensor, error) {
			return []*Tensor{Mul(c[0], RandomUniform(Shape(c[0]), tensor.Float32)), AddV2(c[1], c[1].Int(1))}, nil
		}, args[0], args[0].Int(0))
	}), vector(open(t, lathe.CPU()), 1, 1))
	expect(t, results[0], dense.Numbers[float64](diag.Must(results[1].Value()))...)
}

func TestGradientsNest(t *testing.T) {
	d := open(t, lathe.CPU())
	// The inner function reads the outer one's argument, and must not be confused by it.
	outer := func(args ...*Tensor) ([]*Tensor, error) {
		x := args[0]
		inner, err := Gradient(unary(func(y *Tensor) *Tensor { return Mul(Mul(x, y), Mul(y, StopGradient(y))) }))(x)
		if err != nil {
			return nil, err
		}
		return inner[:1], nil
	}
	results := call(t, Gradient(outer), vector(d, 3))
	expect(t, results[1], 2*27)
	expect(t, results[0], 4*9)
	_, err := Gradient(unary(func(x *Tensor) *Tensor { return Igamma(x, x) }))(vector(d, 1))
	refused(t, err, "Igamma has no gradient")
	_, err = Gradient(unary(Neg))(vector(d, 1).Int(1))
	refused(t, err, "argument 0 is int32[]")
}

func TestCancelEndsAnEndlessLoop(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	d := diag.Must(Open(ctx, lathe.WithDevice(lathe.CPU()), lathe.WithThreads(1)))
	defer d.Close()
	if _, err := Trace(power)(New(d, []float64{1})); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

// A batch this large is summed a few images at a time.
func TestDevicesAgreeOnTheGradientOfFiltersOverALargeBatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(shape ...int) *tensor.Tensor { return passtest.Random(random, ir.Tensor(ir.F32, shape...), 0) }
	x, plain, depthwise := draw(6, 41, 40, 2), draw(2, 1, 2, 16), draw(1, 2, 2, 8)
	f := Gradient(func(args ...*Tensor) ([]*Tensor, error) {
		strides := []int{1, 2, 2, 1}
		convolved := Conv2D(args[0], args[1], strides, "SAME")
		return []*Tensor{Mul(convolved, DepthwiseConv2dNative(args[0], args[2], strides, "SAME"))}, nil
	}, 1, 2)
	on := func(d *Device) (gradients []*tensor.Tensor) {
		for _, gradient := range call(t, f, d.From(x), d.From(plain), d.From(depthwise))[:2] {
			gradients = append(gradients, diag.Must(gradient.Value()))
		}
		return gradients
	}
	passtest.Same(t, on(open(t, lathe.CPU())), on(open(t, lathe.Reference())))
}

// TensorFlow cannot give these values: its kernel repeats the result of the first image.
func TestFusedPadConv2DConvolvesEachImage(t *testing.T) {
	d := open(t, lathe.Reference())
	images, margins := New(d, []float32{1, 2, 30, 40}, 2, 1, 2, 1), New(d, []int32{0, 0, 0, 0, 1, 0, 0, 0}, 4, 2)
	attrs := Attrs{}.With("mode", "REFLECT").With("strides", []int{1, 1, 1, 1}).With("padding", "VALID")
	results := diag.Must(d.Execute("FusedPadConv2D", attrs, images, margins, New(d, []float32{1, 2}, 1, 2, 1, 1)))
	expect(t, results[0], 4, 5, 100, 110)
}
