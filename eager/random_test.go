package eager_test

import (
	"testing"

	"github.com/tensorlathe/lathe"
	. "github.com/tensorlathe/lathe/eager"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

func TestATracedRandomOpDrawsOnEachCall(t *testing.T) {
	d := open(t, lathe.CPU())
	x, shape := vector(d, 1, 1, 1, 1), New(d, []int32{4}, 1)
	uniform := func(*Tensor) *Tensor { return RandomUniform(shape, tensor.Float32) }
	inner := Trace(unary(uniform))
	many := New(d, make([]float32, 64), 1, 64)
	for name, f := range map[string]func(x *Tensor) *Tensor{
		"alone":            uniform,
		"scaled":           func(x *Tensor) *Tensor { return Mul(x, Neg(RandomStandardNormal(shape, tensor.Float32))) },
		"seeded":           func(*Tensor) *Tensor { return RandomUniform(shape, tensor.Float32, Attr("seed", 3)) },
		"multinomial":      func(*Tensor) *Tensor { return Multinomial(many, many.Int(32)) },
		"in another trace": func(*Tensor) *Tensor { return call(t, inner, shape)[0] },
		"after another":    func(x *Tensor) *Tensor { call(t, Trace(unary(Neg)), shape); return uniform(x) },
		"in a gradient": func(x *Tensor) *Tensor {
			return call(t, Gradient(unary(func(y *Tensor) *Tensor { return Mul(y, uniform(y)) })), x)[0]
		},
	} {
		traced := Trace(unary(f))
		first, second := diag.Must(call(t, traced, x)[0].Value()), diag.Must(call(t, traced, x)[0].Value())
		if first.Equal(second) {
			t.Errorf("%s: two calls give %v", name, first)
		}
	}
}

func TestATracedLoopDrawsInEachIteration(t *testing.T) {
	d := open(t, lathe.CPU())
	shape := New(d, []int32{4}, 1)
	twice := func(carried ...*Tensor) *Tensor { return Less(carried[0], carried[0].Int(2)) }
	body := func(carried ...*Tensor) ([]*Tensor, error) {
		count, last := carried[0], carried[2]
		return []*Tensor{AddV2(count, count.Int(1)), last, RandomUniform(shape, tensor.Float32)}, nil
	}
	loop := Trace(func(args ...*Tensor) ([]*Tensor, error) {
		return While(twice, body, args[0].Int(0), args[0], args[0])
	})
	results := call(t, loop, vector(d, 0, 0, 0, 0))
	if diag.Must(results[1].Value()).Equal(diag.Must(results[2].Value())) {
		t.Errorf("two iterations give %v", results[1])
	}
}

func TestConcurrentRandomOpsStayOutOfATrace(t *testing.T) {
	d := open(t, lathe.CPU())
	shape := New(d, []int32{4}, 1)
	before := RandomUniform(shape, tensor.Float32)
	traced := Trace(unary(func(x *Tensor) *Tensor {
		drawn := make(chan *Tensor)
		go func() { drawn <- RandomUniform(shape, tensor.Float32) }()
		if _, err := (<-drawn).Value(); err != nil {
			t.Errorf("another goroutine's op did not run at once: %v", err)
		}
		return AddV2(x, before)
	}))
	got := diag.Must(call(t, traced, vector(d, 0, 0, 0, 0))[0].Value())
	if !got.Equal(diag.Must(before.Value())) {
		t.Errorf("numbers that were drawn before the trace changed from %v to %v", before, got)
	}
	if _, err := RandomUniform(shape, tensor.Float32).Value(); err != nil {
		t.Errorf("an op after the trace did not run at once: %v", err)
	}
}

func TestATraceDoesNotFreezeAVariable(t *testing.T) {
	d := open(t, lathe.CPU())
	float := Attr("dtype", tensor.Float32)
	variable := diag.Must(d.Execute("VarHandleOp", float.With("shape", tensor.Shape{1})))[0]
	diag.Must(d.Execute("AssignVariableOp", float, variable, vector(d, 1)))
	read := Trace(func(...*Tensor) ([]*Tensor, error) { return d.Execute("ReadVariableOp", float, variable) })
	_, err := read(vector(d, 0))
	refused(t, err, "only as an argument")
}
