package runtime

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// withinLimits is the condition of most loops: that each of some counters is below its limit. A program for that would
// cost as much as a small layer, in each iteration. Its inputs are each counter and then its limit.
type withinLimits struct{ ports }

var yes, no = tensor.Scalar(true), tensor.Scalar(false)

func (w *withinLimits) run(f *frame) {
	value := func(register int) int32 { return dense.Values[int32](f.selector(register))[0] }
	verdict := yes
	for i := 0; i < len(w.in); i += 2 {
		if value(w.in[i]) >= value(w.in[i+1]) {
			verdict = no
		}
	}
	f.values[w.out[0]] = verdict
}

// condition plans a loop's first region.
func (p *planner) condition(source *ir.Block) *block {
	var compared []*ir.Value
	var parts []*ir.Op
	var collect func(v *ir.Value) bool
	collect = func(v *ir.Value) bool {
		op := v.From(tf.LogicalAnd, tf.Less)
		if op == nil || v.Block() != source || !v.HasOneUse() {
			return false
		}
		if parts = append(parts, op); op.Is(tf.LogicalAnd) {
			return collect(op.In(0)) && collect(op.In(1))
		}
		compared = append(compared, op.Operands()...)
		return op.In(0).Type() == ir.Tensor(ir.I32) && op.In(1).Type() == ir.Tensor(ir.I32)
	}
	doesMore := func(op *ir.Op) bool {
		return !slices.Contains(parts, op) && !op.Has(ir.ConstantLike) && !op.Has(ir.Terminator)
	}
	if !collect(source.Returned()[0]) || slices.ContainsFunc(slices.Collect(source.Ops()), doesMore) {
		return p.block(source)
	}
	b := &block{args: p.registersOf(source.Args()), results: p.registersOf(source.Returned())}
	test := &withinLimits{ports{in: p.registersOf(compared), out: b.results}}
	b.steps, b.locals = []step{{action: test, op: parts[0], reads: test.in}}, b.args
	return b
}
