package host

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// What lists and arrays share: tensors as the rows of larger ones, with nil for those that are not set.

// maxListLength keeps a stray number from claiming gigabytes for a list's slots.
const maxListLength = 1 << 26

func checkLength(length int) int {
	if length < 0 || length > maxListLength {
		diag.Throwf("a list cannot have %d elements: the range is 0 to %d", length, maxListLength)
	}
	return length
}

func checkIndex(index, length int) int {
	if index < 0 || index >= length {
		diag.Throwf("index %d is out of range for a list of %d elements", index, length)
	}
	return index
}

// statedShape reads an element_shape operand, which is the scalar -1 for an unknown rank.
func statedShape(t *tensor.Tensor) ir.Shape {
	if t.Rank() == 0 {
		return ir.Shape{}
	}
	return ir.Shape{Ranked: true, Sizes: dense.Ints(t)}
}

// mergeShapes returns all that two shapes say, and throws if they disagree.
func mergeShapes(a, b ir.Shape) ir.Shape {
	switch {
	case !a.Ranked:
		return b
	case !b.Ranked:
		return a
	}
	return ir.Shape{Ranked: true, Sizes: ir.SameShape(a.Sizes, b.Sizes)}
}

func checkElement(shape ir.Shape, item *tensor.Tensor) *tensor.Tensor {
	fits := !shape.Ranked || item.Rank() == len(shape.Sizes)
	for axis, size := range shape.Sizes {
		fits = fits && (size < 0 || size == item.Dim(axis))
	}
	if !fits {
		diag.Throwf("an element of shape %v does not fit a list whose elements are %v", item.Shape(), tensor.Shape(shape.Sizes))
	}
	return item
}

// commonShape returns the shape of the items that are set, or else the stated one, which must be whole.
func commonShape(stated ir.Shape, items []*tensor.Tensor) []int {
	for _, item := range items {
		if item != nil {
			checkElement(stated, item)
			if !stated.Ranked || slices.Contains(stated.Sizes, ir.Dynamic) {
				stated = ir.Shape{Ranked: true, Sizes: item.Shape()}
			}
		}
	}
	if !stated.Ranked || slices.Contains(stated.Sizes, ir.Dynamic) {
		diag.Throw(diag.Errorf("no element of the list is set, and their shape is not wholly known").Fix("give the list an element_shape"))
	}
	return stated.Sizes
}

// viewOf returns a tensor that shares the elements of t from first on.
func viewOf(t *tensor.Tensor, first int, shape []int) *tensor.Tensor {
	end := first + dense.Count(shape)
	if t.DType() == tensor.String {
		return dense.Of(dense.Values[string](t)[first:end:end], shape...)
	}
	size := t.DType().Size()
	return diag.Must(tensor.FromBytes(t.DType(), t.Bytes()[first*size:end*size:end*size], shape...))
}

func unstack(t *tensor.Tensor) []*tensor.Tensor {
	diag.Require(t.Rank() > 0, "a scalar has no rows to make a list of")
	shape := t.Shape()[1:]
	items := make([]*tensor.Tensor, checkLength(t.Dim(0)))
	for i := range items {
		items[i] = viewOf(t, i*dense.Count(shape), shape)
	}
	return items
}

func splitRows(t *tensor.Tensor, lengths []int) []*tensor.Tensor {
	diag.Require(t.Rank() > 0, "a scalar has no rows to make a list of")
	shape, first := t.Shape(), 0
	items := make([]*tensor.Tensor, len(lengths))
	for i, length := range lengths {
		diag.Require(length >= 0 && length <= t.Dim(0)-first, "the lengths %v do not add up to the tensor's %d rows", lengths, t.Dim(0))
		shape[0] = length
		items[i] = viewOf(t, first*dense.Count(shape[1:]), shape)
		first += length
	}
	diag.Require(first == t.Dim(0), "the lengths %v do not add up to the tensor's %d rows", lengths, t.Dim(0))
	return items
}

func stack(dtype tensor.DType, stated ir.Shape, items []*tensor.Tensor) *tensor.Tensor {
	shape := commonShape(stated, items)
	stacked, row := zeros(dtype, slices.Concat([]int{len(items)}, shape)...), dense.Count(shape)
	for i, item := range items {
		if item != nil {
			dense.Copy(stacked, i*row, checkDType(item, dtype), 0, row)
		}
	}
	return stacked
}

// concatenate joins items along their first axis. One that is not set has its length from unset.
func concatenate(dtype tensor.DType, rowShape ir.Shape, items []*tensor.Tensor, unset func(index int) int) (joined, lengths *tensor.Tensor) {
	sizes, total := make([]int, len(items)), 0
	for i, item := range items {
		if item == nil {
			sizes[i] = unset(i)
			diag.Require(sizes[i] >= 0, "element %d of the list is not set, and its length is not known", i)
		} else {
			diag.Require(item.Rank() > 0, "element %d of the list is a scalar, which cannot be concatenated", i)
			sizes[i], rowShape = item.Dim(0), mergeShapes(rowShape, ir.Shape{Ranked: true, Sizes: item.Shape()[1:]})
		}
		total += sizes[i]
	}
	shape := commonShape(rowShape, nil)
	joined = zeros(dtype, slices.Concat([]int{total}, shape)...)
	first := 0
	for i, item := range items {
		if item != nil {
			dense.Copy(joined, first, checkDType(item, dtype), 0, item.Len())
		}
		first += sizes[i] * dense.Count(shape)
	}
	return joined, dense.FromNumbers(tensor.Int64, sizes, len(sizes))
}

// rowShapeOf returns an element's shape without its first axis, and the size of that.
func rowShapeOf(element ir.Shape) (ir.Shape, int) {
	if len(element.Sizes) == 0 {
		return ir.Shape{}, ir.Dynamic
	}
	return ir.Shape{Ranked: true, Sizes: element.Sizes[1:]}, element.Sizes[0]
}

func checkDType(item *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if item.DType() != dtype {
		diag.Throwf("the list holds %v, but %v is asked for", item.DType(), dtype)
	}
	return item
}

// addItems adds two gradients, the first of which may be unset.
func addItems(a, b *tensor.Tensor) *tensor.Tensor {
	if a == nil {
		return b
	}
	shape, sum := ir.SameShape(a.Shape(), b.Shape()), dense.Numbers[float64](a)
	for i, x := range dense.Numbers[float64](b) {
		sum[i] += x
	}
	return dense.FromNumbers(a.DType(), sum, shape...)
}
