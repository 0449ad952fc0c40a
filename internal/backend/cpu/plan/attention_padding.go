package plan

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// In a padded function a softmax masks its maximum, its exponentials and its weights. One mask on the scores does
// the same, and lets the step skip the blocks of keys that are padding.

// leastPaddedKeys is the capacity from which whole blocks waste less than storing the scores does.
const leastPaddedKeys = 256

// keyGuard is a mask that was taken out of a nest, and the scores' stride along it.
type keyGuard struct {
	mask   *Buffer
	stride int
}

// unguard takes the mask of padding out of a nest of the softmax, if it has one.
func (c *softmaxChain) unguard(n *Nest) {
	guarded, fill := &n.Store.Value, 0.0
	if n.Term != nil {
		guarded, fill = &n.Term, math.Inf(-1)
	}
	operand, ok := n.maskOfSelect(*guarded, c.isMask)
	if !ok || (*guarded).Args[2].Kind != Literal || numberOf((*guarded).Args[2]) != fill {
		return
	}
	mask := n.Operands[operand]
	loop, ok := loopAlong(mask, n.Dims, 1, mask.Buffer.Count)
	if !ok {
		return
	}
	*guarded = (*guarded).Args[1]
	n.rebuild(n.load)
	scores := n.Store.View
	if n.Term != nil && len(n.Operands) > 0 {
		scores = n.Operands[0]
	}
	c.guards = append(c.guards, keyGuard{mask: mask.Buffer, stride: scores.Strides[loop]})
}

// guardScores puts back what unguard took out. It reports false if that was not the keys' padding.
func (s *attentionSpace) guardScores() bool {
	if len(s.guards) == 0 {
		return true
	}
	mask := s.guards[0].mask
	alongKeys := keyGuard{mask: mask, stride: s.scores.Store.Strides[s.key]}
	if !slices.Equal(s.guards, []keyGuard{alongKeys, alongKeys, alongKeys}) || s.dims[s.key] != mask.Count {
		return false
	}
	first, each := View{Buffer: mask, Strides: zeros(len(s.dims))}, View{Buffer: mask, Strides: zeros(len(s.dims))}
	each.Strides[s.key] = 1
	hidden := literal(tensor.Float32, math.Inf(-1))
	s.scores.Store.Value = apply(stablehlo.Select, s.scores.load(each), s.scores.Store.Value, hidden)
	hasKeys := s.output.load(first) // A sum over no keys is zero.
	s.output.Store.Value = withReduced(s.output.Store.Value,
		apply(stablehlo.Select, hasKeys, &Expr{Kind: Reduced, Type: tensor.Float32}, literal(tensor.Float32, 0)))
	return true
}

// footprint is what an attention reads and writes, as the nest that it stands for would.
type footprint struct {
	dims    []int // The heads, the queries, the keys, the rest, and last the blocks of keys.
	written View
	reads   []View
	// masked are read only where mask holds.
	masked []View
	mask   *View
}

func (t *tiler) footprint() *footprint {
	loops := slices.Concat(t.heads, []int{t.query, t.key})
	for d := range t.dims {
		if !slices.Contains(loops, d) {
			loops = append(loops, d)
		}
	}
	over := func(v View) View { return v.withStrides(v.stridesOf(loops), zeros(1)) }
	f := &footprint{dims: append(t.sizesOf(loops), t.step.Runs().Count()), written: over(t.outside[0])}
	for _, v := range t.outside[1:] {
		isScored := v.equal(t.keys) || slices.ContainsFunc(t.scores.Operands, v.equal)
		switch {
		case len(t.guards) > 0 && v.Buffer == t.guards[0].mask && v.Strides[t.key] == 1:
			f.mask = new(over(v))
			f.reads = append(f.reads, over(v))
		case len(t.guards) > 0 && isScored && !t.isReadBeyondScores(v):
			f.masked = append(f.masked, over(v))
		default:
			f.reads = append(f.reads, over(v))
		}
	}
	if peaks := t.step.Peaks; peaks.Buffer != nil {
		outer := len(t.heads) + 1
		perRow, perBlock := peaks.Strides[:outer], peaks.Strides[outer:]
		f.reads = append(f.reads, peaks.withStrides(perRow, zeros(len(loops)-outer), perBlock))
	}
	return f
}

func (t *tiler) isReadBeyondScores(v View) bool {
	return v.equal(t.values) || slices.ContainsFunc(slices.Concat(t.weights.Operands, t.output.Operands), v.equal)
}

func (a *demandAnalysis) addAttention(step *Attention) {
	f := step.footprint
	loops := a.trace(step, f.dims, f.written)
	for _, view := range f.reads {
		a.read(loops, view, nil)
	}
	for _, view := range f.masked {
		a.read(loops, view, a.maskBounds(*f.mask))
	}
}
