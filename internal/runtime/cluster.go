package runtime

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// cluster is ops that a device runs as one program.
type cluster struct {
	ports
	engine   *engine
	body     *ir.Block // Never changed: each specialization has a copy.
	deciding []int     // The inputs that are compiled in as constants.
	state    ir.Attrs  // For the device; see backend.StateInputs.
	last     atomic.Pointer[program]
}

// program is a cluster compiled for the inputs that its key describes.
type program struct {
	backend.Program
	key     []byte
	results []*ir.Type
	dtypes  []tensor.DType
}

func (c *cluster) run(f *frame) {
	inputs := f.inputs[:0]
	for _, register := range c.in {
		inputs = append(inputs, host.Tensor(f.values[register]))
	}
	f.key = c.appendKey(f.key[:0], inputs)
	p := c.last.Load() // A loop's turns, and most calls, find their program here with no lock.
	if p == nil || !bytes.Equal(p.key, f.key) {
		p = c.engine.cache.get(f.host.Context, cacheKey{c, string(f.key)}, func() *program { return c.compile(f.host.Context, inputs) })
		c.last.Store(p)
	}
	for _, i := range slices.Backward(c.deciding) {
		inputs = slices.Delete(inputs, i, i+1)
	}
	outputs := f.outputs[:0]
	for i, typ := range p.results {
		output, shape := f.given[c.out[i]], typ.Shape()
		switch {
		case output != nil && dense.HasLayout(output, p.dtypes[i], shape):
		case f.handed[c.out[i]]:
			output = dense.Zeros(p.dtypes[i], shape...)
		default:
			output = f.host.Tensor(p.dtypes[i], shape)
		}
		outputs, f.values[c.out[i]] = append(outputs, output), output
	}
	if err := p.Run(f.host.Context, inputs, outputs); err != nil {
		diag.Throw(err)
	}
	f.inputs, f.outputs = inputs, outputs
}

// appendKey describes all that a program depends on: dtypes, shapes, and the values that decide a shape.
func (c *cluster) appendKey(key []byte, inputs []*tensor.Tensor) []byte {
	for _, input := range inputs {
		key = binary.AppendUvarint(append(key, byte(input.DType())), uint64(input.Rank()))
		for axis := range input.Rank() {
			key = binary.AppendUvarint(key, uint64(input.Dim(axis)))
		}
	}
	for _, i := range c.deciding {
		key = append(key, inputs[i].Bytes()...)
	}
	return key
}

func (c *cluster) compile(ctx context.Context, inputs []*tensor.Tensor) *program {
	body := c.body.Clone(ir.Mapping{})
	for i, arg := range body.Args() {
		if !arg.Type().Accepts(inputs[i]) {
			diag.Throw(diag.At(arg.Uses()[0].Op.Loc, "an operand is %v%v, where the model implies %s", inputs[i].DType(), inputs[i].Shape(), arg.Type().Describe()))
		}
		arg.SetType(arg.Type().WithShape(inputs[i].Shape()...))
	}
	for _, i := range c.deciding {
		body.Args()[i].ReplaceUses(tf.ConstantOf(ir.Before(body.First()), inputs[i].Clone()))
	}
	body.RemoveArgs(func(i int) bool { return slices.Contains(c.deciding, i) })
	module, fn := Alone(body)
	if err := c.engine.config.Env(ctx).Run(module, pipeline.Specialize...); err != nil {
		diag.Throw(err)
	}
	p := &program{key: c.appendKey(nil, inputs), results: ir.Types(body.Returned())}
	for _, result := range body.Returned() {
		if typ := result.Type(); !typ.Static() || typ.DType() == 0 {
			diag.Throwf("a result is %s, which is not a tensor whose shape follows from the inputs'", typ.Describe())
		}
		p.dtypes = append(p.dtypes, result.Type().DType())
	}
	if fn.Attrs = c.state.With("sym_name", fn.Name()); c.engine.config.MemoryBudget > 0 {
		p.Program = c.engine.compileWithin(ctx, fn)
	} else {
		p.Program = diag.Must(c.engine.device.Compile(ctx, fn))
	}
	return p
}
