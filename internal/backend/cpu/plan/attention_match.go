package plan

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// softmaxChain is the fused nests of a product, a softmax of its results, and a product with those.
type softmaxChain struct {
	scores, maximum, exps, sum, weights, output *Nest
	places                                      []int

	sharpness *Expr   // A positive literal that multiplies the differences from the maximum, or nil.
	normalize *ir.Def // How the exponentials are combined with what sum stores.
	factor    *Expr   // What multiplies the normalized weights, such as a mask, or nil.

	isMask func(*Buffer) bool // Of padding.
	guards []keyGuard
}

// findAttention replaces each softmax between two products by one step.
func findAttention(steps []Step, target Target, padding *backend.Padding) []Step {
	isMask := func(b *Buffer) bool {
		return padding != nil && b.Storage == Input && slices.Contains(padding.Masks, b.Place)
	}
	f := newFuser(steps, target)
	prepared := map[string]View{}
	replacements := map[Step][]Step{}
	for place := range steps {
		chain, ok := f.softmaxBefore(place, isMask)
		if !ok {
			continue
		}
		copies := slices.Concat(f.readThroughCopies(chain.scores), f.readThroughCopies(chain.output))
		space, ok := chain.space()
		if !ok || padding != nil && space.dims[space.key] < leastPaddedKeys {
			continue
		}
		t := &tiler{attentionSpace: space, target: target, prepared: prepared}
		attention := t.build()
		for _, member := range chain.places {
			f.set(member, nil)
		}
		f.set(place, attention)
		replacements[attention] = t.before
		for _, step := range t.before {
			f.index(step, func(places map[int]bool) { places[place] = true })
		}
		for _, copier := range copies {
			if n, ok := f.steps[copier].(*Nest); ok && len(f.readers[n.Store.Buffer]) == 0 {
				f.set(copier, nil)
			}
		}
	}
	var found []Step
	for _, step := range f.ordered() {
		found = append(append(found, replacements[step]...), step)
	}
	return found
}

// writerOf returns the place of the one nest that fills a temporary buffer.
func (f *fuser) writerOf(buffer *Buffer) (int, bool) {
	if buffer.Storage != Arena || len(f.writers[buffer]) != 1 {
		return 0, false
	}
	place := slices.Collect(maps.Keys(f.writers[buffer]))[0]
	n, ok := f.steps[place].(*Nest)
	return place, ok && n.Store.withStrides(n.Store.Strides[:n.Outer]).covers(n.Dims[:n.Outer])
}

// follow returns a copy of the nest whose floats an expression of n loads, if they have just so many readers.
func (c *softmaxChain) follow(f *fuser, n *Nest, e *Expr, readers int) *Nest {
	if e.Kind != Load || e.Type != tensor.Float32 {
		return nil
	}
	buffer := n.Operands[e.Operand].Buffer
	place, ok := f.writerOf(buffer)
	if !ok || len(f.readers[buffer]) != readers || n.viewsOf(buffer) != 1 {
		return nil
	}
	c.places = append(c.places, place)
	writer := f.steps[place].(*Nest).clone()
	if _, _, isProduct := writer.Product(); !isProduct {
		c.unguard(writer)
	}
	return writer
}

func (n *Nest) viewsOf(buffer *Buffer) (count int) {
	for _, v := range n.Operands {
		if v.Buffer == buffer {
			count++
		}
	}
	return count
}

func (n *Nest) isFloatProduct() bool {
	_, _, ok := n.Product()
	return ok && n.Term.Type == tensor.Float32 && len(n.Inner()) > 0
}

// reduces reports whether the nest combines all of what another stores, along one loop.
func (n *Nest) reduces(combine *ir.Def, source *Nest) bool {
	if n == nil || n.Term == nil || n.Combine != combine || n.Term.Kind != Load || len(n.Inner()) != 1 {
		return false
	}
	return len(n.Operands) == 1 && n.Operands[0].Buffer == source.Store.Buffer
}

// softmaxBefore follows the factors of the product at a place back through a softmax.
func (f *fuser) softmaxBefore(place int, isMask func(*Buffer) bool) (*softmaxChain, bool) {
	output, ok := f.steps[place].(*Nest)
	if !ok || !output.isFloatProduct() || len(output.Inner()) != 1 {
		return nil, false
	}
	for _, factor := range output.Term.Args {
		c := &softmaxChain{output: output.clone(), isMask: isMask}
		c.weights = c.follow(f, output, factor, 1)
		epilogueReads := slices.ContainsFunc(Order(output.Store.Value), func(e *Expr) bool {
			return e.Kind == Load && e.Operand == factor.Operand
		})
		if c.weights != nil && c.weights.isElementwise() && !epilogueReads && c.matchWeights(f) && c.matchExps(f) {
			return c, true
		}
	}
	return nil, false
}

// matchWeights expects exps / sum or exps · (1 / sum), perhaps times a factor.
func (c *softmaxChain) matchWeights(f *fuser) bool {
	isFactor := func(e *Expr) bool { return e.Kind == Load || e.Op == stablehlo.Convert && e.Args[0].Kind == Load }
	value := c.weights.Store.Value
	if value.Op == stablehlo.Mul {
		for i, arg := range value.Args {
			if other := value.Args[1-i]; isFactor(arg) && !isFactor(other) {
				c.factor, value = arg, other
				break
			}
		}
	}
	if value.Op != stablehlo.Div && value.Op != stablehlo.Mul {
		return false
	}
	c.normalize = value.Op
	if c.exps = c.follow(f, c.weights, value.Args[0], 2); c.exps == nil || !c.exps.isElementwise() {
		return false
	}
	c.sum = c.follow(f, c.weights, value.Args[1], 1)
	if !c.sum.reduces(stablehlo.Add, c.exps) {
		return false
	}
	if c.factor != nil && len(c.weights.Operands) != 3 {
		return false
	}
	stored := c.sum.Store.Value
	if c.normalize == stablehlo.Div {
		return stored.Kind == Reduced
	}
	return stored.Op == stablehlo.Div && stored.Args[0].Kind == Literal && stored.Args[1].Kind == Reduced
}

// matchExps expects exp(scores - maximum), perhaps with a factor on the difference.
func (c *softmaxChain) matchExps(f *fuser) bool {
	if c.exps.Store.Value.Op != stablehlo.Exp {
		return false
	}
	difference := c.exps.Store.Value.Args[0]
	if difference.Op == stablehlo.Mul && isPositive(difference.Args[1]) {
		difference, c.sharpness = difference.Args[0], difference.Args[1]
	}
	if difference.Op != stablehlo.Sub {
		return false
	}
	if c.scores = c.follow(f, c.exps, difference.Args[0], 2); c.scores == nil || !c.scores.isFloatProduct() {
		return false
	}
	c.maximum = c.follow(f, c.exps, difference.Args[1], 1)
	return c.maximum.reduces(stablehlo.Max, c.scores) && isJustMaximum(c.maximum.Store.Value)
}

func numberOf(literal *Expr) float64 { return dense.Numbers[float64](literal.Value)[0] }

func isPositive(e *Expr) bool {
	return e.Kind == Literal && numberOf(e) > 0 && boundsOf(e.Value).finite()
}

// isJustMaximum allows the max with minus infinity that JAX adds.
func isJustMaximum(e *Expr) bool {
	if e.Op != stablehlo.Max {
		return e.Kind == Reduced
	}
	isIdentity := func(arg *Expr) bool { return arg.Kind == Literal && arg.Value.Equal(Identity(e.Op, e.Type)) }
	return slices.ContainsFunc(e.Args, isIdentity) && slices.ContainsFunc(e.Args, isJustMaximum)
}

// readThroughCopies has a product read the sources of factors that are copies, such as keys that are repeated for
// each head of a group. It returns the places of the copies.
func (f *fuser) readThroughCopies(n *Nest) (copies []int) {
	for _, factor := range n.Term.Args {
		for {
			place, ok := f.writerOf(n.Operands[factor.Operand].Buffer)
			if !ok || !f.steps[place].(*Nest).isCopy() {
				break
			}
			copier := f.steps[place].(*Nest)
			if !(array{shape: copier.Dims, View: copier.Store.View}).isPacked() {
				break
			}
			through := n.clone()
			through.align(factor.Operand, copier.Dims)
			m, ok := indexMapOf(through.Operands[factor.Operand], through.Dims, copier.Dims)
			source := copier.Operands[copier.Store.Value.Operand]
			if !ok || len(through.Inner()) != len(n.Inner()) || !inMemoryOfCall(source.Buffer) {
				break
			}
			through.Operands[factor.Operand] = m.carry(source)
			*n, copies = *through, append(copies, place)
		}
	}
	return copies
}

// attentionSpace is a chain's views over one set of loops.
type attentionSpace struct {
	*softmaxChain
	dims []int
	// The loops: those of the scores, those within a score, and those along a value.
	axes, depth, width []int
	key                int
	// The factors of the two products.
	queries, keys, values View
}

// scoreView returns a view that walks an array laid out as the scores are.
func (c *softmaxChain) scoreView(n *Nest) View {
	switch n {
	case c.maximum, c.sum:
		return n.Operands[0]
	case c.output:
		return n.viewOf(c.weights)
	}
	return n.Store.View
}

func (n *Nest) viewOf(source *Nest) View {
	return n.Operands[slices.IndexFunc(n.Operands, func(v View) bool { return v.Buffer == source.Store.Buffer })]
}

func (c *softmaxChain) nests() []*Nest {
	return []*Nest{c.scores, c.maximum, c.exps, c.sum, c.weights, c.output}
}

// refine splits loops until all the nests cut the scores at the same strides, which it returns, the largest first.
func (c *softmaxChain) refine() (strides []int) {
	for _, n := range c.nests() {
		strides = append(strides, c.scoreView(n).Strides...)
	}
	strides = slices.Compact(slices.Sorted(slices.Values(strides)))
	strides = slices.DeleteFunc(strides, func(stride int) bool { return stride <= 0 })
	slices.Reverse(strides)
	for _, n := range c.nests() {
		for _, cut := range strides {
			for d, stride := range c.scoreView(n).Strides {
				crosses := stride > 0 && stride < cut && cut%stride == 0 && n.Dims[d] > cut/stride
				if crosses && n.Dims[d]%(cut/stride) == 0 {
					n.split(d, cut/stride)
					break
				}
			}
		}
	}
	return strides
}

// space restates the nests over one set of loops. It reports false if they do not pair up as attention's do.
func (c *softmaxChain) space() (*attentionSpace, bool) {
	strides := c.refine()
	if len(c.maximum.Inner()) != 1 || len(c.sum.Inner()) != 1 || len(c.output.Inner()) != 1 {
		return nil, false
	}
	s := &attentionSpace{softmaxChain: c, dims: zeros(len(strides)), axes: dense.Iota(len(strides))}
	loops := make([][]int, len(c.nests()))
	for i, n := range c.nests() {
		var ok bool
		if loops[i], ok = s.loopsOf(n, strides); !ok {
			return nil, false
		}
	}
	s.key = loops[1][c.maximum.Outer]
	if loops[3][c.sum.Outer] != s.key || loops[5][c.output.Outer] != s.key {
		return nil, false
	}
	for i, n := range c.nests() {
		n.restride(s.dims, 0, func(old []int) []int {
			strides := zeros(len(s.dims))
			for d, loop := range loops[i] {
				strides[loop] = old[d]
			}
			return strides
		})
	}
	return s, s.readsWhatIsWritten() && s.findFactors() && s.guardScores()
}

// loopsOf returns the space's loop for each of a nest's. It adds those that the scores do not have.
func (s *attentionSpace) loopsOf(n *Nest, strides []int) (loops []int, ok bool) {
	view := s.scoreView(n)
	if !view.coversOnce(n.Dims) {
		return nil, false
	}
	for d, size := range n.Dims {
		loop := slices.Index(strides, view.Strides[d])
		switch {
		case loop >= 0 && (s.dims[loop] == 0 || s.dims[loop] == size):
			s.dims[loop] = size
		case loop < 0 && n == s.scores && d >= n.Outer:
			loop, s.depth, s.dims = len(s.dims), append(s.depth, len(s.dims)), append(s.dims, size)
		case loop < 0 && n == s.output && d < n.Outer:
			loop, s.width, s.dims = len(s.dims), append(s.width, len(s.dims)), append(s.dims, size)
		default:
			return nil, false
		}
		loops = append(loops, loop)
	}
	return loops, true
}

// coversOnce is covers for the loops along which the view moves.
func (v View) coversOnce(dims []int) bool {
	moving := slices.Clone(dims)
	for d, stride := range v.Strides {
		if stride == 0 {
			moving[d] = 1
		}
	}
	return v.covers(moving)
}

// readsWhatIsWritten reports whether each nest reads the element that the one before wrote at the same indices.
func (s *attentionSpace) readsWhatIsWritten() bool {
	pairs := [][2]*Nest{{s.scores, s.exps}, {s.maximum, s.exps}, {s.exps, s.weights}, {s.sum, s.weights}}
	return !slices.ContainsFunc(pairs, func(pair [2]*Nest) bool {
		return !pair[1].viewOf(pair[0]).equal(pair[0].Store.View)
	})
}

func (s *attentionSpace) findFactors() bool {
	a, b, _ := s.scores.Product()
	s.queries, s.keys = s.scores.Operands[a], s.scores.Operands[b]
	if s.queries.Strides[s.key] != 0 {
		s.queries, s.keys = s.keys, s.queries
	}
	for _, factor := range s.output.Term.Args {
		if v := s.output.Operands[factor.Operand]; v.Buffer != s.weights.Store.Buffer {
			s.values = v
		}
	}
	// Constant keys or values are a layer's weights, which are better packed.
	if s.queries.Strides[s.key] != 0 || !inMemoryOfCall(s.keys.Buffer) || !inMemoryOfCall(s.values.Buffer) {
		return false
	}
	for _, v := range slices.Concat(s.scores.Operands, s.weights.Operands, s.output.Views()) {
		if v.Buffer.Storage == Counting || v.Buffer.Encoded != nil || slices.Min(v.Strides) < 0 {
			return false
		}
	}
	return s.workOfHead() >= leastWorkOfHead
}

// leastWorkOfHead is the multiply-adds that are worth the dozen calls of kernels that a head takes.
const leastWorkOfHead = 4096

func (s *attentionSpace) sizesOf(loops []int) []int { return dense.Pick(s.dims, loops) }

func (s *attentionSpace) count(loops []int) int { return dense.Count(s.sizesOf(loops)) }

// queryLoops returns the loops that share keys and values, the longest first.
func (s *attentionSpace) queryLoops() []int {
	loops := slices.DeleteFunc(slices.Clone(s.axes), func(d int) bool {
		return d == s.key || s.keys.Strides[d] != 0 || s.values.Strides[d] != 0
	})
	slices.SortStableFunc(loops, func(a, b int) int { return s.dims[b] - s.dims[a] })
	return loops
}

func (s *attentionSpace) workOfHead() int {
	return s.count(s.queryLoops()) * s.dims[s.key] * (s.count(s.depth) + s.count(s.width))
}
