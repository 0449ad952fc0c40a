package cpu_test

import (
	"testing"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestWeightsOfSeveralPieces(t *testing.T) {
	const terms, columns = 523, 531
	g := newGraph(1)
	x, integers := g.input(2, terms), g.centred(g.feed(g.extremes(tensor.Int8, 2, terms)))
	byColumns := func(w *tensor.Tensor) *ir.Value { return g.Constant(ir.ConstantOf(w).Transpose(1, 0)) }
	narrow := g.Transpose(g.Convert(g.ConstantOf(g.extremes(tensor.Int8, columns, terms)), ir.I32), 1, 0)
	g.check(t, 0,
		g.MatMul(x, g.weights(terms, columns)),
		g.MatMul(x, byColumns(g.random(tensor.Float32, columns, terms))),
		g.MatMul(integers, narrow))
}

func TestEncodedWeightsOfSeveralPieces(t *testing.T) {
	const terms, columns = 512, 531
	for name, form := range storedForms {
		t.Run(name, func(t *testing.T) {
			g := newGraph(1)
			g.check(t, 0, g.MatMul(g.input(1, terms), g.Constant(g.encoded(form, columns, terms).Transpose(1, 0))))
		})
	}
}
