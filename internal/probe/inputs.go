package probe

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// sizes says what to make of open dimensions: the first of a tensor, and the others.
type sizes struct{ first, others int }

// sizesToTry lists, for each of two rounds, the sizes to try until the model accepts one. Image networks
// need sides that they can halve several times, and some programs need all their sizes equal.
var sizesToTry = [2][]sizes{
	{{1, 8}, {3, 3}, {1, 32}, {1, 96}, {1, 224}},
	{{2, 12}, {2, 2}, {2, 64}, {2, 128}, {2, 256}},
}

// domain bounds the numbers that are drawn.
type domain struct {
	low, high float64 // Of floats.
	from, to  int     // Of integers, which are mostly indices, lengths or masks.
}

// domains go from the most telling to those that nearly every model accepts.
var domains = []domain{{-1, 1, 0, 7}, {0.1, 0.9, 0, 1}, {1.1, 2, 1, 1}, {0.1, 0.9, 0, 0}}

// Open reports whether a signature takes inputs of more than one shape.
func Open(s saved.Signature) bool {
	return slices.ContainsFunc(s.Func.Body().Args(), func(arg *ir.Value) bool { return !arg.Type().Static() })
}

// Invent calls a signature with inputs that it makes up, the same each time. Even and odd rounds give
// other sizes to open dimensions. It prefers inputs whose results are finite, and if the model rejects
// all that it tries it returns the first refusal.
func (m Model) Invent(ctx context.Context, s saved.Signature, round int) (call Call, err error) {
	defer diag.Catch(&err)
	choices := sizesToTry[round%2]
	if !Open(s) {
		choices = choices[:1]
	}
	var refusal error
	for _, size := range choices {
		for _, d := range domains {
			random, inputs := rand.New(rand.NewPCG(uint64(round), 0)), Tensors{}
			for i, arg := range s.Func.Body().Args() {
				inputs[s.Inputs[i]] = d.draw(random, size.fill(arg.Type()))
			}
			// A trial must not change the state that the chosen call starts from.
			trial := Model{diag.Must(m.Fork())}
			outputs, err := trial.Run(ctx, s.Key, inputs)
			trial.Close()
			if refusal = cmp.Or(refusal, err); err == nil && (call.Inputs == nil || finite(outputs)) {
				call = Call{s.Key, inputs, outputs}
			}
			if err == nil && finite(outputs) || ctx.Err() != nil {
				break
			}
		}
		if call.Inputs != nil {
			if m.Stateful() {
				call.Outputs, err = m.Run(ctx, s.Key, call.Inputs)
			}
			return call, err
		}
	}
	return call, refusal
}

func (s sizes) fill(t *ir.Type) *ir.Type {
	shape := slices.Clone(t.Shape())
	if !t.Ranked() {
		shape = ir.OpenShape(2)
	}
	for axis, size := range shape {
		if size < 0 && axis == 0 {
			shape[axis] = s.first
		} else if size < 0 {
			shape[axis] = s.others
		}
	}
	return t.WithShape(shape...)
}

var words = []string{"a", "the", "1", "2.5", "two words", ""}

func (d domain) draw(random *rand.Rand, t *ir.Type) *tensor.Tensor {
	diag.Require(t.DType() != 0, "lathe cannot make up an input of %s", t.Describe())
	switch {
	case t.Elem() == ir.String:
		picked := make([]string, t.Count())
		for i := range picked {
			picked[i] = words[random.IntN(len(words))]
		}
		return dense.Of(picked, t.Shape()...)
	case t.IsComplex():
		return diag.Must(tensor.FromBytes(t.DType(), d.draw(random, ir.Tensor(t.Real(), 2*t.Count())).Bytes(), t.Shape()...))
	case t.Quant() != nil:
		d.from, d.to = int(t.Quant().Min), int(t.Quant().Max)
	case t.Elem() == ir.U8 && d == domains[0]: // Pixels.
		d.to = 255
	case t.Elem() == ir.I1:
		d.to = min(d.to, 1)
	}
	values := make([]float64, t.Count())
	for i := range values {
		if values[i] = d.low + (d.high-d.low)*random.Float64(); !t.IsFloat() {
			values[i] = float64(d.from + random.IntN(d.to-d.from+1))
		}
	}
	return dense.FromNumbers(t.DType(), values, t.Shape()...)
}

// Nudged returns calls whose float32 inputs have each moved, up or down, by up to this share of their size.
// The opposite share moves each the other way.
func Nudged(calls []Call, share float32) []Call {
	nudged := slices.Clone(calls)
	for i, call := range calls {
		nudged[i].Inputs = Tensors{}
		for name, input := range call.Inputs {
			if input.DType() == tensor.Float32 {
				input = input.Clone()
				random, values := rand.New(rand.NewPCG(uint64(i), 1)), dense.Values[float32](input)
				for j := range values {
					values[j] *= 1 + share*(2*random.Float32()-1)
				}
			}
			nudged[i].Inputs[name] = input
		}
	}
	return nudged
}
