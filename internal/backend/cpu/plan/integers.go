package plan

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Quantized arithmetic arrives as plain int32. Bounds on its values show which products can run on
// bytes, on int16 or exactly on float32, and their data is then stored in that form.

// coding stores the integers of one buffer in another, less a shift.
type coding struct {
	to    *Buffer
	shift int
}

// Slack is the elements past its last that a narrow buffer has, since a product reads them in groups.
const Slack = 3

func newCoding(from *Buffer, dtype tensor.DType, shift int) coding {
	to := &Buffer{Type: dtype, Count: from.Count}
	if shift == 0 {
		to.Frame = from.Frame
	}
	if dtype.Size() < 4 {
		to.Count, to.slack = to.Count+Slack, Slack
	}
	return coding{to, shift}
}

func (c coding) encode(e *Expr) *Expr {
	return converted(plus(converted(asInt32(e), tensor.Int32), -c.shift), c.to.Type)
}

func (c coding) decode(e *Expr, to tensor.DType) *Expr {
	return converted(plus(converted(e, tensor.Int32), c.shift), to)
}

func plus(e *Expr, addend int) *Expr {
	if addend == 0 {
		return e
	}
	return apply(stablehlo.Add, e, &Expr{Kind: Literal, Type: tensor.Int32, Value: tensor.Scalar(int32(addend))})
}

type narrower struct {
	*survey
	target Target
	// pinned holds the buffers that steps other than nests use.
	pinned  map[*Buffer]bool
	codings map[*Buffer]coding // Of the buffers that are replaced.
	steps   []Step
}

func narrowIntegers(steps []Step, target Target) []Step {
	if !slices.ContainsFunc(steps, computesWithIntegers) {
		return steps
	}
	w := &narrower{survey: newSurvey(), target: target, pinned: map[*Buffer]bool{}, codings: map[*Buffer]coding{}}
	for _, step := range steps {
		if _, ok := step.(*Nest); !ok {
			for _, buffer := range slices.Concat(step.buffers()) {
				w.pinned[buffer] = true
			}
		}
	}
	for _, step := range steps {
		n, ok := step.(*Nest)
		if ok {
			w.enter(n)
		}
		if w.record(step); ok {
			w.narrowProduct(n)
		}
		w.steps = append(w.steps, step)
	}
	settled := newSurvey()
	for _, step := range w.steps {
		if n, ok := step.(*Nest); ok {
			storesIntegers := isInteger(n.Store.Buffer.Type)
			w.recode(n)
			settled.narrowWide(n)
			settled.settle(n, storesIntegers)
		}
		settled.record(step)
	}
	return w.steps
}

func computesWithIntegers(step Step) bool {
	n, ok := step.(*Nest)
	return ok && slices.ContainsFunc(n.Exprs(), func(e *Expr) bool {
		widens := e.Op == stablehlo.Convert && isInteger(e.Type) && e.Args[0].Type.Size() < 4
		return widens || e.Kind == Reduced && e.Type == tensor.Int32 || e.Kind == Apply && e.Type == tensor.Int64
	})
}

// exactFloats is the whole number up to which float32 counts without a gap.
const exactFloats = 1 << 24

func (w *narrower) narrowProduct(n *Nest) {
	a, b, ok := n.Product()
	if !ok || n.Term.Type != tensor.Int32 || n.Outer == 0 || len(n.Inner()) == 0 {
		return
	}
	if n.Operands[a].Buffer.Storage == Constant {
		a, b = b, a
	}
	data, weights := n.Operands[a], n.Operands[b]
	x, y := w.ofBuffer(data.Buffer), w.ofBuffer(weights.Buffer)
	grouped := weights.Buffer.Storage == Constant && data.Strides[n.Outer-1] == 0 && data.Strides[len(n.Dims)-1] == 1
	windows := w.target.ByteWindows && n.IsDepthwise(data, weights)
	if (grouped || windows) && weights.Buffer.narrow != nil {
		weights.Buffer = weights.Buffer.narrow
	}
	isNarrow := weights.Buffer.Type.Size() <= 2 && x.finite()
	sum := &Expr{Kind: Reduced, Type: tensor.Int32}
	switch bytes := w.target.ByteData; {
	case (grouped || windows) && isNarrow && bytes != 0 && x.high-x.low < 1<<8 && y.fits(tensor.Int8):
		shift := int(x.low - typeBounds(bytes).low)
		if data = w.coded(n, data, bytes, shift); shift != 0 {
			sum = apply(stablehlo.Add, sum, n.load(weightSums(n, weights, shift)))
		}
	case grouped && isNarrow && w.target.Pairs && x.fits(tensor.Int16) && y.fits(tensor.Int16):
		data = w.coded(n, data, tensor.Int16, 0)
	case x.magnitude()*y.magnitude()*float64(dense.Count(n.Inner())) <= exactFloats:
		data, weights = w.coded(n, data, tensor.Float32, 0), w.coded(n, weights, tensor.Float32, 0)
		w.finishInFloats(n, x.magnitude()*y.magnitude()*float64(dense.Count(n.Inner())))
		sum = converted(&Expr{Kind: Reduced, Type: tensor.Float32}, tensor.Int32)
	default:
		return
	}
	n.rewrite(func(e *Expr) *Expr {
		if e.Kind == Reduced && e.Type == tensor.Int32 {
			return sum
		}
		return e
	})
	if n.Term = apply(stablehlo.Mul, n.load(data), n.load(weights)); data.Buffer.Type != tensor.Float32 {
		n.Term = apply(stablehlo.Mul, converted(n.Term.Args[0], tensor.Int32), converted(n.Term.Args[1], tensor.Int32))
	}
	n.rebuild(n.load)
}

// IsDepthwise reports whether a product applies a small window of constants to each of a run of channels. A lane can then
// hold one channel's bytes from four lines.
func (n *Nest) IsDepthwise(data, weights View) bool {
	const fewestChannels, longestSide = 8, 8
	channel, window := n.Outer-1, n.Inner()
	if len(window) != 2 || slices.Max(window) > longestSide || n.Dims[channel] < fewestChannels {
		return false
	}
	isSameFilter := !slices.ContainsFunc(weights.Strides[:channel], func(stride int) bool { return stride != 0 })
	isWhole := !slices.Contains(weights.Strides[channel:], 0) && !slices.Contains(n.Variable, n.Outer)
	return weights.Buffer.Storage == Constant && isSameFilter && isWhole && data.Strides[channel] == 1
}

// finishInFloats has a sum that is made in float32, and that is wanted so, take its bias as it is.
func (w *narrower) finishInFloats(n *Nest, most float64) {
	sum := &Expr{Kind: Reduced, Type: tensor.Float32}
	n.rewrite(func(e *Expr) *Expr {
		if e.Op != stablehlo.Convert || e.Type != tensor.Float32 {
			return e
		}
		switch x := e.Args[0]; {
		case x.Kind == Reduced:
			return sum
		case x.Op == stablehlo.Add && x.Args[0].Kind == Reduced && x.Args[1].Kind == Load:
			bias := n.Operands[x.Args[1].Operand]
			if bias.Buffer.Storage == Constant && most+w.ofBuffer(bias.Buffer).magnitude() <= exactFloats {
				return apply(stablehlo.Add, sum, n.load(w.coded(n, bias, tensor.Float32, 0)))
			}
		}
		return e
	})
}

// coded returns a view of integers in another form. It replaces their buffer if it can, or else copies it.
func (w *narrower) coded(user *Nest, v View, dtype tensor.DType, shift int) View {
	from := v.Buffer
	c, replaced := w.codings[from]
	switch {
	case replaced && c.to.Type == dtype && c.shift == shift:
	case from.Storage == Constant:
		c.to = shiftedConstant(from, dtype, shift)
	case !replaced && w.replaceable(from):
		c = newCoding(from, dtype, shift)
		w.codings[from] = c
	case from.Storage == Counting:
		low, high := v.Extent(user.Dims)
		c, v.Offset = w.copied(user, View{from, low, []int{1}}, high+1-low, dtype, shift), v.Offset-low
	default:
		c = w.copied(user, View{from, 0, []int{1}}, from.Count, dtype, shift)
	}
	v.Buffer = c.to
	return v
}

func (w *narrower) replaceable(buffer *Buffer) bool {
	return buffer.Storage == Arena && !w.pinned[buffer]
}

func (w *narrower) copied(user *Nest, from View, count int, dtype tensor.DType, shift int) coding {
	c := newCoding(&Buffer{Count: count}, dtype, shift)
	copier := &Nest{located: user.located, Dims: []int{count}, Outer: 1}
	copier.Store = Store{View{c.to, 0, []int{1}}, c.encode(copier.load(from))}
	w.steps = append(w.steps, copier)
	return c
}

var halfAsWide = map[tensor.DType]tensor.DType{tensor.Int32: tensor.Int16, tensor.Int64: tensor.Int32}

// recode has a nest load and store the buffers that replace its own. Other integers are stored at half their
// width if they fit, which halves their traffic.
func (w *narrower) recode(n *Nest) {
	from := n.Store.Buffer
	c, ok := w.codings[from]
	b, surveyed := w.buffers[from]
	if half := halfAsWide[from.Type]; !ok && surveyed && half != 0 && w.replaceable(from) && b.fits(half) {
		c, ok = newCoding(from, half, 0), true
		w.codings[from] = c
	}
	if ok {
		n.Store.Buffer, n.Store.Value = c.to, c.encode(n.Store.Value)
	}
	n.rebuild(func(v View) *Expr {
		c, ok := w.codings[v.Buffer]
		if !ok {
			return n.load(v)
		}
		return c.decode(n.load(View{c.to, v.Offset, v.Strides}), v.Buffer.Type)
	})
}

// shiftedConstant returns constant integers, less a shift, in another type.
func shiftedConstant(from *Buffer, dtype tensor.DType, shift int) *Buffer {
	if from.narrow != nil {
		from = from.narrow
	}
	typ := from.Constant.Type().WithElem(ir.ElemOf(dtype))
	recipe := from.Constant.Piecewise(typ, fmt.Sprint("less ", shift), 1, func(_ int, dst, src *tensor.Tensor) {
		values := dense.Numbers[int32](src)
		for i := range values {
			values[i] -= int32(shift)
		}
		copy(dst.Bytes(), dense.FromNumbers(dtype, values, len(values)).Bytes())
	})
	return &Buffer{Storage: Constant, Type: dtype, Count: from.Count, Constant: recipe}
}

// weightSums returns what a product lacks when its data is shifted: the shift times the sum of the
// weights of each result.
func weightSums(n *Nest, weights View, shift int) View {
	sizes := slices.Clone(n.Dims[:n.Outer])
	for d := range sizes {
		if weights.Strides[d] == 0 {
			sizes[d] = 1
		}
	}
	count, inner := dense.Count(sizes), slices.Clone(n.Inner())
	name := fmt.Sprint("sums", sizes, inner, weights.Offset, weights.Strides, shift)
	recipe := ir.Recipe(ir.Tensor(ir.I32, count), name, func(in []*tensor.Tensor) *tensor.Tensor {
		rows, terms := array{shape: slices.Concat(sizes, inner), View: weights}, in[0]
		if !rows.isWhole() {
			terms = dense.Strided(terms, rows.Offset, rows.shape, rows.Strides)
		}
		sums := dense.RowSums(terms, count)
		for i := range sums {
			sums[i] *= int32(shift)
		}
		return dense.Vector(sums...)
	}, weights.Buffer.Constant)
	sums := wholeOf(&Buffer{Storage: Constant, Type: tensor.Int32, Count: count, Constant: recipe}, sizes)
	return sums.broadcast(n.Dims, dense.Iota(n.Outer)).View
}
