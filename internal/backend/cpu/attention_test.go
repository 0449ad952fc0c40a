package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// attentionCase has its tensors laid out as [batch, length, heads, depth].
type attentionCase struct {
	batch, keyHeads, group, queries, keys, depth, width int
	// mask changes the scores, and weigh makes the weights from the exponentials and their sums.
	mask  func(scores *ir.Value) *ir.Value
	weigh func(exps, sums *ir.Value) *ir.Value
	// spoil may change the keys and the values.
	spoil func([]float32)
}

// attend has positive values, so that no result is small by cancellation.
func (g *graph) attend(c attentionCase) *ir.Value {
	heads := c.keyHeads * c.group
	shared := func(depth int, offset float32) *ir.Value {
		contents := g.random(tensor.Float32, c.batch, c.keys, c.keyHeads, depth)
		for i := range contents.Len() {
			dense.Values[float32](contents)[i] += offset
		}
		if c.spoil != nil {
			c.spoil(dense.Values[float32](contents))
		}
		repeated := g.BroadcastInDim(g.feed(contents), []int{c.batch, c.keys, c.keyHeads, c.group, depth}, 0, 1, 2, 4)
		return g.Reshape(repeated, c.batch, c.keys, heads, depth)
	}
	queries, keys, values := g.input(c.batch, c.queries, heads, c.depth), shared(c.depth, 0), shared(c.width, 3)
	scores := g.DotGeneral(queries, keys, stablehlo.Dot{
		LhsBatching: []int{0, 2}, RhsBatching: []int{0, 2}, LhsContracting: []int{3}, RhsContracting: []int{3},
	})
	scores = g.Mul(scores, g.Like(scores, 0.25))
	if c.mask != nil {
		scores = c.mask(scores)
	}
	overKeys := func(combine *ir.Def, x *ir.Value) *ir.Value {
		return g.BroadcastInDim(g.Reduce(combine, x, 3), x.Shape(), 0, 1, 2)
	}
	exps := g.Exp(g.Sub(scores, overKeys(stablehlo.Max, scores)))
	weigh := c.weigh
	if weigh == nil {
		weigh = g.Div
	}
	mixed := g.DotGeneral(weigh(exps, overKeys(stablehlo.Add, exps)), values, stablehlo.Dot{
		LhsBatching: []int{0, 1}, RhsBatching: []int{0, 2}, LhsContracting: []int{3}, RhsContracting: []int{1},
	})
	return g.Transpose(mixed, 0, 2, 1, 3)
}

// visible returns an input that is true where a rule lets a query see a key, broadcast to the scores.
func (g *graph) visible(scores *ir.Value, sees func(query, key int) bool) *ir.Value {
	queries, keys := scores.Dim(2), scores.Dim(3)
	mask := make([]bool, queries*keys)
	for i := range mask {
		mask[i] = sees(i/keys, i%keys)
	}
	return g.BroadcastInDim(g.feed(dense.Of(mask, queries, keys)), scores.Shape(), 2, 3)
}

func (g *graph) randomMask(c attentionCase) func(*ir.Value) *ir.Value {
	live, off := g.IntN(c.keys+1), pick(g, -1e4, -1e9, -math.MaxFloat32, math.Inf(-1))
	sees := pick(g,
		func(query, key int) bool { return key <= query+live },
		func(query, key int) bool { return key >= live && key < live+query }, // The first query sees nothing.
		func(_, key int) bool { return key < live },
	)
	selected := func(scores *ir.Value) *ir.Value {
		return g.Select(g.visible(scores, sees), scores, g.Like(scores, off))
	}
	added := func(scores *ir.Value) *ir.Value {
		return g.Add(scores, g.Select(g.visible(scores, sees), g.Like(scores, 0), g.Like(scores, off)))
	}
	byKey := func(scores *ir.Value) *ir.Value {
		bias := make([]float32, c.batch*c.keys)
		for i := range bias {
			if !sees(1, i%c.keys+i/c.keys) {
				bias[i] = float32(off)
			}
		}
		return g.Add(scores, g.BroadcastInDim(g.feed(dense.Of(bias, c.batch, c.keys)), scores.Shape(), 0, 3))
	}
	byHead := func(scores *ir.Value) *ir.Value { return g.Add(scores, g.weights(scores.Shape()[1:]...)) }
	return pick(g, nil, selected, added, byKey, byHead)
}

func hasAttention(steps []string) bool {
	return slices.ContainsFunc(steps, func(step string) bool { return strings.HasPrefix(step, "attention") })
}

func TestAttention(t *testing.T) {
	seeds := uint64(70)
	if testing.Short() {
		seeds = 12
	}
	for seed := range seeds {
		g := newGraph(seed)
		c := attentionCase{
			batch: pick(g, 1, 1, 2), keyHeads: pick(g, 1, 2), group: pick(g, 1, 1, 3),
			queries: pick(g, 1, 3, 13, 64, 70), keys: pick(g, 9, 32, 64, 128, 129, 200),
			depth: pick(g, 2, 8, 20), width: pick(g, 1, 16, 19),
		}
		if seed%20 == 0 {
			c.batch, c.queries = 1, 260
		}
		c.mask = g.randomMask(c)
		masked := func(exps, sums *ir.Value) *ir.Value {
			kept := g.visible(exps, func(query, key int) bool { return (query+key)%5 > 0 })
			return g.Mul(g.Div(exps, sums), g.Convert(kept, ir.F32))
		}
		c.weigh = pick(g, nil, nil, masked)
		g.check(t, 2e-5, g.attend(c))
		if work := c.queries * c.keys * (c.depth + c.width); work >= 4096 && !hasAttention(g.steps(t)) {
			t.Errorf("seed %d, %+v, runs as %q", seed, c, g.steps(t))
		}
	}
}

func TestAttentionOnOutliers(t *testing.T) {
	for _, outlier := range []float32{float32(math.NaN()), float32(math.Inf(1)), 1 << 12} {
		for _, queries := range []int{2, 40} {
			g := newGraph(1)
			c := attentionCase{batch: 1, keyHeads: 2, group: 1, queries: queries, keys: 300, depth: 8, width: 8}
			c.spoil = func(values []float32) { values[200*2*8] = outlier } // In one head, and a late block.
			g.check(t, 2e-5, g.attend(c))
		}
	}
}

func TestAttentionReadsNoBlockThatIsMasked(t *testing.T) {
	const live = 100
	for _, queries := range []int{1, 40} {
		g := newGraph(1)
		c := attentionCase{batch: 1, keyHeads: 2, group: 3, queries: queries, keys: 512, depth: 16, width: 16}
		c.mask = func(scores *ir.Value) *ir.Value {
			seen := g.visible(scores, func(_, key int) bool { return key < live })
			return g.Select(seen, scores, g.Like(scores, -1e9))
		}
		c.spoil = func(values []float32) { values[len(values)-1] = float32(math.NaN()) }
		g.returns(g.attend(c))
		for _, device := range devices {
			outputs := g.outputs()
			err := g.compile(t, device).Run(t.Context(), g.inputs, outputs)
			if err != nil || !(slices.Min(dense.Values[float32](outputs[0])) >= 1) {
				t.Errorf("%s gives %v and %v", device.name, outputs[0], err)
			}
		}
	}
}

func TestAttentionStopsAtTheLastKeyThatIsShown(t *testing.T) {
	const keys = 96
	for _, queries := range []int{9, 65, 96} {
		for _, live := range []int{0, 1, 16, 17, 80, keys} {
			build := func(spoil func([]float32)) (*graph, *ir.Value) {
				g := newGraph(1)
				c := attentionCase{batch: 2, keyHeads: 2, group: 1, queries: queries, keys: keys, depth: 16, width: 19, spoil: spoil}
				c.mask = func(scores *ir.Value) *ir.Value {
					shown := dense.Map(dense.Iota(2*keys), func(i int) bool { return i%keys < live-i/keys*9 && i != 3 })
					seen := g.BroadcastInDim(g.feed(dense.Of(shown, 2, keys)), scores.Shape(), 0, 3)
					return g.Select(seen, scores, g.Like(scores, -1e9))
				}
				return g, g.attend(c)
			}
			g, result := build(nil)
			g.check(t, 2e-5, result)
			g, result = build(func(values []float32) { values[(keys-1)*len(values)/(2*keys)] = float32(math.NaN()) })
			g.returns(result)
			readsLast := slices.ContainsFunc(g.resultOn(t, devices[0]), math.IsNaN)
			if want := live == 0 || live == keys; readsLast != want {
				t.Errorf("%d queries on %d keys: the last key is read: %v", queries, live, readsLast)
			}
		}
	}
}

func TestAttentionsMemoryIsLinear(t *testing.T) {
	const length = 4096
	g := newGraph(1)
	c := attentionCase{batch: 1, keyHeads: 2, group: 1, queries: length, keys: length, depth: 8, width: 8}
	g.returns(g.attend(c))
	if bytes := g.compile(t, devices[0]).(backend.Sized).TemporaryBytes(); bytes > length*length/8 {
		t.Errorf("a call needs %d bytes", bytes)
	}
}

func TestAttentionOnPadding(t *testing.T) {
	if testing.Short() {
		t.Skip("it adds no kernel to those of TestAttention")
	}
	const capacity = 272
	for name, build := range map[string]func(g *dynamic) *ir.Value{
		"plain":  func(g *dynamic) *ir.Value { return g.attention(g.in(batch, length, 8), false) },
		"causal": func(g *dynamic) *ir.Value { return g.attention(g.in(batch, length, 8), true) },
		"fixed queries": func(g *dynamic) *ir.Value {
			keys := g.dense(g.in(batch, length, 8), 8, 8)
			scores := g.Op(tf.BatchMatMulV2, g.in(batch, 20, 8), keys, ir.Attrs{"adj_y": true})
			return g.Op(tf.BatchMatMulV2, g.Op(tf.Softmax, scores), keys)
		},
	} {
		source := newDynamicProgram(func(g *dynamic) passtest.Values { return passtest.Values{build(g)} })
		random := rand.New(rand.NewPCG(5, 6))
		spoiled := source.random(random, batchCapacity, capacity)
		for i, input := range spoiled {
			spoiled[i] = garbage(ir.TypeOf(input))
		}
		for _, device := range devices[:2] {
			program, profile := source.padTo(t, device.Device, capacity), &backend.Profile{}
			for i, n := range []int{capacity, 0, 1, 63, 64, 65, 150} {
				_, _, _ = program.run(t.Context(), spoiled)
				inputs := source.random(random, 1+i%3, n)
				want, refusal := source.exactly(t, inputs)
				got, ok, err := program.run(backend.WithProfile(t.Context(), profile), inputs)
				if ok && refusal == nil && diag.Must(true, err) {
					checkResults(t, got, want, name+" on "+device.name, 1+i%3, n)
				}
			}
			steps := dense.Map(profile.Steps(), func(s backend.StepProfile) string { return s.What })
			if !hasAttention(steps) {
				t.Errorf("%s runs as %q", name, steps)
			}
		}
	}
}
