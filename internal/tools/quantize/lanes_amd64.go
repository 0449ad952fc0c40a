package quantize

import "golang.org/x/sys/cpu"

func (l *lanes) combineFast(factors, rows strided, count int) {
	if cpu.X86.HasAVX {
		combineAVX(l, &factors.values[0], factors.stride, &rows.values[0], rows.stride, count)
	} else {
		l.combinePlain(factors, rows, count)
	}
}

//go:noescape
func combineAVX(sums *lanes, factors *float32, factorStride int, rows *float32, rowStride, count int)
