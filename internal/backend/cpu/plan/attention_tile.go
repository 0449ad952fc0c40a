package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// A tile's scores should fit the first-level cache.
const (
	mostQueries = 64
	mostKeys    = 128
	// maskedKeys is smaller, since only whole blocks are skipped.
	maskedKeys = 64
	// fewQueries is the most for which lanes hold keys. With more they hold queries, and the keys need no transposing.
	fewQueries = 8
	// manyQueries is the fewest for which a copy of each head's keys and values into one run pays.
	manyQueries = 256
	maxNext     = 1 << 24
)

// tiler makes the step for an attention.
type tiler struct {
	*attentionSpace
	target Target
	// before holds the nests that must run ahead of the step, and prepared what all such have made so far.
	before   []Step
	prepared map[string]View

	step     *Attention
	heads    []int // Loops.
	query    int   // The loop that is cut into blocks.
	rows     []int // That loop, and any others of queries that a tile takes whole.
	keyLanes bool
	outside  []View // By window.
}

func (t *tiler) build() *Attention {
	t.step = &Attention{located: t.output.located, Flops: 2 * t.count(t.axes) * (t.count(t.depth) + t.count(t.width))}
	for _, n := range t.nests() {
		t.step.loc = t.step.loc.With(n.loc)
	}
	t.chooseLoops()
	mask := t.mask()
	t.cutBlocks(mask != nil)
	// Short sequences are mostly padded to one length, with a mask that is the same for all queries.
	isKeyMask := mask != nil && !t.keyLanes && t.factor == nil && !t.varies(mask, t.query)
	t.step.Trims = isKeyMask && t.step.Keys.Count() == 1 && t.dims[t.key]%Granule == 0 && t.dims[t.key] > Granule
	if mask != nil && t.step.Runs().Count() > 1 {
		t.findPeaks(mask)
	}
	t.layOutOperands()
	t.outside = []View{t.output.Store.View}
	for _, queries := range t.step.Queries.sizes() {
		t.step.Tiles = append(t.step.Tiles, t.tile(queries))
	}
	for _, v := range t.outside {
		t.step.Windows = append(t.step.Windows, v.withStrides(v.stridesOf(t.heads, []int{t.query, t.key})))
	}
	t.step.footprint = t.footprint()
	return t.step
}

func (t *tiler) chooseLoops() {
	loops := t.queryLoops()
	if len(loops) == 0 {
		loops = []int{t.addLoop()}
	}
	t.query, t.rows = loops[0], loops[:1]
	t.keyLanes = t.dims[t.query] <= fewQueries
	for t.keyLanes && len(t.rows) < len(loops) && t.count(loops[:len(t.rows)+1]) <= 2*fewQueries {
		t.rows = loops[:len(t.rows)+1]
	}
	inTile := func(d int) bool { return d == t.key || slices.Contains(t.rows, d) }
	t.heads = slices.DeleteFunc(slices.Clone(t.axes), inTile)
	t.step.Heads = t.sizesOf(t.heads)
}

// addLoop returns a new loop of one iteration.
func (t *tiler) addLoop() int {
	t.dims = append(t.dims, 1)
	extended := func(strides []int) []int { return append(slices.Clip(strides), 0) }
	for _, n := range t.nests() {
		n.restride(t.dims, 0, extended)
	}
	for _, v := range []*View{&t.queries, &t.keys, &t.values} {
		v.Strides = extended(v.Strides)
	}
	return len(t.dims) - 1
}

func (t *tiler) cutBlocks(masked bool) {
	const granule = 16
	evenly := func(total, most int) Blocks {
		size := dense.CeilDiv(total, dense.CeilDiv(total, most))
		return Blocks{Total: total, Size: min(total, dense.CeilDiv(size, granule)*granule)}
	}
	t.step.Queries, t.step.Keys = evenly(t.dims[t.query], mostQueries), evenly(t.dims[t.key], mostKeys)
	if masked && t.dims[t.key] > mostKeys {
		t.step.Keys = evenly(t.dims[t.key], maskedKeys)
	}
}

// mask returns the part of a score that does not depend on the product, or nil if it has none to skip keys by.
func (t *tiler) mask() *Expr {
	mask := offsetOf(t.scores.Store.Value)
	if mask == nil || t.sharpness != nil && numberOf(t.sharpness) < 1e-3 {
		return nil
	}
	variesByRow := slices.ContainsFunc(t.rows[1:], func(d int) bool { return t.varies(mask, d) })
	if variesByRow || !t.varies(mask, t.key) {
		return nil
	}
	return mask
}

func (t *tiler) varies(e *Expr, loop int) bool {
	return slices.ContainsFunc(Order(e), func(e *Expr) bool {
		return e.Kind == Load && t.scores.Operands[e.Operand].Strides[loop] != 0
	})
}

func hasReduced(e *Expr) bool {
	return slices.ContainsFunc(Order(e), func(e *Expr) bool { return e.Kind == Reduced })
}

// offsetOf returns what an expression adds to its reduction or puts in its place. nil stands for zero.
func offsetOf(e *Expr) *Expr {
	if !hasReduced(e) {
		return e
	}
	if e.Kind != Apply || e.Type != tensor.Float32 {
		return nil
	}
	last := len(e.Args) - 1
	switch {
	case e.Op == stablehlo.Add, e.Op == stablehlo.Max:
	case e.Op == stablehlo.Sub && !hasReduced(e.Args[last]):
	case (e.Op == stablehlo.Mul || e.Op == stablehlo.Div) && isPositive(e.Args[last]):
	case e.Op == stablehlo.Select && !hasReduced(e.Args[0]):
	default:
		return nil
	}
	return e.withArgs(func(arg *Expr) *Expr {
		if offset := offsetOf(arg); offset != nil {
			return offset
		}
		return literal(tensor.Float32, 0)
	})
}

// findPeaks reduces a mask over each run of keys.
func (t *tiler) findPeaks(mask *Expr) {
	loops := slices.DeleteFunc(append(slices.Clone(t.heads), t.query), func(d int) bool { return !t.varies(mask, d) })
	blocks := t.step.Runs()
	peaks := temporary(tensor.Float32, append(t.sizesOf(loops), blocks.Count()))
	var nests []*Nest
	for shape, size := range blocks.sizes() {
		first, count := blocks.ofShape(shape)
		dims := append(t.sizesOf(loops), count, size)
		n := &Nest{located: t.scores.located, Dims: dims, Outer: len(dims) - 1, Combine: stablehlo.Max}
		n.Term = substituting(func(e *Expr) *Expr {
			v := t.scores.Operands[e.Operand]
			perKey := v.Strides[t.key]
			v.Offset += first * blocks.Size * perKey
			return n.load(v.withStrides(v.stridesOf(loops), []int{blocks.Size * perKey, perKey}))
		}).of(mask)
		to := peaks.along(len(loops), first, count, 1)
		n.Store = Store{View: to.withStrides(to.Strides, zeros(1)), Value: &Expr{Kind: Reduced, Type: tensor.Float32}}
		nests = append(nests, n)
	}
	found := t.prepare(peaks.View, nests...)
	all := t.spread(found, append(loops, t.key))
	t.step.Peaks = all.withStrides(all.stridesOf(t.heads, []int{t.query, t.key}))
}

// prepare has some nests fill a view ahead of the step, unless the same have done so for an earlier layer.
func (t *tiler) prepare(result View, nests ...*Nest) View {
	key := ""
	for _, n := range nests {
		key += n.Form()
		for _, v := range n.Operands {
			key += fmt.Sprintf("%p+%d ", v.Buffer, v.Offset)
		}
	}
	if earlier, ok := t.prepared[key]; ok {
		return earlier
	}
	for _, n := range nests {
		n.simplify(n.Store.View)
		t.before = append(t.before, n)
	}
	t.prepared[key] = result
	return result
}

// spread returns a view, which has strides for some loops, over all the loops.
func (t *tiler) spread(v View, loops []int) View {
	strides := zeros(len(t.dims))
	for i, loop := range loops {
		strides[loop] = v.Strides[i]
	}
	return v.withStrides(strides)
}

// copied returns a copy of a view in which the loops that it moves along lie in an order.
func (t *tiler) copied(v View, order ...[]int) View {
	loops := slices.DeleteFunc(slices.Concat(order...), func(d int) bool { return v.Strides[d] == 0 })
	to := temporary(v.Buffer.Type, t.sizesOf(loops))
	n := &Nest{located: t.scores.located, Dims: to.shape, Outer: len(loops)}
	n.Store = Store{View: to.View, Value: n.load(v.withStrides(v.stridesOf(loops)))}
	return t.spread(t.prepare(to.View, n), loops)
}

// layOutOperands copies those that tiles would read badly, and many times.
func (t *tiler) layOutOperands() {
	if t.keyLanes {
		return
	}
	if t.count(t.queryLoops()) >= manyQueries {
		if t.keys.Strides[t.key] > t.count(t.depth) {
			t.keys = t.copied(t.keys, t.heads, []int{t.key}, t.depth)
		}
		if t.values.Strides[t.key] > t.count(t.width) {
			t.values = t.copied(t.values, t.heads, []int{t.key}, t.width)
		}
	}
	t.transposeMasks(t.scores, t.scores.Store.Value)
	t.transposeMasks(t.weights, t.factor)
}

// transposeMasks puts side by side the queries of what an expression loads.
func (t *tiler) transposeMasks(n *Nest, expr *Expr) {
	for _, e := range Order(expr) {
		if e.Kind != Load {
			continue
		}
		if v := n.Operands[e.Operand]; v.Strides[t.query] > 1 {
			n.Operands[e.Operand] = t.copied(v, t.heads, []int{t.key, t.query})
		}
	}
}

// tileBuilder writes the nests for a block of queries.
type tileBuilder struct {
	*tiler
	sizes []int // Of the loops within the tile.
	steps []Step

	// What the tile keeps. shift is what the scores of the block at hand are measured from.
	ownQueries, block, shift, lastShift, decay, total, mixed View
}

func (t *tiler) tile(queries int) Tile {
	b := &tileBuilder{tiler: t, sizes: slices.Clone(t.dims)}
	for _, d := range t.heads {
		b.sizes[d] = 1
	}
	b.sizes[t.query], b.sizes[t.key] = queries, t.step.Keys.Size
	b.block, b.mixed = b.local([]int{t.key}), b.local(t.width)
	b.shift, b.lastShift, b.decay, b.total = b.local(nil), b.local(nil), b.local(nil), b.local(nil)

	tile := Tile{Start: b.plan(b.start), Finish: b.plan(b.finish)}
	for _, keys := range t.step.Keys.sizes() {
		b.sizes[t.key] = keys
		tile.Keys = append(tile.Keys, b.plan(b.attend))
	}
	if t.step.Trims {
		b.varyKeys(tile.Keys[0])
	}
	tile.place()
	return tile
}

// varyKeys marks the loop over keys in each nest that uses the scores.
func (b *tileBuilder) varyKeys(p *Plan) {
	for _, step := range p.Steps {
		n := step.(*Nest)
		for _, v := range n.Views() {
			if loop := slices.Index(v.Strides, b.block.Strides[b.key]); v.Buffer == b.block.Buffer && loop >= 0 {
				n.Variable = []int{loop}
			}
		}
	}
}

func (b *tileBuilder) plan(write func()) *Plan {
	b.steps = nil
	write()
	return &Plan{Steps: arrange(b.steps)}
}

// local returns a new array over the rows and some other loops. Its lines start on whole vectors.
func (b *tileBuilder) local(others []int) View {
	loops := slices.Concat(others, b.rows)
	if b.keyLanes {
		loops = slices.Concat(b.rows, others)
	}
	shape := dense.Pick(b.sizes, loops)
	if last, lanes := len(shape)-1, max(b.target.Lanes, 1); len(others) > 0 {
		shape[last] = dense.CeilDiv(shape[last], lanes) * lanes
	}
	return b.spread(temporary(tensor.Float32, shape).View, loops)
}

// window returns the tile's part of a view from outside.
func (b *tileBuilder) window(v View) View {
	place := slices.IndexFunc(b.outside, v.equal)
	if place < 0 {
		place, b.outside = len(b.outside), append(b.outside, v)
	}
	part := View{Strides: v.Strides}
	_, last := part.Extent(b.sizes)
	part.Buffer = &Buffer{Storage: Input, Place: place, Type: v.Buffer.Type, Count: last + 1}
	// With few queries the time goes into reading keys and values, in runs too short for the processor to follow.
	next := b.step.Keys.Size * v.Strides[b.key]
	if b.keyLanes && b.isOnline() && next < maxNext && (v.equal(b.keys) || v.equal(b.values)) {
		part.Buffer.Next = next
	}
	return part
}

// loader loads a view of the space in a nest.
type loader func(View) *Expr

// emit adds a nest that stores a value for each index of the loops along which the destination moves. If inner
// is not empty, it first combines a term over those loops.
func (b *tileBuilder) emit(to View, inner []int, combine *ir.Def, exprs func(load loader) (term, value *Expr)) {
	outer := slices.DeleteFunc(dense.Iota(len(b.sizes)), func(d int) bool { return to.Strides[d] == 0 })
	loops := slices.Concat(outer, inner)
	n := &Nest{located: b.step.located, Dims: dense.Pick(b.sizes, loops), Outer: len(outer), Combine: combine}
	n.Term, n.Store.Value = exprs(func(v View) *Expr { return n.load(v.withStrides(v.stridesOf(loops))) })
	n.Store.View = to.withStrides(to.stridesOf(loops))
	n.simplify(n.Store.View)
	b.steps = append(b.steps, n)
}

// assign adds an elementwise nest.
func (b *tileBuilder) assign(to View, value func(load loader) *Expr) {
	b.emit(to, nil, nil, func(load loader) (_, _ *Expr) { return nil, value(load) })
}

// carried returns an expression of one of the chain's nests, on the tile's windows.
func (b *tileBuilder) carried(n *Nest, e *Expr, load loader) *Expr {
	return substituting(func(e *Expr) *Expr { return load(b.window(n.Operands[e.Operand])) }).of(e)
}

func (b *tileBuilder) isOnline() bool { return b.step.Keys.Count() > 1 }

// lowest stands in for a maximum of minus infinity, so that a block that is wholly masked gives zeros and not NaN.
var lowest = literal(tensor.Float32, -math.MaxFloat32)

func (b *tileBuilder) start() {
	if !b.keyLanes {
		b.ownQueries = b.local(b.depth)
		b.assign(b.ownQueries, func(load loader) *Expr { return load(b.window(b.queries)) })
	}
	if b.isOnline() {
		zero := func(loader) *Expr { return literal(tensor.Float32, 0) }
		b.assign(b.lastShift, func(loader) *Expr { return lowest })
		b.assign(b.total, zero)
		b.assign(b.mixed, zero)
	}
}

func (b *tileBuilder) attend() {
	reduced, keys := &Expr{Kind: Reduced, Type: tensor.Float32}, []int{b.key}
	weightOf := func(score, shift *Expr) *Expr {
		difference := apply(stablehlo.Sub, score, shift)
		if b.sharpness != nil {
			difference = apply(stablehlo.Mul, difference, b.sharpness)
		}
		return apply(stablehlo.Exp, difference)
	}
	addedTo := func(earlier View, load loader) *Expr {
		if !b.isOnline() {
			return reduced
		}
		return apply(stablehlo.Add, apply(stablehlo.Mul, load(earlier), load(b.decay)), reduced)
	}

	b.emit(b.block, b.depth, stablehlo.Add, func(load loader) (term, value *Expr) {
		queries := b.ownQueries
		if b.keyLanes {
			queries = b.window(b.queries)
		}
		term = apply(stablehlo.Mul, load(b.window(b.keys)), load(queries))
		return term, b.carried(b.scores, b.scores.Store.Value, load)
	})
	b.emit(b.shift, keys, stablehlo.Max, func(load loader) (term, value *Expr) {
		if !b.isOnline() {
			return load(b.block), reduced
		}
		return load(b.block), apply(stablehlo.Max, reduced, load(b.lastShift))
	})
	b.assign(b.block, func(load loader) *Expr { return weightOf(load(b.block), load(b.shift)) })
	if b.isOnline() {
		b.assign(b.decay, func(load loader) *Expr { return weightOf(load(b.lastShift), load(b.shift)) })
		b.assign(b.lastShift, func(load loader) *Expr { return load(b.shift) })
	}
	b.emit(b.total, keys, stablehlo.Add, func(load loader) (term, value *Expr) {
		return load(b.block), addedTo(b.total, load)
	})
	if b.factor != nil {
		b.assign(b.block, func(load loader) *Expr {
			return apply(stablehlo.Mul, load(b.block), b.carried(b.weights, b.factor, load))
		})
	}
	b.emit(b.mixed, keys, stablehlo.Add, func(load loader) (term, value *Expr) {
		return apply(stablehlo.Mul, load(b.window(b.values)), load(b.block)), addedTo(b.mixed, load)
	})
}

// withReduced returns an expression with another in place of its reduction.
func withReduced(e, reduced *Expr) *Expr {
	n := &Nest{Store: Store{Value: e}}
	n.rewrite(func(e *Expr) *Expr {
		if e.Kind == Reduced {
			return reduced
		}
		return e
	})
	return n.Store.Value
}

func (b *tileBuilder) finish() {
	b.assign(b.window(b.output.Store.View), func(load loader) *Expr {
		mean := apply(b.normalize, load(b.mixed), withReduced(b.sum.Store.Value, load(b.total)))
		return withReduced(b.carried(b.output, b.output.Store.Value, load), mean)
	})
}
