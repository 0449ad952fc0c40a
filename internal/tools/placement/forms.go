package placement

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/cost"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A form decomposes a builtin of static shape into others that a target may support. It
// returns nil if it does not apply. Each gives the same numbers.
type form func(b builder, op *ir.Op) []*ir.Value

var forms = map[*ir.Def][]form{
	tfl.Add: {atOneRank}, tfl.Sub: {atOneRank}, tfl.Mul: {atOneRank}, tfl.Div: {atOneRank},
	tfl.SelectV2: {spreadOut}, tfl.BroadcastTo: {asTile}, tfl.Fill: {asTile},
	tfl.ExpandDims: {asReshape}, tfl.Squeeze: {asReshape},
	tfl.Pack: {asConcatenation}, tfl.Unpack: {asSlices}, tfl.Split: {asSlices}, tfl.SplitV: {asSlices},
	tfl.Slice: {asBox}, tfl.StridedSlice: {asBox}, tfl.Pad: {padAtRank4}, tfl.Gather: {withFlatIndices},
	tfl.Square: {asProduct}, tfl.SquaredDifference: {asProduct}, tfl.AddN: {asSums},
	tfl.FullyConnected: {asConvolution},
}

type builder struct{ *ir.Builder }

func (b builder) op(def *ir.Def, typ *ir.Type, operands ...*ir.Value) *ir.Value {
	return b.MakeTyped(def, typ, def.Attrs, operands...)
}

func (b builder) ints(values ...int) *ir.Value { return tfl.Vector(b.Builder, values...) }

func (b builder) reshape(x *ir.Value, shape ...int) *ir.Value {
	switch {
	case slices.Equal(x.Shape(), shape):
		return x
	case x.Constant() != nil && (x.Type().Quant() == nil || x.Type().Quant().Axis <= 0):
		return tfl.Constant(b.Builder, x.Constant().Reshape(shape...))
	}
	return b.op(tfl.Reshape, x.Type().WithShape(shape...), x, b.ints(shape...))
}

// padded returns numbers with a filler before them, to make a length.
func padded(numbers []int, filler, length int) []int {
	return append(slices.Repeat([]int{filler}, max(length-len(numbers), 0)), numbers...)
}

func one(v *ir.Value) []*ir.Value { return []*ir.Value{v} }

func asReshape(b builder, op *ir.Op) []*ir.Value {
	return one(b.reshape(op.In(0), op.Out(0).Shape()...))
}

func atOneRank(b builder, op *ir.Op) []*ir.Value {
	raised := func(x *ir.Value) *ir.Value { return b.reshape(x, padded(x.Shape(), 1, op.Out(0).Rank())...) }
	return one(b.MakeTyped(op.Def, op.Out(0).Type(), op.Attrs, raised(op.In(0)), raised(op.In(1))))
}

func (b builder) tile(x *ir.Value, shape []int) *ir.Value {
	x, multiples := b.reshape(x, padded(x.Shape(), 1, len(shape))...), slices.Clone(shape)
	for axis := range multiples {
		multiples[axis] /= x.Dim(axis)
	}
	if dense.Count(multiples) == 1 {
		return x
	}
	return b.op(tfl.Tile, x.Type().WithShape(shape...), x, b.ints(multiples...))
}

func asTile(b builder, op *ir.Op) []*ir.Value {
	if op.Is(tfl.Fill) {
		return one(b.tile(op.In(1), op.Out(0).Shape()))
	}
	return one(b.tile(op.In(0), op.Out(0).Shape()))
}

func spreadOut(b builder, op *ir.Op) []*ir.Value {
	operands := slices.Clone(op.Operands())
	for i, x := range operands {
		if x.Type().Count() > 1 {
			operands[i] = b.tile(x, op.Out(0).Shape())
		}
	}
	return one(b.op(op.Def, op.Out(0).Type(), operands...))
}

func asConcatenation(b builder, op *ir.Op) []*ir.Value {
	axis, pieces := ir.Axis(op.Int("axis"), op.Out(0).Rank()), slices.Clone(op.Operands())
	for i, x := range pieces {
		pieces[i] = b.reshape(x, slices.Insert(x.Shape(), axis, 1)...)
	}
	attrs := tfl.Concatenation.Attrs.With("axis", tfl.I32(axis))
	return one(b.MakeTyped(tfl.Concatenation, op.Out(0).Type(), attrs, pieces...))
}

// box slices at rank 4, and gives the result the shape of another value.
func (b builder) box(x *ir.Value, starts, sizes []int, like *ir.Value) *ir.Value {
	x, sizes = b.reshape(x, padded(x.Shape(), 1, 4)...), padded(sizes, 1, 4)
	slice := b.op(tfl.Slice, x.Type().WithShape(sizes...), x, b.ints(padded(starts, 0, 4)...), b.ints(sizes...))
	return b.reshape(slice, like.Shape()...)
}

func asSlices(b builder, op *ir.Op) (pieces []*ir.Value) {
	x := op.In(0)
	var axes []int
	switch op.Def {
	case tfl.Unpack:
		axes = []int{op.Int("axis")}
	case tfl.Split:
		x = op.In(1)
		axes, _ = op.In(0).Ints()
	default:
		axes, _ = op.In(2).Ints()
	}
	if len(axes) != 1 {
		return nil
	}
	axis, starts, sizes := ir.Axis(axes[0], x.Rank()), make([]int, x.Rank()), x.Shape()
	for _, result := range op.Results() {
		sizes[axis] = result.Type().Count() * x.Dim(axis) / x.Type().Count()
		pieces = append(pieces, b.box(x, starts, sizes, result))
		starts[axis] += sizes[axis]
	}
	return pieces
}

// asBox serves the slices whose strides are all 1.
func asBox(b builder, op *ir.Op) []*ir.Value {
	x := op.In(0)
	begin, known := op.In(1).Ints()
	if !known || len(begin) > x.Rank() {
		return nil
	}
	starts, sizes := append(begin, make([]int, x.Rank()-len(begin))...), op.Out(0).Shape()
	if op.Is(tfl.StridedSlice) {
		strides, _ := op.In(3).Ints()
		if !slices.Equal(slices.Compact(strides), []int{1}) || op.Int("ellipsis_mask")|op.Int("new_axis_mask") != 0 {
			return nil
		}
		for axis, start := range begin {
			if start < 0 {
				starts[axis] = max(start+x.Dim(axis), 0)
			}
			if op.Int("begin_mask")>>axis&1 == 1 {
				starts[axis] = 0
			}
			if op.Int("shrink_axis_mask")>>axis&1 == 1 {
				sizes = slices.Insert(sizes, axis, 1)
			}
		}
	}
	return one(b.box(x, starts, sizes, op.Out(0)))
}

func padAtRank4(b builder, op *ir.Op) []*ir.Value {
	margins, known := op.In(1).Ints()
	if !known || op.In(0).Rank() >= 4 {
		return nil
	}
	x, shape := b.reshape(op.In(0), padded(op.In(0).Shape(), 1, 4)...), op.Out(0).Shape()
	paddings := b.reshape(b.ints(padded(margins, 0, 8)...), 4, 2)
	y := b.op(tfl.Pad, x.Type().WithShape(padded(shape, 1, 4)...), x, paddings)
	return one(b.reshape(y, shape...))
}

func withFlatIndices(b builder, op *ir.Op) []*ir.Value {
	if op.Int("batch_dims") != 0 {
		return nil
	}
	x, count, shape := op.In(0), op.In(1).Type().Count(), op.In(0).Shape()
	shape[ir.Axis(op.Int("axis"), x.Rank())] = count
	y := b.MakeTyped(op.Def, op.Out(0).Type().WithShape(shape...), op.Attrs, x, b.reshape(op.In(1), count))
	return one(b.reshape(y, op.Out(0).Shape()...))
}

func asProduct(b builder, op *ir.Op) []*ir.Value {
	x, typ := op.In(0), op.Out(0).Type()
	if typ.Quant() != nil {
		return nil // The difference has no scale.
	}
	if op.Is(tfl.SquaredDifference) {
		x = b.op(tfl.Sub, typ, op.Operands()...)
	}
	return one(b.op(tfl.Mul, typ, x, x))
}

func asSums(b builder, op *ir.Op) []*ir.Value {
	sum := op.In(0)
	for _, term := range op.Operands()[1:] {
		sum = b.op(tfl.Add, op.Out(0).Type(), sum, term)
	}
	return one(sum)
}

func asConvolution(b builder, op *ir.Op) []*ir.Value {
	weights, result := op.In(1), op.Out(0)
	isHybrid := (weights.Type().Quant() == nil) != (result.Type().Quant() == nil)
	if weights.Constant() == nil || tfl.Absent(op.In(2)) || isHybrid {
		return nil
	}
	units, depth := weights.Dim(0), weights.Dim(1)
	rows := result.Type().Count() / units
	attrs := tfl.Conv2D.Attrs.With("stride_h", tfl.I32(1)).With("stride_w", tfl.I32(1))
	attrs = attrs.With(tfl.Activation, op.Attr(tfl.Activation))
	image, filter := b.reshape(op.In(0), 1, 1, rows, depth), b.reshape(weights, units, 1, 1, depth)
	y := b.MakeTyped(tfl.Conv2D, result.Type().WithShape(1, 1, rows, units), attrs, image, filter, op.In(2))
	return one(b.reshape(y, result.Shape()...))
}

// option is one way to run an op on one target.
type option struct {
	target int
	form   form // Nil for the op as it is.
	time   float64
}

// optionOn returns the fastest way that a target has to run an op, or why it has none. The host needs no other form.
func optionOn(t *Target, index int, op *ir.Op) (best option, refusal string) {
	if refusal = t.refusal(op); refusal == "" {
		return option{index, nil, t.time(op)}, ""
	}
	isEmptyOrDynamic := func(v *ir.Value) bool { return !tfl.Absent(v) && v.Type().Count() <= 0 }
	if slices.ContainsFunc(slices.Concat(op.Operands(), op.Results()), isEmptyOrDynamic) {
		return best, refusal
	}
	for _, f := range forms[op.Def] {
		if time, fits := trial(t, f, op); fits && (refusal != "" || time < best.time) {
			best, refusal = option{index, f, time}, ""
		}
	}
	return best, refusal
}

// trial builds a form apart from the program. It must suit the stock kernels too, which run it where the device
// is missing.
func trial(t *Target, f form, op *ir.Op) (time float64, fits bool) {
	block := ir.NewBlock()
	defer func() {
		for block.Last() != nil {
			block.Last().Erase()
		}
	}()
	if diag.Attempt(op.Loc, func() { fits = f(builder{ir.AtEnd(block, op.Loc)}, op) != nil }) != nil {
		return 0, false
	}
	for _, step := range cost.Steps(block) {
		_, err := tfl.BuiltinOf(step).Version(step)
		time, fits = time+t.time(step), fits && diag.Refusal(err) == nil && t.refusal(step) == ""
	}
	return time, fits
}
