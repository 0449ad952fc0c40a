package decompose

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var cellRules = rules{
	tf.LSTMBlockCell: func(e expansion) []*ir.Value { return e.lstmStep(e.in(0), e.in(1), e.in(2)) },
	tf.BlockLSTM:     unrolledLSTM, tf.BlockLSTMV2: unrolledLSTM,
	tf.GRUBlockCell: func(e expansion) []*ir.Value {
		x, previous := e.in(0), e.in(1)
		gates := e.columns(e.Op(tf.Sigmoid, e.affine(x, previous, e.in(2), e.in(4))), 2)
		candidate := e.Op(tf.Tanh, e.affine(x, e.Mul(previous, gates[0]), e.in(3), e.in(5)))
		return append(gates, candidate, e.Add(e.Mul(gates[1], e.Sub(previous, candidate)), candidate))
	},
}

func (e expansion) affine(x, state, weights, bias *ir.Value) *ir.Value {
	return e.Add(e.Op(tf.MatMul, e.Concat(1, x, state), weights), bias)
}

// columns splits a matrix into equal parts.
func (e expansion) columns(x *ir.Value, parts int) []*ir.Value {
	return slices.Clone(e.Results(tf.Split, ir.Attrs{"num_split": parts}, e.Int32(1), x))
}

// lstmStep returns what an LSTMBlockCell does.
func (e expansion) lstmStep(x, cell, hidden *ir.Value) []*ir.Value {
	gates := e.columns(e.affine(x, hidden, e.op.Port("w")[0], e.op.Port("b")[0]), 4)
	if e.op.Is(tf.BlockLSTMV2) {
		gates[1], gates[2] = gates[2], gates[1]
	}
	gate := func(sum, cell *ir.Value, peephole string) *ir.Value {
		if e.op.Bool("use_peephole") {
			sum = e.Add(sum, e.Mul(cell, e.op.Port(peephole)[0]))
		}
		return e.Op(tf.Sigmoid, sum)
	}
	input := gate(gates[0], cell, "wci")
	candidate := e.Op(tf.Tanh, gates[1])
	forget := gate(e.Add(gates[2], e.op.Float("forget_bias")), cell, "wcf")
	cell = e.Add(e.Mul(input, candidate), e.Mul(forget, cell))
	if limit := e.op.Float("cell_clip"); limit > 0 {
		cell = e.clip(cell, -limit, limit)
	}
	output, squashed := gate(gates[3], cell, "wco"), e.Op(tf.Tanh, cell)
	return []*ir.Value{input, cell, forget, output, candidate, squashed, e.Mul(output, squashed)}
}

func unrolledLSTM(e expansion) []*ir.Value {
	steps, taken, cell, hidden := static(e.in(1), 0), e.ints(0)[0], e.in(2), e.in(3)
	diag.Require(taken >= 0 && taken <= steps, "seq_len_max is %d, but there are %d steps", taken, steps)
	need(steps > 0)
	series := make([][]*ir.Value, len(e.op.Results()))
	for t := range taken {
		results := e.lstmStep(e.at(e.in(1), 0, t), cell, hidden)
		cell, hidden = results[1], results[6]
		for i, result := range results {
			series[i] = append(series[i], result)
		}
	}
	rest := slices.Repeat([]*ir.Value{e.Op(tf.ZerosLike, cell)}, steps-taken)
	stacked := make([]*ir.Value, len(series))
	for i := range series {
		stacked[i] = e.Stack(0, append(series[i], rest...)...)
	}
	return stacked
}
