package dense

// TransposeWords copies a matrix of src to dst, where its columns become rows. The strides, which must be
// positive, are from one row to the next.
func TransposeWords(dst []uint32, dstStride int, src []uint32, srcStride, rows, columns int) {
	// Blocks of this many write whole cache lines, and read runs that a processor learns to fetch ahead.
	const blockRows, blockColumns = 16, 256
	wholeRows, wholeColumns := rows&^3, columns&^3
	for top := 0; top < wholeRows; top += blockRows {
		for left := 0; left < wholeColumns; left += blockColumns {
			for row := top; row < min(top+blockRows, wholeRows); row += 4 {
				squares := min(blockColumns, wholeColumns-left)
				transposeFour(dst[left*dstStride+row:], dstStride, src[row*srcStride+left:], srcStride, squares/4)
			}
		}
	}
	for row := range rows {
		first := wholeColumns
		if row >= wholeRows {
			first = 0
		}
		for column := first; column < columns; column++ {
			dst[column*dstStride+row] = src[row*srcStride+column]
		}
	}
}
