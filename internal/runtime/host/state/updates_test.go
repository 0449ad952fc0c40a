package state

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tostablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

type inventor struct{ *rand.Rand }

func (g inventor) ints(count, low, high int) []int {
	return dense.Map(dense.Iota(count), func(int) int { return low + g.IntN(high-low+1) })
}

func (g inventor) indices(values []int, shape ...int) *tensor.Tensor {
	return dense.FromNumbers(tensor.Int32, values, shape...)
}

func (g inventor) tensor(dtype tensor.DType, shape []int) *tensor.Tensor {
	choices := []float64{0, 1, 2, -3, 7, 100}
	if dtype == tensor.Float32 || dtype == tensor.Float64 {
		choices = append(choices, 0.1, 3e38, math.Inf(-1), math.NaN(), math.Copysign(0, -1))
	}
	return dense.FromNumbers(dtype, dense.Pick(choices, g.ints(dense.Count(shape), 0, len(choices)-1)), shape...)
}

// update returns an op that writes into x, and its other operands. Some of them are wrong.
func (g inventor) update(x *tensor.Tensor) (*ir.Def, ir.Attrs, []*tensor.Tensor) {
	rank, shape := x.Rank(), x.Shape()
	box := dense.Map(shape, func(size int) int { return g.IntN(size + 1) })
	switch g.IntN(4) {
	case 0:
		starts := g.indices(g.ints(rank, -1, 4), rank)
		return tf.XlaDynamicUpdateSlice, nil, []*tensor.Tensor{g.tensor(x.DType(), box), starts}
	case 1:
		starts := dense.Map(g.ints(rank, -1, 4), func(start int) *tensor.Tensor { return tensor.Scalar(int64(start)) })
		return stablehlo.DynamicUpdateSlice, nil, append([]*tensor.Tensor{g.tensor(x.DType(), box)}, starts...)
	case 2:
		items := g.IntN(rank + 1)
		attrs := ir.Attrs{"begin_mask": g.IntN(8), "end_mask": g.IntN(8), "shrink_axis_mask": g.IntN(8) & g.IntN(8)}
		begin, end := g.ints(items, -2, 2), g.ints(items, -2, 4)
		strides := dense.Pick([]int{1, 1, 2, -1, -2}, g.ints(items, 0, 4))
		var valueShape []int
		_ = diag.Try(diag.Location{}, func() {
			op := ir.NewOp(ir.State{Def: tf.TensorStridedSliceUpdate, Attrs: attrs})
			valueShape = tf.SlicingAt(op, shape, begin, end, strides).Shape
		})
		if g.IntN(3) == 0 { // It is broadcast.
			valueShape = valueShape[g.IntN(len(valueShape)+1):]
		}
		return tf.TensorStridedSliceUpdate, attrs, []*tensor.Tensor{
			g.indices(begin, items), g.indices(end, items), g.indices(strides, items), g.tensor(x.DType(), valueShape),
		}
	}
	scatters := []*ir.Def{
		tf.TensorScatterUpdate, tf.TensorScatterAdd, tf.TensorScatterSub, tf.TensorScatterMin, tf.TensorScatterMax,
	}
	batch, depth := g.ints(1+g.IntN(2), 0, 3), 1+g.IntN(rank)
	indices := g.indices(g.ints(dense.Count(batch)*depth, -g.IntN(8)/7, 1), append(slices.Clone(batch), depth)...)
	attrs := ir.Attrs{"bad_indices_policy": []string{"", "IGNORE"}[g.IntN(2)]}
	updates := g.tensor(x.DType(), slices.Concat(batch, shape[depth:]))
	return scatters[g.IntN(len(scatters))], attrs, []*tensor.Tensor{indices, updates}
}

func spell(t *tensor.Tensor) []string {
	return dense.Map(dense.Numbers[float64](t), func(x float64) string { return strconv.FormatFloat(x, 'g', -1, 64) })
}

func TestUpdatesAgreeWithTheReference(t *testing.T) {
	g := inventor{rand.New(rand.NewPCG(3, 4))}
	dtypes := []tensor.DType{tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Int8, tensor.Float16}
	succeeded := 0
	for range 4000 {
		x := g.tensor(dtypes[g.IntN(len(dtypes))], g.ints(1+g.IntN(3), 1, 4))
		def, attrs, others := g.update(x)
		operands, block := append([]*tensor.Tensor{x}, others...), ir.NewBlock()
		c := &host.Call{Context: t.Context(), Outputs: make([]host.Value, 1), State: new(host.Transaction)}
		for _, operand := range operands {
			block.AddArg(ir.TypeOf(operand))
			c.Inputs = append(c.Inputs, operand)
		}
		c.Op = ir.NewOp(ir.State{Def: def, Attrs: attrs, Operands: block.Args(), Results: []*ir.Type{ir.TypeOf(x)}})
		kernel := UpdateKernel(c.Op)
		if kernel == nil {
			continue
		}
		want, wantErr := tostablehlo.Evaluate(t.Context(), c.Op, operands)
		err := diag.Try(diag.Location{}, func() { c.Run(kernel) })
		if diag.IsFault(err) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s %v of %v: got the error %v, want %v", def.Name, attrs, operands, err, wantErr)
		}
		if err != nil {
			continue
		}
		succeeded++
		if got := host.Tensor(c.Outputs[0]); !slices.Equal(spell(got), spell(want[0])) {
			t.Fatalf("%s %v of %v: got %v, want %v", def.Name, attrs, operands, got, want[0])
		}
	}
	if succeeded < 2000 {
		t.Errorf("only %d updates were valid", succeeded)
	}
}
