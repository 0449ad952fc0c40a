package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Format specifies where an image's channels are: last, as in NHWC, or right after the batch.
type Format struct{ ChannelsFirst bool }

// FormatOf reads an op's data_format. An op without one has its channels last.
func FormatOf(op *ir.Op) Format {
	if op.Attr("data_format") == nil {
		return Format{}
	}
	if op.Attr("batch_dims") != nil { // Conv has words of its own, which serve any rank.
		return Format{Choice(op, "data_format", "CHANNELS_LAST", "CHANNELS_FIRST") == "CHANNELS_FIRST"}
	}
	return Format{Choice(op, "data_format", "NHWC", "NDHWC", "NCHW", "NCDHW")[1] == 'C'}
}

// Split takes apart a shape, or any list with an item for each axis.
func (f Format) Split(shape []int) (batch int, spatial []int, channels int) {
	if f.ChannelsFirst {
		return shape[0], slices.Clone(shape[2:]), shape[1]
	}
	return shape[0], slices.Clone(shape[1 : len(shape)-1]), shape[len(shape)-1]
}

// Join is the inverse of Split.
func (f Format) Join(batch int, spatial []int, channels int) []int {
	if f.ChannelsFirst {
		return slices.Concat([]int{batch, channels}, spatial)
	}
	return slices.Concat([]int{batch}, spatial, []int{channels})
}

// ChannelAxis returns the axis of the channels in a tensor of this rank.
func (f Format) ChannelAxis(rank int) int {
	if f.ChannelsFirst {
		return 1
	}
	return rank - 1
}

// Window is the geometry of a convolution or a pool. Each list has an item for each spatial axis.
type Window struct {
	Format
	Sizes              []int // They may be dynamic.
	Strides, Dilations []int
	Padding            string // VALID, SAME or EXPLICIT.
	Low, High          []int  // The padding if it is EXPLICIT, or else zeros; see Pads.
}

// WindowOf returns the window of a convolution, a pool or one of their gradients. A gradient has the
// window of its forward op. Sizes and strides that are operands must be constant. It throws for a pool
// across channels; see ChannelWindow.
func WindowOf(op *ir.Op) Window {
	w, ok := readWindow(op, func(operand int) ([]int, bool) { return op.In(operand).Ints() })
	diag.Require(ok, "the window of %s must be constant", op.Def.ShortName())
	return w
}

func readWindow(op *ir.Op, ints func(operand int) ([]int, bool)) (w Window, ok bool) {
	w = Window{Format: FormatOf(op), Padding: Choice(op, "padding", "VALID", "SAME", "EXPLICIT")}
	ok = true
	// list reads the first of names that the op has, as an attribute or an operand.
	list := func(names ...string) []int {
		for _, name := range names {
			if op.Attr(name) != nil {
				return op.Ints(name)
			} else if i := operandIndex(op, name); i >= 0 {
				values, known := ints(i)
				ok = ok && known
				return values
			}
		}
		return nil
	}
	strides, sizes, dilations := list("strides"), list("ksize", "ksizes"), list("dilations", "rates")
	if !ok {
		return w, false
	}
	rank := len(strides)
	spatial := func(values []int, name string, neutral int) []int {
		onePerAxis := len(values) == rank && rank >= 3
		diag.Require(onePerAxis, "%s has %d %s, which is not one for each axis", op.Def.ShortName(), len(values), name)
		batch, spatial, channels := w.Split(values)
		diag.Require(batch == neutral && channels == neutral,
			"%s must have %s of %d along the batch and the channels, but has %v",
			op.Def.ShortName(), name, neutral, values)
		diag.Require(slices.Min(spatial) >= neutral,
			"%s must have %s of %d or more, but has %v", op.Def.ShortName(), name, neutral, values)
		return spatial
	}
	w.Strides, w.Dilations = spatial(strides, "strides", 1), slices.Repeat([]int{1}, rank-2)
	if len(dilations) > 0 {
		w.Dilations = spatial(dilations, "dilations", 1)
	}
	w.Low, w.High = make([]int, rank-2), make([]int, rank-2)
	if w.Padding == "EXPLICIT" {
		low, high := Pairs(op.Ints("explicit_paddings"))
		w.Low, w.High = spatial(low, "paddings", 0), spatial(high, "paddings", 0)
	}
	if sizes != nil {
		w.Sizes = spatial(sizes, "window sizes", 1)
	} else {
		w.Sizes = filterSizes(op, rank-2)
	}
	return w, true
}

func filterSizes(op *ir.Op, count int) []int {
	filter := op.Out(0) // A filter's gradient has its shape.
	if i := operandIndex(op, "filter"); i >= 0 {
		filter = op.In(i)
	}
	if filter.Rank() < count {
		return ir.DynamicShape(count)
	}
	return filter.Shape()[:count]
}

// Span returns how many input elements the window reaches across along a spatial axis.
func (w Window) Span(axis int) int { return (w.Sizes[axis]-1)*w.Dilations[axis] + 1 }

// Output returns the spatial sizes of the result for those of the input. Any may be dynamic.
func (w Window) Output(input []int) []int {
	output := ir.DynamicShape(len(input))
	for axis, size := range input {
		stride, added := w.Strides[axis], w.Low[axis]+w.High[axis]+1-w.Span(axis)
		if w.Padding == "SAME" {
			added = 0
		} else if w.Sizes[axis] < 0 {
			continue
		}
		if size >= 0 {
			output[axis] = (size + added + stride - 1) / stride
			diag.Require(output[axis] >= 0,
				"a window that spans %d elements does not fit an axis of size %d", w.Span(axis), size)
		} else if stride == 1 && added == 0 {
			output[axis] = size
		}
	}
	return output
}

// Pads returns the padding before and after each spatial axis of an input, whatever its kind. An item is
// ir.Dynamic where it depends on a dynamic dimension.
func (w Window) Pads(input []int) (low, high []int) {
	low, high = slices.Clone(w.Low), slices.Clone(w.High)
	if w.Padding == "SAME" {
		for axis, size := range input {
			low[axis], high[axis] = ir.Dynamic, ir.Dynamic
			if w.Sizes[axis] >= 0 {
				low[axis], high[axis] = SamePadding(size, w.Span(axis), w.Strides[axis])
			}
		}
	}
	return low, high
}

// SamePadding returns what SAME puts before and after an axis; both are ir.Dynamic if that depends on an
// dynamic dimension.
func SamePadding(size, span, stride int) (low, high int) {
	if size < 0 && stride > 1 && span > 1 {
		return ir.Dynamic, ir.Dynamic
	}
	total := max(span-1-(max(size, 1)-1)%stride, 0)
	return total / 2, total - total/2
}
