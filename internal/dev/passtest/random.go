package passtest

import (
	"math/rand/v2"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// RandomProgram returns the valid float32 program that a seed stands for. It leans toward what rewrites get
// wrong: axes of size 1 or of equal sizes, operands that broadcast either way, values that are read twice,
// and near misses of the spellings that are recognized. Its functions are continuous, and finite.
func RandomProgram(seed uint64) ir.Module {
	return diag.Must(Program(ir.F32, func(g *Graph) Values {
		g.random = rand.New(rand.NewPCG(seed, 0))
		r := &generator{Graph: g}
		shape := r.shape(pick(r, 2, 3, 4, 4, 4))
		if r.oneIn(3) {
			shape[0] = ir.Dynamic
		}
		r.values = Values{g.In(shape...)}
		for steps := 2 + g.random.IntN(12); len(r.values) <= steps; {
			g.Loc = diag.Node("node" + string(rune('a'+len(r.values))))
			// A move that does not fit its operand throws, and leaves only dead ops.
			g.dropUnused(r.values)
			_ = diag.Try(g.Loc, func() {
				y := pick(r, moves...)(r, r.value())
				diag.Require(y.Rank() > 0 && y.Rank() <= 6 && !slices.Contains(y.Shape()[1:], ir.Dynamic),
					"a size is dynamic")
				count := dense.Count(y.Shape()[1:]) * max(y.Dim(0), 1)
				diag.Require(count > 0 && count <= 2000 && !slices.Contains(y.Shape(), 0), "the size is unhandy")
				g.takesAnyBatch()
				r.values = append(r.values, y)
			})
		}
		results := r.values[len(r.values)-1:]
		if r.oneIn(3) {
			results = append(results, pick(r, r.values...))
		}
		g.dropUnused(results)
		return results
	}))
}

func (g *Graph) dropUnused(results Values) {
	for _, op := range slices.Backward(slices.Collect(g.body.Ops())) {
		isResult := func(v *ir.Value) bool { return slices.Contains(results, v) }
		if op.Unused() && !slices.ContainsFunc(op.Results(), isResult) {
			op.Erase()
		}
	}
}

// takesAnyBatch throws if the ops so far hold only for some sizes of the input's dynamic axis.
func (g *Graph) takesAnyBatch() {
	const unlikely = 11
	trial := g.body.Clone(ir.Mapping{})
	if x := trial.Args()[0]; x.Dim(0) < 0 {
		x.SetType(x.Type().WithShape(append([]int{unlikely}, x.Shape()[1:]...)...))
	}
	facts := ir.NewFacts()
	for op := range trial.Ops() {
		for i, typ := range diag.Must(facts.Infer(op)) {
			op.Out(i).SetType(typ)
		}
	}
}

type generator struct {
	*Graph
	values Values
}

func pick[T any](r *generator, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *generator) oneIn(n int) bool { return r.random.IntN(n) == 0 }
func (r *generator) size() int        { return pick(r, 1, 1, 2, 3, 3, 4, 6) }

func (r *generator) shape(rank int) (shape []int) {
	for range rank {
		shape = append(shape, r.size())
	}
	return shape
}

// value mostly continues the chain.
func (r *generator) value() *ir.Value {
	if r.oneIn(5) {
		return pick(r, r.values...)
	}
	return r.values[len(r.values)-1]
}

// axis returns one of x's axes whose size is known.
func (r *generator) axis(x *ir.Value) int {
	axis := r.random.IntN(x.Rank())
	diag.Require(x.Dim(axis) > 0, "the axis is dynamic")
	return axis
}

// partner returns a constant that broadcasts with x, and may widen it.
func (r *generator) partner(x *ir.Value) *ir.Value {
	shape := append([]int{1}, x.Shape()...)
	for axis, size := range shape {
		switch {
		case size == 1 && r.oneIn(5):
			shape[axis] = r.size()
		case size < 0 || axis < x.Rank() && !r.oneIn(4):
			shape[axis] = 1
		}
	}
	shape = shape[pick(r, 0, 1, 1, x.Rank(), x.Rank(), x.Rank()+1, r.random.IntN(len(shape))):]
	if r.oneIn(5) {
		return r.Op(tf.Fill, shape, pick(r, 0.0, 1.0, 6.0, -1.0))
	}
	return r.Weights(shape...)
}

// number returns a value as a scalar, or sometimes in a shape that widens its reader.
func (r *generator) number(value float64) any {
	if r.oneIn(6) {
		return r.Op(tf.Fill, pick(r, []int{1}, []int{2, 1, 1, 1, 1}), value)
	}
	return value
}

func (r *generator) either(def *ir.Def, x, y any) *ir.Value {
	if r.oneIn(3) {
		x, y = y, x
	}
	return r.Op(def, x, y)
}

// margins returns the paddings of the axes from first to last.
func (r *generator) margins(x *ir.Value, first, last int) *ir.Value {
	margins := make([]int, 2*x.Rank())
	for i := range margins {
		if i/2 >= first && i/2 <= last && x.Dim(i/2) > 0 {
			margins[i] = pick(r, 0, 1, 1, 2)
		}
	}
	return r.Ints(margins, x.Rank(), 2)
}

// window returns a window's attributes, in either layout, and the channels that x then has.
func (r *generator) window(x *ir.Value, strides ...int) (ir.Attrs, int) {
	diag.Require(x.Rank() == 4, "it is no image")
	attrs := Window(pick(r, "SAME", "VALID"), strides...)
	if r.oneIn(4) {
		return attrs.With("data_format", "NCHW").With("strides", ir.ListOf(1, 1, strides[0], strides[1])), x.Dim(1)
	}
	return attrs, x.Dim(3)
}

func (r *generator) padded(x *ir.Value) *ir.Value {
	if r.oneIn(3) {
		return r.Op(tf.Pad, x, r.margins(x, 1, 2))
	}
	return x
}

// tamed keeps a chain of products from growing until rounding drowns the small results.
func (r *generator) tamed(shape ...int) *ir.Value { return r.Op(tf.Mul, r.Weights(shape...), 0.3) }

func (r *generator) withConstant(x *ir.Value) *ir.Value {
	return r.either(pick(r, tf.AddV2, tf.AddV2, tf.Mul, tf.Mul, tf.Sub, tf.Maximum, tf.Minimum), x, r.partner(x))
}

func (r *generator) convolve(x *ir.Value) *ir.Value {
	attrs, channels := r.window(x, pick(r, 1, 1, 2), pick(r, 1, 1, 2))
	if r.oneIn(3) {
		stride := pick(r, 1, 2)
		attrs, channels = r.window(x, stride, stride)
		input := r.padded(x)
		filter := r.tamed(pick(r, 1, 2, 3), pick(r, 1, 3), channels, pick(r, 1, 2))
		return r.Op(tf.DepthwiseConv2dNative, attrs, input, filter)
	}
	return r.Op(tf.Conv2D, attrs, r.padded(x), r.tamed(pick(r, 1, 2, 3), pick(r, 1, 3), channels, r.size()))
}

func (r *generator) multiply(x *ir.Value) *ir.Value {
	shape, transposed := []int{x.Dim(-1), r.size()}, r.oneIn(2)
	if diag.Require(shape[0] > 0, "the axis is dynamic"); transposed {
		slices.Reverse(shape)
	}
	if x.Rank() == 2 {
		return r.Op(tf.MatMul, ir.Attrs{"transpose_b": transposed}, x, r.tamed(shape...))
	}
	batch := pick(r, nil, nil, []int{1}, []int{2, 1})
	return r.Op(tf.BatchMatMulV2, ir.Attrs{"adj_y": transposed}, x, r.tamed(append(batch, shape...)...))
}

func (r *generator) transpose(x *ir.Value) *ir.Value {
	permutation := r.random.Perm(x.Rank())
	if x.Rank() == 4 && !r.oneIn(4) {
		permutation = pick(r, []int{0, 3, 1, 2}, []int{0, 2, 3, 1})
	}
	return r.Op(tf.Transpose, x, permutation)
}

func (r *generator) dilate(x *ir.Value) *ir.Value {
	diag.Require(x.Rank() == 4, "it is no image")
	block, margins, crops := []int{pick(r, 1, 2), pick(r, 2, 3)}, make([]int, 4), make([]int, 4)
	for axis, rate := range block {
		margins[2*axis], margins[2*axis+1] = r.random.IntN(4), rate+r.random.IntN(3)
		extra := (rate - (x.Dim(axis+1)+margins[2*axis]+margins[2*axis+1])%rate) % rate
		margins[2*axis+1] += extra
		crops[2*axis], crops[2*axis+1] = pick(r, 0, 0, 1), extra
	}
	batched := r.Op(tf.SpaceToBatchND, x, block, r.Ints(margins, 2, 2))
	y := r.Op(tf.Conv2D, Window("VALID", 1, 1), batched, r.tamed(2, 2, x.Dim(3), r.size()))
	if r.oneIn(2) {
		y = r.Op(tf.BiasAdd, y, r.Weights(y.Dim(3)))
	}
	return r.Op(tf.BatchToSpaceND, y, block, r.Ints(crops, 2, 2))
}

// decomposeActivation writes an activation out in plainer ops.
func (r *generator) decomposeActivation(x *ir.Value) *ir.Value {
	other := pick(r, x, x, x, r.value())
	switch r.random.IntN(7) {
	case 0:
		gated := r.either(tf.Mul, other, r.Op(tf.Relu6, r.either(tf.AddV2, x, r.number(3))))
		return r.either(tf.Mul, gated, r.number(pick(r, 1.0/6, 1.0/6, 0.2)))
	case 1:
		half := r.either(tf.Mul, other, r.number(0.5))
		erf := r.Op(tf.Erf, r.Op(tf.RealDiv, x, r.number(1.4142135)))
		return r.either(tf.Mul, half, r.either(tf.AddV2, erf, r.number(1)))
	case 2:
		return r.either(tf.AddV2, r.Op(tf.Relu, other), r.either(tf.Mul, r.partner(x), r.Op(tf.Relu, r.Op(tf.Neg, x))))
	case 3:
		return r.either(tf.Maximum, other, r.either(tf.Mul, x, r.number(pick(r, 0.2, 1.5))))
	case 4:
		return r.either(tf.Minimum, r.either(tf.Maximum, x, r.number(pick(r, 0.0, -1.0))), r.number(pick(r, 1.0, 6.0)))
	case 5:
		positive := r.Op(tf.AddV2, r.Op(tf.Abs, x), 0.5)
		squares := r.Op(tf.Sum, ir.Attrs{"keep_dims": true}, r.Op(tf.Square, positive), []int{pick(r, -1, -1, 0)})
		scaled := pick(r, other, positive)
		return r.either(tf.Mul, scaled, r.Op(tf.Rsqrt, r.either(tf.Maximum, squares, r.number(1e-12))))
	}
	return r.Op(tf.Square, r.Op(tf.Sub, r.Op(tf.Tanh, x), r.partner(x)))
}

var moves = []func(r *generator, x *ir.Value) *ir.Value{
	(*generator).withConstant, (*generator).withConstant, (*generator).withConstant, (*generator).withConstant,
	(*generator).convolve, (*generator).convolve, (*generator).convolve, (*generator).multiply, (*generator).multiply,
	(*generator).transpose, (*generator).transpose, (*generator).transpose, (*generator).dilate,
	(*generator).decomposeActivation, (*generator).decomposeActivation,
	func(r *generator, x *ir.Value) *ir.Value {
		return r.Op(pick(r, tf.Relu, tf.Relu, tf.Relu6, tf.Tanh, tf.Sigmoid, tf.Neg, tf.Abs, tf.Softmax), x)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		other := pick(r, r.values...)
		alignedBatches := x.Rank() == other.Rank() && (x.Dim(0) < 0) == (other.Dim(0) < 0)
		diag.Require(alignedBatches || x.Type().Static() && other.Type().Static(), "a dynamic size may not fit")
		return r.either(pick(r, tf.AddV2, tf.Sub, tf.Mul, tf.Maximum), x, other)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		return r.Op(tf.RealDiv, x, r.Op(tf.AddV2, r.Op(tf.Abs, r.partner(x)), 0.5))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		attrs, channels := r.window(x, 1, 1)
		attrs = ir.Attrs{"is_training": false, "data_format": pick(r, "NHWC", attrs["data_format"])}
		diag.Require(attrs["data_format"] != nil, "it has no layout")
		scale, offset, mean := r.Weights(channels), r.Weights(channels), r.Weights(channels)
		variance := r.Op(tf.Exp, r.Weights(channels))
		return r.Op(tf.FusedBatchNormV3, attrs, x, scale, offset, mean, variance)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() == 4, "it is no image")
		attrs := Window(pick(r, "SAME", "VALID"), pick(r, 1, 2), pick(r, 1, 2))
		attrs = attrs.With("ksize", Spatial(pick(r, 1, 2, 3), 2))
		return r.Op(pick(r, tf.MaxPool, tf.AvgPool), attrs, r.padded(pick(r, x, r.Op(tf.Relu, x))))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		diag.Require(x.Rank() == 4 && x.Type().Static(), "it is no image of known size")
		out := r.size()
		shape := []int{x.Dim(0), 2 * x.Dim(1), x.Dim(2), out}
		return r.Op(tf.Conv2DBackpropInput, Window("SAME", 2, 1), shape, r.tamed(3, 2, out, x.Dim(3)), x)
	},
	func(r *generator, x *ir.Value) *ir.Value { return r.Op(tf.Pad, x, r.margins(x, r.axis(x), r.axis(x))) },
	func(r *generator, x *ir.Value) *ir.Value {
		return r.Op(tf.ConcatV2, x, pick(r, x, r.Op(tf.Neg, x)), r.axis(x)-pick(r, 0, x.Rank()))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		axes := slices.Compact([]int{r.axis(x), r.axis(x)})
		return r.Op(pick(r, tf.Sum, tf.Mean, tf.Max, tf.Min), ir.Attrs{"keep_dims": r.oneIn(2)}, x, axes)
	},
	func(r *generator, x *ir.Value) *ir.Value { return r.Op(tf.ExpandDims, x, r.random.IntN(x.Rank()+1)) },
	func(r *generator, x *ir.Value) *ir.Value {
		return r.Op(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(r.axis(x))}, x)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		shape, part := x.Shape(), r.size()
		if axis := r.axis(x); r.oneIn(2) && shape[axis]%part == 0 {
			return r.Op(tf.Reshape, x, slices.Replace(shape, axis, axis+1, shape[axis]/part, part))
		} else if axis+1 < len(shape) {
			return r.Op(tf.Reshape, x, slices.Replace(shape, axis, axis+2, shape[axis]*shape[axis+1]))
		}
		return r.Op(tf.BroadcastTo, x, r.Op(tf.Shape, r.Op(tf.AddV2, x, r.partner(x))))
	},
	func(r *generator, x *ir.Value) *ir.Value {
		axis := r.axis(x)
		begin, strides := make([]int, axis+1), slices.Repeat([]int{1}, axis+1)
		begin[axis], strides[axis] = r.random.IntN(x.Dim(axis)), pick(r, 1, 1, 2, -1)
		masks := ir.Attrs{"begin_mask": 1<<axis - 1, "end_mask": 2<<axis - 1}
		return r.Op(tf.StridedSlice, masks, x, begin, begin, strides)
	},
	func(r *generator, x *ir.Value) *ir.Value {
		attrs := ir.Attrs{"adj_y": r.oneIn(2)}
		return r.Op(tf.BatchMatMulV2, attrs, r.Op(tf.Tanh, x), pick(r, x, r.transpose(x), r.transpose(x)))
	},
}
