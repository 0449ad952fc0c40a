package compare

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// sizes describes what to make of dynamic dimensions: the first of a tensor, and the others.
type sizes struct{ first, others int }

// sizesToTry lists, for each of two rounds, the sizes to try until the model accepts one. Image networks
// need sides that they can halve several times, some programs need all their sizes equal, and a recording
// must be longer than a frame.
var sizesToTry = [2][]sizes{
	{{1, 8}, {3, 3}, {1, 32}, {1, 96}, {1, 224}, {1, 1024}, {1024, 1}, {1, 16000}, {16000, 1}},
	{{2, 12}, {2, 2}, {2, 64}, {2, 128}, {2, 256}, {2, 2048}, {2048, 2}, {2, 32000}, {32000, 2}},
}

// ranksToTry is for inputs of unknown rank.
var ranksToTry = []int{2, 1, 4, 3, 0, 5}

// maxInvented bounds the elements of an input with dynamic dimensions, once smaller ones have been tried.
const maxInvented = 1 << 20

// loopPatience is how long loops may run on inputs that are made up.
var loopPatience = 2 * time.Second

// domain bounds the numbers that are drawn.
type domain struct {
	low, high float64 // Of floats.
	from, to  int     // Of integers, which are mostly indices, lengths or masks.
}

// domains go from the most telling to those that nearly every model accepts, and end with pixels.
var domains = []domain{{-1, 1, 0, 7}, {0.1, 0.9, 0, 1}, {1.1, 2, 1, 1}, {0.1, 0.9, 0, 0}, {0, 255, 0, 100}}

// IsDynamic reports whether a signature takes inputs of more than one shape.
func IsDynamic(s saved.Signature) bool {
	return slices.ContainsFunc(s.Func.Body().Args(), func(arg *ir.Value) bool { return !arg.Type().Static() })
}

// Invent calls a signature with inputs that it makes up, the same each time. Even and odd rounds give other
// sizes to dynamic dimensions. It looks for the inputs whose results give the most evidence, and if the
// model rejects all that it tries it returns the first refusal.
func (m Model) Invent(ctx context.Context, s saved.Signature, round int) (call Call, err error) {
	defer diag.Catch(&err)
	search := search{model: m, signature: s, round: round}
	for types := range candidateTypes(s, round) {
		search.tryDomains(ctx, types)
		if search.settled() || ctx.Err() != nil {
			break
		}
	}
	switch {
	case search.best.Inputs == nil:
		return Call{}, cmp.Or(ctx.Err(), search.refusal)
	case m.Stateful():
		return m.Record(ctx, s.Key, search.best.Inputs)
	}
	return search.best, nil
}

// candidateTypes yields static types for a signature's inputs, the smallest first.
func candidateTypes(s saved.Signature, round int) iter.Seq[[]*ir.Type] {
	return func(yield func([]*ir.Type) bool) {
		stated := ir.Types(s.Func.Body().Args())
		var tried [][]*ir.Type
		for size, width := range sizesAndWidths(s, round) {
			for _, rank := range ranksToTry {
				types := dense.Map(stated, func(t *ir.Type) *ir.Type { return size.fill(t, rank, width) })
				isNew := !slices.ContainsFunc(tried, func(other []*ir.Type) bool { return slices.Equal(other, types) })
				isHuge := slices.ContainsFunc(types, func(t *ir.Type) bool {
					return !slices.Contains(stated, t) && limit.Bytes(t) > 4*maxInvented
				})
				if !isNew || isHuge && len(tried) > 0 {
					continue
				}
				if tried = append(tried, types); !yield(types) {
					return
				}
			}
		}
	}
}

// search keeps the best of the calls that were tried.
type search struct {
	model     Model
	signature saved.Signature
	round     int

	best           Call
	total, weakest Evidence // Over the best call's outputs.
	refusal        error
	endless        int // How many calls were given up.
}

// settled reports whether other sizes are not worth trying.
func (s *search) settled() bool {
	return s.best.Inputs != nil && s.weakest > NoEvidence || s.endless >= len(domains)
}

func (s *search) tryDomains(ctx context.Context, types []*ir.Type) {
	for _, d := range domains {
		random, inputs := rand.New(rand.NewPCG(uint64(s.round), 0)), Tensors{}
		for i, typ := range types {
			inputs[s.signature.Inputs[i]] = d.draw(random, typ)
		}
		if s.try(ctx, inputs); s.weakest == FullEvidence || ctx.Err() != nil {
			return
		}
	}
}

func (s *search) try(ctx context.Context, inputs Tensors) {
	// A trial must not change the state that the chosen call starts from.
	trial := Model{diag.Must(s.model.Fork())}
	defer trial.Close()
	call, err := trial.Record(limit.WithPatience(ctx, loopPatience), s.signature.Key, inputs)
	if err != nil {
		if s.refusal = cmp.Or(s.refusal, err); errors.Is(err, limit.ErrEndless) {
			s.endless++
		}
		return
	}
	total, weakest := NoEvidence, FullEvidence
	for i, name := range s.signature.Outputs {
		evidence := EvidenceOf(call.Outputs[name], s.signature.Func.Body().Returned()[i].Type())
		total, weakest = total+evidence, min(weakest, evidence)
	}
	if s.best.Inputs == nil || total > s.total {
		s.best, s.total, s.weakest = call, total, weakest
	}
}

func (s sizes) fill(t *ir.Type, unknownRank, width int) *ir.Type {
	shape := slices.Clone(t.Shape())
	if !t.Ranked() {
		shape = ir.DynamicShape(unknownRank)
	}
	for axis, size := range shape {
		if size < 0 && axis == len(shape)-1 && width > 0 {
			shape[axis] = width
		} else if size < 0 && axis == 0 {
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
		return diag.Must(tensor.FromBytes(t.DType(), d.draw(random, ir.Tensor(t.Real(), 2*t.Count())).Bytes(),
			t.Shape()...))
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
