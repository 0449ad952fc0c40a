package tfliteops

import (
	"fmt"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// FuseLSTM runs last, since each state needs a FILL of its own. That clears it on every call, where the
// kernel by itself would carry it over.
var FuseLSTM = &ir.Pass{
	Name: "fuse-lstm", Optional: true,
	Doc:      "Turns a loop of builtins that computes an LSTM of known sizes into UNIDIRECTIONAL_SEQUENCE_LSTM.",
	Patterns: []ir.Pattern{drafting("fuse-lstm", fusedLSTM, tfl.While)},
}

// lstmLoop is what is known so far of a loop. Its methods throw at the first thing that an LSTM would not have.
type lstmLoop struct {
	*ir.Op
	body *ir.Block
	// The positions of the two states among the carried values.
	output, cell int
	// gates holds the part of the weights' rows that each gate has.
	gates                     [4]int
	sequence                  *ir.Value
	weights, recurrentWeights *ir.Value
	biases                    []*ir.Value
}

func fusedLSTM(b builder, op *ir.Op) []*ir.Value {
	l := &lstmLoop{Op: op, body: op.Regions()[1]}
	l.output = slices.IndexFunc(l.body.Returned(), func(v *ir.Value) bool { return v.From(tfl.Mul) != nil })
	only(op.IsPure() && l.output >= 0)
	l.matchCell()
	shape := staticShape(l.sequence)
	only(len(shape) == 3 && shape[0] > 0 && l.tripCount(op.Regions()[0].Returned()[0]) == shape[0])
	steps, batch, units := shape[0], shape[1], staticDim(l.recurrentWeights, 1)
	for _, state := range []*ir.Value{op.In(l.output), op.In(l.cell)} {
		fill := state.From(tfl.Fill)
		isZero := tfbuild.Is(state, 0) || fill != nil && tfbuild.Is(fill.In(1), 0)
		only(slices.Equal(state.Shape(), []int{batch, units}) && isZero)
	}
	outputs := b.MakeTyped(tfl.UnidirectionalSequenceLSTM, ir.Tensor(ir.F32, steps, batch, units),
		tfl.UnidirectionalSequenceLSTM.Attrs.With(tfl.Activation, "TANH").With("time_major", true),
		l.operands(b, batch, units)...)

	ints := func(values ...int) *ir.Value { return tfl.Vector(b.IR(), values...) }
	last := func() *ir.Value {
		oneStep := ir.Tensor(ir.F32, 1, batch, units)
		return b.MakeTyped(tfl.Slice, oneStep, nil, outputs, ints(steps-1, 0, 0), ints(1, batch, units))
	}
	results := make([]*ir.Value, len(op.Results()))
	for i, result := range op.Results() {
		switch {
		case len(result.Uses()) == 0:
		case i == l.output:
			stateType := ir.Tensor(ir.F32, batch, units)
			results[i] = b.MakeTyped(tfl.Reshape, stateType, tfl.Reshape.Attrs, last(), ints(batch, units))
		case l.collects(i, steps, batch, units) == steps:
			results[i] = outputs
		default:
			results[i] = last()
		}
	}
	return results
}

// plain returns the operands of the def, with no activation, that gives v.
func plain(v *ir.Value, def *ir.Def) []*ir.Value {
	op := v.From(def)
	only(op != nil && activationOf(op) == "NONE")
	return op.Operands()
}

// factors returns what a sigmoid is taken of, and what that is multiplied by to give v.
func factors(v *ir.Value) (gate, other *ir.Value) {
	operands := plain(v, tfl.Mul)
	i := slices.IndexFunc(operands, func(x *ir.Value) bool { return x.From(tfl.Logistic) != nil })
	only(i >= 0)
	return operands[i].Producer().In(0), operands[1-i]
}

func (l *lstmLoop) matchCell() {
	var gates [4]*ir.Value
	var squashed *ir.Value
	gates[outputGate], squashed = factors(l.body.Returned()[l.output])
	cell := plain(squashed, tfl.Tanh)[0]
	l.cell = slices.Index(l.body.Returned(), cell)
	only(l.cell >= 0)
	for _, term := range plain(cell, tfl.Add) {
		if gate, other := factors(term); other == l.body.Args()[l.cell] {
			gates[forgetGate] = gate
		} else {
			gates[inputGate], gates[cellGate] = gate, plain(other, tfl.Tanh)[0]
		}
	}
	split := gates[outputGate].From(tfl.Split)
	only(split != nil && len(split.Results()) == len(gates))
	only(split.In(1).Rank() == 2 && ir.Axis(constantInts(split.In(0))[0], 2) == 1)
	for i, gate := range gates {
		only(gate != nil && gate.Producer() == split)
		l.gates[i] = gate.Index()
	}
	l.matchSum(split.In(1), staticDim(split.In(1), 1))
	only(l.weights != nil && l.recurrentWeights != nil)
}

// matchSum takes the gates' sum apart into its two products and its biases.
func (l *lstmLoop) matchSum(v *ir.Value, width int) {
	switch {
	case tfl.Absent(v):
	case v.Constant() != nil:
		only(isRow(v, width))
		l.biases = append(l.biases, v)
	case v.From(tfl.Reshape) != nil: // Keras drops the batch axis of a term if its size is 1.
		term := v.Producer().In(0)
		only(isRow(v, width) && isRow(term, width))
		l.matchSum(term, width)
	case v.From(tfl.Add) != nil:
		for _, term := range plain(v, tfl.Add) {
			l.matchSum(term, width)
		}
	default:
		operands := plain(v, tfl.FullyConnected)
		only(operands[1].Constant() != nil && operands[1].Elem() == ir.F32 && operands[1].Dim(0) == width)
		if l.matchSum(operands[2], width); operands[0] == l.body.Args()[l.output] {
			only(l.recurrentWeights == nil)
			l.recurrentWeights = operands[1]
			return
		}
		read := plain(operands[0], tfl.Gather)
		only(l.weights == nil && operands[0].Producer().Int("axis") == 0)
		only(l.counts(read[1]) && read[0].Block() != l.body)
		l.sequence, l.weights = read[0], operands[1]
	}
}

func isRow(v *ir.Value, width int) bool {
	return v.Rank() > 0 && v.Dim(-1) == width && v.Type().Count() == width
}

// counts reports whether v is an argument of either region that counts the iterations from 0.
func (l *lstmLoop) counts(v *ir.Value) bool {
	if v.Producer() != nil || v.Block().Parent() != l.Op || v.Rank() != 0 || !tfbuild.Is(l.In(v.Index()), 0) {
		return false
	}
	next := plain(l.body.Returned()[v.Index()], tfl.Add)
	return next[0] == l.body.Args()[v.Index()] && tfbuild.Is(next[1], 1)
}

// tripCount returns for how many iterations a condition holds.
func (l *lstmLoop) tripCount(condition *ir.Value) int {
	if both := condition.From(tfl.LogicalAnd); both != nil {
		return min(l.tripCount(both.In(0)), l.tripCount(both.In(1)))
	}
	operands := plain(condition, tfl.Less)
	only(l.counts(operands[0]))
	return constantInts(operands[1])[0]
}

// collects returns how many of the last outputs a carried value ends with: all of them, or one.
func (l *lstmLoop) collects(index, steps, batch, units int) int {
	update := plain(l.body.Returned()[index], tfl.DynamicUpdateSlice)
	only(update[0] == l.body.Args()[index] && unviewed(update[1]) == l.body.Returned()[l.output])
	only(slices.Equal(update[1].Shape(), []int{1, batch, units}))
	if slices.Equal(update[0].Shape(), []int{1, batch, units}) {
		return 1
	}
	start := plain(update[2], tfl.Pad)
	only(slices.Equal(update[0].Shape(), []int{steps, batch, units}))
	only(l.counts(unviewed(start[0])) && slices.Equal(constantInts(start[1]), []int{0, 2}))
	return steps
}

func unviewed(v *ir.Value) *ir.Value {
	for v.From(tfl.Reshape) != nil {
		v = v.Producer().In(0)
	}
	return v
}

func (l *lstmLoop) operands(b builder, batch, units int) []*ir.Value {
	operands := slices.Repeat([]*ir.Value{tfl.None(b.IR())}, layerNorms+len(l.gates))
	operands[0] = l.sequence
	bias := make([]float32, len(l.gates)*units)
	for _, term := range l.biases {
		for i, value := range dense.Values[float32](term.Constant().Must()) {
			bias[i] += value
		}
	}
	for gate, part := range l.gates {
		operands[inputWeights+gate] = tfl.Constant(b.IR(), rowsOf(l.weights.Constant(), part*units, units))
		operands[recurrentWeights+gate] = tfl.Constant(b.IR(), rowsOf(l.recurrentWeights.Constant(), part*units, units))
		operands[gateBiases+gate] = tfl.Constant(b.IR(), ir.ConstantOf(dense.Vector(bias[part*units:][:units]...)))
	}
	for _, state := range []int{outputState, cellState} {
		zero := tfl.Constant(b.IR(), ir.ConstantOf(tensor.Scalar[float32](0)))
		stateType := ir.Tensor(ir.F32, batch, units)
		operands[state] = b.MakeTyped(tfl.Fill, stateType, nil, tfl.Vector(b.IR(), batch, units), zero)
	}
	return operands
}

func rowsOf(matrix *ir.Constant, first, count int) *ir.Constant {
	columns := matrix.Type().Shape()[1]
	typ := matrix.Type().WithShape(count, columns)
	return ir.Recipe(typ, fmt.Sprint("rows from ", first), func(in []*tensor.Tensor) *tensor.Tensor {
		return dense.Strided(in[0], first*columns, []int{count, columns}, []int{columns, 1})
	}, matrix)
}
