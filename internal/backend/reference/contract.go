package reference

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// shortSum is the most terms that are added as the specification writes it, rounding at every step. In a
// longer sum every device has its own order, and the exact total is the fairest judge of them.
const shortSum = 8

// productAdder returns what adds to sums the product of a vector and the matrix whose rows start stride
// apart, for sums that come to have so many terms.
func productAdder[T wide](dtype tensor.DType, terms int) func(sums, vector, matrix []T, stride int) {
	if round := rounding[T](dtype); round != nil && terms <= shortSum {
		return func(sums, vector, matrix []T, stride int) {
			for k, x := range vector {
				for j, y := range matrix[k*stride:][:len(sums)] {
					sums[j] = round(sums[j] + round(x*y))
				}
			}
		}
	}
	return func(sums, vector, matrix []T, stride int) {
		for k, x := range vector {
			for j, y := range matrix[k*stride:][:len(sums)] {
				sums[j] += x * y
			}
		}
	}
}

func dotGeneral(c call) *tensor.Tensor {
	return byKind(c.dtype(), dotAs[int64], dotAs[uint64], dotAs[float64], dotAs[complex128])(c)
}

func dotAs[T wide](c call) *tensor.Tensor {
	lhs, rhs, d := c.in[0], c.in[1], hlo.DotOf(c.op)
	lhsFree, rhsFree := d.LhsFree(lhs.Rank()), d.RhsFree(rhs.Rank())
	count := func(t *tensor.Tensor, axes []int) int { return dense.Count(dense.Pick(t.Shape(), axes)) }
	batch, depth := count(lhs, d.LhsBatching), count(lhs, d.LhsContracting)
	rows, columns := count(lhs, lhsFree), count(rhs, rhsFree)
	left := widen[T](permuted(lhs, slices.Concat(d.LhsBatching, lhsFree, d.LhsContracting)))
	right := widen[T](permuted(rhs, slices.Concat(d.RhsBatching, d.RhsContracting, rhsFree)))
	sums, addProduct := make([]T, batch*rows*columns), productAdder[T](c.dtype(), depth)
	for row := range batch * rows {
		c.checkCancelled()
		addProduct(sums[row*columns:][:columns], left[row*depth:][:depth], right[row/rows*depth*columns:], columns)
	}
	return narrow(c.dtype(), sums, c.shape())
}

func convolution(c call) *tensor.Tensor {
	return byKind(c.dtype(), convolveAs[int64], convolveAs[uint64], convolveAs[float64], convolveAs[complex128])(c)
}

// convolveAs computes in NHWC and HWIO.
func convolveAs[T wide](c call) *tensor.Tensor {
	conv := hlo.ConvOf(c.op)
	var flipped []int
	for axis, flip := range conv.Reversed {
		if flip {
			flipped = append(flipped, axis)
		}
	}
	input := widen[T](permuted(c.in[0], conv.InputOrder()))
	kernel := widen[T](dense.Reverse(permuted(c.in[1], conv.KernelOrder()), flipped))
	spatial, shape := dense.Pick(c.in[0].Shape(), conv.InputSpatial), dense.Pick(c.shape(), conv.OutputOrder())
	batch, pixels, positions := shape[0], dense.Count(spatial), dense.Count(shape[1:len(shape)-1])
	features, depth, outputs := c.in[0].Dim(conv.InputFeature), c.in[1].Dim(conv.KernelInput), shape[len(shape)-1]
	groups := conv.FeatureGroups * conv.BatchGroups
	width := outputs / groups
	// Each group reads its own run of either the features or the batch.
	groupStride := depth
	if conv.BatchGroups > 1 {
		groupStride = batch * pixels * features
	}
	sums, zeros := make([]T, dense.Count(shape)), make([]T, depth)
	addProduct := productAdder[T](c.dtype(), depth*dense.Count(conv.Sizes))
	c.slide(conv.Window, spatial, func(position int, taps []int) {
		for item := range batch {
			row := sums[(item*positions+position)*outputs:]
			for tap, pixel := range taps {
				for group := 0; group < groups && depth > 0; group++ {
					vector := zeros // Padding is multiplied too, which shows if a weight is not finite.
					if pixel != outside {
						vector = input[(item*pixels+pixel)*features+group*groupStride:][:depth]
					}
					addProduct(row[group*width:][:width], vector, kernel[tap*depth*outputs+group*width:], outputs)
				}
			}
		}
	})
	return permuted(narrow(c.dtype(), sums, shape), inverse(conv.OutputOrder()))
}
