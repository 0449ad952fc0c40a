package dense

// transposeSquares transposes a row of at least one 4×4 square into a column of them. It needs only SSE2,
// which every amd64 has.
//
//go:noescape
func transposeSquares(dst *uint32, dstStride int, src *uint32, srcStride, squares int)

func transposeFour(dst []uint32, dstStride int, src []uint32, srcStride, squares int) {
	_, _ = dst[(4*squares-1)*dstStride+3], src[3*srcStride+4*squares-1]
	transposeSquares(&dst[0], dstStride, &src[0], srcStride, squares)
}
