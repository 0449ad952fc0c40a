package reference

import (
	"context"

	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
	"github.com/tensorlathe/lathe/tensor"
)

// machine is the state of one run. Kernels never change their operands, so tensors are shared freely.
type machine struct {
	ctx    context.Context
	limits limit.Limits
	values map[*ir.Value]*tensor.Tensor
}

func newMachine(ctx context.Context) *machine {
	return &machine{ctx, limit.Of(ctx), map[*ir.Value]*tensor.Tensor{}}
}

// call is one op with the values of its operands.
type call struct {
	*machine
	op *ir.Op
	in []*tensor.Tensor
}

// shape and dtype describe the op's first result.
func (c call) shape() []int        { return c.op.Out(0).Shape() }
func (c call) dtype() tensor.DType { return c.op.Out(0).Type().DType() }

type kernel func(call) []*tensor.Tensor

func single(compute func(call) *tensor.Tensor) kernel {
	return func(c call) []*tensor.Tensor { return []*tensor.Tensor{compute(c)} }
}

// kernels is filled by init, since kernels with regions refer back to it.
var kernels map[*ir.Def]kernel

func init() {
	kernels = map[*ir.Def]kernel{
		hlo.Constant: single(constant), hlo.Iota: single(indexTensor),

		hlo.Compare: single(compare), hlo.Select: single(choose), hlo.Clamp: single(clamp),
		hlo.Convert: single(convert), hlo.BitcastConvert: single(bitcast), hlo.Complex: single(pair),

		hlo.Reshape: single(reshape), hlo.Transpose: single(transpose), hlo.BroadcastInDim: single(broadcast),
		hlo.Reverse: single(reverse), hlo.Concatenate: single(concatenate), hlo.Pad: single(pad),
		hlo.Slice: single(slice), hlo.DynamicSlice: single(dynamicSlice),
		hlo.DynamicUpdateSlice: single(dynamicUpdateSlice),
		hlo.Gather:             single(gather), hlo.Scatter: scatter,

		hlo.Reduce: reduce, hlo.ReduceWindow: reduceWindow, hlo.SelectAndScatter: selectAndScatter, hlo.Sort: sortAlong,
		hlo.DotGeneral: single(dotGeneral), hlo.Convolution: single(convolution),
		hlo.FFT: single(fft), hlo.Cholesky: single(cholesky), hlo.TriangularSolve: single(triangularSolve),

		hlo.While: loop, hlo.If: branchOnTruth, hlo.Case: branchOnIndex, hlo.Composite: composite, hlo.Guard: guard,
	}
	for def := range functions {
		kernels[def] = single(func(c call) *tensor.Tensor { return apply(def, c.dtype(), c.in...) })
	}
}

func kernelOf(op *ir.Op) kernel {
	kernel := kernels[op.Def]
	if kernel == nil {
		diag.Throwf("the reference device cannot run %s", op.Name())
	}
	for _, result := range op.Results() {
		if typ := result.Type(); !typ.Static() || ir.ElemOf(typ.DType()) != typ.Elem() {
			diag.Throwf("the reference device cannot hold %s", typ.Describe())
		}
	}
	return kernel
}

func (m *machine) checkCancelled() {
	if err := m.ctx.Err(); err != nil {
		diag.Throw(err)
	}
}

func (m *machine) bind(values []*ir.Value, tensors []*tensor.Tensor) {
	diag.Require(len(values) == len(tensors), "%d tensors are given for %d values", len(tensors), len(values))
	for i, value := range values {
		if !value.Type().Accepts(tensors[i]) {
			diag.Throwf("%s is given where %s is expected", ir.TypeOf(tensors[i]).Describe(), value.Type().Describe())
		}
		m.values[value] = tensors[i]
	}
}

func (m *machine) evaluate(op *ir.Op, operands []*tensor.Tensor) (results []*tensor.Tensor) {
	if err := diag.Try(op.Loc, func() {
		limit.CheckTypes(m.limits, op.Results())
		results = kernelOf(op)(call{m, op, operands})
	}); err != nil {
		diag.Throw(err)
	}
	return results
}

// run runs a block and returns what its terminator does.
func (m *machine) run(block *ir.Block, args ...*tensor.Tensor) []*tensor.Tensor {
	m.bind(block.Args(), args)
	reads := map[*ir.Value]int{}
	for op := block.First(); ; op = op.Next() {
		m.checkCancelled()
		operands := make([]*tensor.Tensor, len(op.Operands()))
		for i, operand := range op.Operands() {
			operands[i] = m.values[operand]
			// Let go of what has no reader left. A value that a region reads stays to the end.
			if reads[operand]++; reads[operand] == len(operand.Uses()) && operand.Block() == block {
				delete(m.values, operand)
			}
		}
		if op == block.Last() {
			return operands
		}
		m.bind(op.Results(), m.evaluate(op, operands))
	}
}
