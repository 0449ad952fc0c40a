//go:build !amd64

package quantize

func (l *lanes) combineFast(factors, rows strided, count int) { l.combinePlain(factors, rows, count) }
