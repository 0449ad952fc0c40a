package fromstablehlo

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// resizing records that a value is source, with some axes resized bilinearly, and then transposed by order.
type resizing struct {
	source *ir.Value
	shape  []int // Of the source, once resized.
	order  []int
}

// resize recognizes a product with a matrix that interpolates, which is how JAX resizes each axis of an
// image. It returns nil for any other.
func (r raising) resize(d hlo.Dot) *ir.Value {
	if len(d.LhsBatching) > 0 || len(d.LhsContracting) != 1 || r.typ().Elem() != ir.F32 {
		return nil
	}
	contracted := []int{d.LhsContracting[0], d.RhsContracting[0]}
	for side, matrix := range r.in {
		x, axis := r.in[1-side], contracted[1-side]
		if x.Rank() < 3 || x.Elem() != ir.F32 || !r.interpolates(matrix, contracted[side]) {
			continue
		}
		so, again := r.resized[x]
		if !again || len(so.axes()) > 1 || so.axes()[0] == so.order[axis] {
			so = resizing{x, x.Shape(), dense.Iota(x.Rank())}
		}
		so.shape = slices.Clone(so.shape)
		so.shape[so.order[axis]] = matrix.Dim(1 - contracted[side])
		kept := slices.Delete(slices.Clone(so.order), axis, axis+1)
		so.order = slices.Insert(kept, side*len(kept), so.order[axis])
		y := r.Transpose(r.bilinear(so), so.order...)
		r.resized[y] = so
		return y
	}
	return nil
}

// axes returns those of the source that change.
func (so resizing) axes() []int {
	unchanged := func(axis int) bool { return so.shape[axis] == so.source.Dim(axis) }
	return slices.DeleteFunc(dense.Iota(len(so.shape)), unchanged)
}

func (b builder) bilinear(so resizing) *ir.Value {
	axes := so.axes()
	others := hlo.OtherAxes(len(so.shape), axes)
	order := slices.Concat(others[:1], axes, others[1:])
	x := b.Transpose(so.source, order...)
	sizes := b.Dims(x)
	copy(sizes[1:], b.Sizes(dense.Pick(so.shape, axes)...))
	image := b.regroup(x, 1, 1, len(axes)-1, len(others)-1)
	size := append(dense.Pick(so.shape, axes), 1)[:2]
	y := b.Make(tf.ResizeBilinear, ir.Attrs{"half_pixel_centers": true}, image, b.Int32s(size...))
	return b.Transpose(b.Reshape(y, sizes...), dense.Inverse(order)...)
}

// interpolates reports whether a matrix holds the weights of linear interpolation between pixel centres.
func (r raising) interpolates(matrix *ir.Value, contracted int) bool {
	// A stored matrix is taken for weights, which are not read until they are written.
	resizes := matrix.Rank() == 2 && matrix.Elem() == ir.F32 && matrix.Dim(0) != matrix.Dim(1)
	isLarge := matrix.Constant() != nil && !matrix.Constant().Small()
	if !resizes || isLarge || r.valueOf(matrix) == nil {
		return false
	}
	from, to := matrix.Dim(contracted), matrix.Dim(1-contracted)
	// Positions are computed in float32, so their error grows with the size.
	tolerance := 2.5e-7 * float64(from)
	for i, weight := range dense.Numbers[float64](r.valueOf(matrix).Transpose(contracted, 1-contracted).Must()) {
		position := min(max((float64(i%to)+0.5)*float64(from)/float64(to)-0.5, 0), float64(from-1))
		if !(math.Abs(weight-max(1-math.Abs(position-float64(i/to)), 0)) <= tolerance) {
			return false
		}
	}
	return from > 0 && to > 0
}
