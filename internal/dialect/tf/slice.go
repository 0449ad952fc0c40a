package tf

import (
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that read or write one box of a tensor.
var (
	Slice = pure(ir.Def{
		Name:   "Slice",
		Doc:    "The box of a size at begin. A size of -1 reaches the end of its axis.",
		Ports:  "input: T, begin: Index, size: Index -> output: T",
		Static: []string{"begin", "size"},
		Infer:  inferSlice,
		StaticIf: func(op *ir.Op, port string) bool {
			sizes, known := op.In(2).Ints()
			return port == "size" || !known || slices.Contains(sizes, -1)
		},
	})
	StridedSlice = strided(ir.Def{
		Name:  "StridedSlice",
		Doc:   "Python's indexing: ranges with steps, single indices, new axes and an ellipsis.",
		Ports: "input: T, begin: Index, end: Index, strides: Index -> output: T",
		Infer: withShape(inferStridedSlice),
	})
	StridedSliceGrad = strided(ir.Def{
		Name:   "StridedSliceGrad",
		Doc:    "Zeros of a shape, with dy where StridedSlice would read.",
		Ports:  "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T",
		Static: []string{"shape"},
		Infer:  shapedBy(0),
	})
	TensorStridedSliceUpdate = strided(ir.Def{
		Name:  "TensorStridedSliceUpdate",
		Doc:   "The input, with value broadcast to where StridedSlice would read.",
		Ports: "input: T, begin: Index, end: Index, strides: Index, value: T -> output: T",
		Infer: likeInput,
	})
	XlaDynamicUpdateSlice = pure(ir.Def{
		Name:  "XlaDynamicUpdateSlice",
		Doc:   "The input with update written at indices, which are clamped so that it fits.",
		Ports: "input: T, update: T, indices: Tindices -> output: T",
		Infer: likeInput,
	})
)

func inferSlice(c *ir.Inference) {
	rank := max(c.Op.In(0).Rank(), c.Op.In(1).Type().Count(), c.Op.In(2).Type().Count())
	sizes, ok := c.Partial(2)
	if rank < 0 {
		return
	} else if !ok {
		sizes = partialsOf(ir.DynamicShape(rank))
	}
	shape, begin := c.ShapeOfRank(0, rank), sizesOfLength(c, 1, rank)
	diag.Require(len(sizes) == rank, "%d sizes are given for rank %d", len(sizes), rank)
	for axis, size := range sizes {
		whole, start := shape[axis], begin[axis]
		fits := !size.Known || size.Value >= -1 && (whole < 0 || max(start, 0)+max(size.Value, 0) <= whole)
		diag.Require(fits, "%d elements from %d do not fit axis %d of size %d", size.Value, max(start, 0), axis, whole)
		switch {
		case size != knownElement(-1):
			shape[axis] = size.Size()
		case start >= 0 && whole >= 0:
			shape[axis] = whole - start
		case start != 0:
			shape[axis] = ir.Dynamic
		}
	}
	c.Set(0, shape...)
	if elements, ok := vectorElements(c, 0); ok && begin[0] >= 0 && shape[0] >= 0 {
		setElements(c, 0, elements[begin[0]:begin[0]+shape[0]])
	}
}

func strided(def ir.Def) *ir.Def {
	def.Attrs = ir.Attrs{"begin_mask": 0, "end_mask": 0, "ellipsis_mask": 0, "new_axis_mask": 0, "shrink_axis_mask": 0}
	def.Static = append(def.Static, "begin", "end", "strides")
	def.StaticIf = func(op *ir.Op, port string) bool {
		return port != "begin" && port != "end" || hasBound(op, port+"_mask")
	}
	return pure(def)
}

// hasBound reports whether some range of a strided slice has a bound that this mask does not waive.
// Single indices decide no shape, so they can wait until the program runs.
func hasBound(op *ir.Op, mask string) bool {
	items := max(op.In(1).Type().Count(), op.In(3).Type().Count())
	ignored := op.Int(mask) | op.Int("ellipsis_mask") | op.Int("new_axis_mask") | op.Int("shrink_axis_mask")
	return items < 0 || items > bits.TrailingZeros(uint(^ignored))
}

// SliceAxis specifies what a strided slice takes from one axis of its input.
type SliceAxis struct {
	Start  int  // The first index, which is never negative; ir.Dynamic if it is not known.
	Count  int  // It may be dynamic.
	Stride int  // 0 if it is not known.
	Shrink bool // The axis is indexed, and the result lacks it.
	Item   int  // The position in begin, end and strides that applies to the axis, or -1 if none does.
}

// Slicing is a strided slice with its masks, ellipsis and negative indices resolved.
type Slicing struct {
	Axes  []SliceAxis // One for each axis of the input.
	Shape []int       // The result's: the counts, without shrunk axes and with new ones.
}

// SlicingOf resolves the strided slice in an op's operands 1 to 3 and its masks, for an input of this
// shape. What is not constant stays dynamic. It reports false if even the number of items is not known.
func SlicingOf(op *ir.Op, shape []int) (Slicing, bool) {
	constants := func(operand int) ([]ir.Partial, bool) { return (*ir.Facts)(nil).Partial(op.In(operand)) }
	return resolveSlicing(op, shape, constants)
}

// SlicingAt is SlicingOf for operands that have these values.
func SlicingAt(op *ir.Op, shape, begin, end, strides []int) Slicing {
	operands := [][]int{1: begin, 2: end, 3: strides}
	slicing, _ := resolveSlicing(op, shape, func(operand int) ([]ir.Partial, bool) {
		return dense.Map(operands[operand], knownElement), true
	})
	return slicing
}

func resolveSlicing(op *ir.Op, shape []int, read func(operand int) ([]ir.Partial, bool)) (s Slicing, ok bool) {
	begin, beginOK := read(1)
	end, endOK := read(2)
	strides, stridesOK := read(3)
	if !beginOK || !endOK || !stridesOK {
		return s, false
	}
	sameLength := len(begin) == len(strides) && len(end) == len(strides)
	diag.Require(sameLength, "begin, end and strides have %d, %d and %d items", len(begin), len(end), len(strides))
	items := 1<<len(strides) - 1
	ellipsis := op.Int("ellipsis_mask") & items
	newAxes := op.Int("new_axis_mask") & items &^ ellipsis
	indexed := len(strides) - bits.OnesCount(uint(ellipsis|newAxes))
	diag.Require(bits.OnesCount(uint(ellipsis)) <= 1, "a slice can have only one ellipsis")
	diag.Require(indexed <= len(shape), "%d axes are indexed, but the tensor has rank %d", indexed, len(shape))
	keepWhole := func(count int) {
		for _, size := range shape[len(s.Axes):][:count] {
			s.Axes, s.Shape = append(s.Axes, SliceAxis{Count: size, Stride: 1, Item: -1}), append(s.Shape, size)
		}
	}
	for item, stride := range strides {
		has := func(mask string) bool { return op.Int(mask)>>item&1 == 1 }
		switch {
		case has("ellipsis_mask"):
			keepWhole(len(shape) - indexed)
		case has("new_axis_mask"):
			s.Shape = append(s.Shape, 1)
		case has("shrink_axis_mask"):
			diag.Require(!stride.Known || stride.Value > 0, "a single index cannot have the stride %d", stride.Value)
			s.Axes = append(s.Axes, SliceAxis{resolveIndex(begin[item], shape, len(s.Axes)), 1, 1, true, item})
		default:
			from := bound{begin[item], has("begin_mask")}
			to := bound{end[item], has("end_mask")}
			axis := resolveRange(shape[len(s.Axes)], from, to, stride)
			axis.Item = item
			s.Axes, s.Shape = append(s.Axes, axis), append(s.Shape, axis.Count)
		}
	}
	keepWhole(len(shape) - len(s.Axes))
	return s, true
}

func resolveIndex(index ir.Partial, shape []int, axis int) int {
	size := shape[axis]
	if !index.Known || size < 0 {
		return max(index.Size(), ir.Dynamic)
	}
	diag.Require(index.Value >= -size && index.Value < size,
		"index %d is out of range for axis %d of size %d", index.Value, axis, size)
	return (index.Value + size) % size
}

// bound is one end of a range. A masked one reaches as far as it can.
type bound struct {
	ir.Partial
	masked bool
}

func resolveRange(size int, begin, end bound, stride ir.Partial) SliceAxis {
	axis := SliceAxis{Start: ir.Dynamic, Count: ir.Dynamic}
	if !stride.Known {
		return axis
	}
	axis.Stride = stride.Value
	diag.Require(axis.Stride != 0, "a slice's stride cannot be 0")
	if axis.Stride > 0 && (begin.masked || begin.Partial == knownElement(0)) {
		axis.Start, begin.masked = 0, true
	}
	if size < 0 || !begin.masked && !begin.Known || !end.masked && !end.Known {
		toEnd := end.masked || axis.Stride > 0 && size < ir.Dynamic && end.Partial == ir.PartialOf(size)
		if begin.masked && toEnd && max(axis.Stride, -axis.Stride) == 1 {
			axis.Count = size
		}
		return axis
	}
	first, last := 0, size // Where a range of this direction starts and stops at most.
	if axis.Stride < 0 {
		first, last = size-1, -1
	}
	place := func(b bound, farthest int) int {
		if b.masked {
			return farthest
		} else if b.Value < 0 {
			b.Value += size
		}
		return min(max(b.Value, min(first, last)), max(first, last))
	}
	start, stop := place(begin, first), place(end, last)
	axis.Start, axis.Count = 0, 0
	if distance := stop - start; distance != 0 && distance < 0 == (axis.Stride < 0) {
		axis.Start, axis.Count = start, (max(distance, -distance)-1)/max(axis.Stride, -axis.Stride)+1
	}
	return axis
}

func inferStridedSlice(c *ir.Inference, shape []int) {
	s, ok := resolveSlicing(c.Op, shape, c.Partial)
	if !ok {
		return
	}
	c.Set(0, s.Shape...)
	if elements, ok := vectorElements(c, 0); ok && s.Axes[0].Start >= 0 && s.Axes[0].Count >= 0 {
		picked := make([]ir.Partial, s.Axes[0].Count)
		for i := range picked {
			picked[i] = elements[s.Axes[0].Start+i*s.Axes[0].Stride]
		}
		setElements(c, 0, picked)
	}
}
