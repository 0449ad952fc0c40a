//go:build !amd64

package quant

func (l *lanes) combineFast(factors, rows strided, count int) { l.combinePlain(factors, rows, count) }
