//go:build !amd64

package dense

func transposeFour(dst []uint32, dstStride int, src []uint32, srcStride, squares int) {
	a := src[:4*squares]
	b := src[srcStride:][:4*squares]
	c := src[2*srcStride:][:4*squares]
	d := src[3*srcStride:][:4*squares]
	for i := range a {
		*(*[4]uint32)(dst[i*dstStride:]) = [4]uint32{a[i], b[i], c[i], d[i]}
	}
}
