package eager

import (
	"crypto/rand"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tf/registry"
	"github.com/tensorlathe/lathe/internal/ir"
	executor "github.com/tensorlathe/lathe/internal/runtime"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Execute runs the op that TensorFlow knows by this name, on operands that are on d. It reaches the ops that
// have no function here, such as those on variables, tables and lists, whose state belongs to the device.
func (d *Device) Execute(op string, attrs Attrs, operands ...*Tensor) ([]*Tensor, error) {
	if !d.valid() {
		return nil, errNoDevice
	}
	return execute(d, op, attrs, operands, nil)
}

// execute appends the op's results to results. If d is nil, the operands determine the device.
func execute(d *Device, op string, attrs Attrs, operands, results []*Tensor) ([]*Tensor, error) {
	d, err := deviceOf(d, operands)
	switch {
	case err != nil:
		return nil, err
	case d.trace != nil:
		return d.trace.add(op, attrs, slices.Clone(operands))
	case d.members != nil:
		return d.onMembers(slices.Clone(operands), func(member *Device, components []*Tensor) ([]*Tensor, error) {
			return execute(member, op, attrs, components, nil)
		})
	}
	var buffer [128]byte
	key := appendText(appendText(buffer[:0], op), attrs.key)
	for _, operand := range operands {
		if key = append(key, byte(operand.DType())); operand.opaque != nil {
			key = appendText(key, operand.opaque.String())
		}
	}
	k, ok := d.kernels.Get(string(key))
	if !ok {
		if k, err = d.opKernel(op, attrs, slices.Clone(operands)); err != nil {
			return nil, err
		}
		if !k.once {
			d.kernels.Add(string(key), k)
		}
	}
	if t := k.mustJoin(d); t != nil {
		return t.add(op, attrs, slices.Clone(operands))
	}
	return k.run(d, operands, results)
}

// deviceOf returns the device that an op on these operands runs on, or the first error among them. A trace
// also takes tensors from the device beneath it, as constants.
func deviceOf(d *Device, operands []*Tensor) (*Device, error) {
	for _, operand := range operands {
		if err := operand.Err(); err != nil {
			return nil, err
		}
		switch other := operand.device; {
		case d == other || d != nil && d.trace != nil && d.trace.base == other:
		case d == nil || other.trace != nil && other.trace.base == d:
			d = other
		case d.trace != nil && other.trace != nil:
			return nil, diag.InvalidInput.Errorf("the operands belong to the traces of different functions").
				Fix("pass the outer function's tensors to the inner one as arguments")
		default:
			return nil, diag.InvalidInput.Errorf("the operands are on different devices, %v and %v", d, other).
				Fix("move one with CopyTo")
		}
	}
	if d == nil {
		return nil, diag.InvalidInput.Errorf("there is no operand to determine the device")
	}
	return d, nil
}

// kernel is an op or a function that is ready to run on one device.
type kernel struct {
	signature *executor.Signature
	results   []*ir.Type
	once      bool // It makes a resource of its own.
	stateful  bool // It draws random numbers, or reads or writes a resource.
}

// mustJoin returns the trace that has to record the kernel although no operand is traced, or nil. A stateful
// kernel that ran at once would leave its one result in the trace as a constant.
func (k *kernel) mustJoin(d *Device) *trace {
	if !k.stateful {
		return nil
	}
	return d.active.current()
}

func (d *Device) newKernel(body *ir.Block) *kernel {
	k := &kernel{}
	for op := range body.Walk() {
		k.stateful = k.stateful || op.Has(ir.ReadsState) || op.Has(ir.WritesState)
	}
	k.signature = diag.Must(d.model.Function(d.ctx, body))
	k.results = k.signature.OutputTypes()
	return k
}

func (k *kernel) run(d *Device, operands, results []*Tensor) ([]*Tensor, error) {
	var buffers [2][4]host.Value
	inputs := buffers[0][:0]
	for _, operand := range operands {
		inputs = append(inputs, operand.value)
	}
	outputs, err := d.model.Run(d.ctx, k.signature, inputs, buffers[1][:0])
	for i, output := range outputs {
		result := &Tensor{device: d, value: output}
		if _, ok := output.(*tensor.Tensor); !ok {
			result.opaque = k.results[i]
		}
		results = append(results, result)
	}
	return results, err
}

// anonymous is the shared_name by which TensorFlow's clients ask for a resource that is unlike any other.
const anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

// opKernel serves operands of any shapes.
func (d *Device) opKernel(name string, attrs Attrs, operands []*Tensor) (k *kernel, err error) {
	err = diag.InvalidInput.Try(diag.Node(name), func() {
		body := ir.NewBlock()
		for _, operand := range operands {
			if operand.opaque != nil {
				body.AddArg(operand.opaque)
			} else {
				body.AddArg(ir.Unranked(operand.typ().Elem()))
			}
		}
		b := ir.AtEnd(body, diag.Node(name))
		op, isNew := create(b, name, attrs, body.Args())
		b.Create(ir.State{Def: ir.Return, Operands: op.Results()})
		k = d.newKernel(body)
		k.once = isNew
	})
	return k, err
}

// create adds an op, and reports whether it made up a name for the op's resource.
func create(b *ir.Builder, name string, attrs Attrs, operands []*ir.Value) (op *ir.Op, named bool) {
	spec, def := registry.Lookup(name), ir.Lookup("tf."+name)
	if spec == nil || !def.Registered() {
		diag.Throw(diag.Unsupported.Errorf("lathe has no such op").Fix("see docs/ops.md"))
	}
	state := ir.State{Def: def, Attrs: attrs.resolve(spec), Operands: operands}
	if _, shared := def.Attrs["shared_name"]; shared {
		if given, _ := state.Attrs["shared_name"].(string); given == "" || given == anonymous {
			state.Attrs["shared_name"], named = rand.Text(), true
		}
	}
	if def == tf.VarHandleOp {
		shape, elem := state.Attrs["shape"].(ir.Shape), state.Attrs["dtype"].(*ir.Type)
		state.Results = []*ir.Type{ir.Tensor(ir.Resource(shape.Of(elem)))}
	}
	return b.Create(state), named
}

// The generated functions come here.

func single(op string, attrs Attrs, operands ...*Tensor) *Tensor {
	var buffer [1]*Tensor
	results, err := execute(nil, op, attrs, operands, buffer[:0])
	if err != nil {
		return failed(err)
	}
	return results[0]
}

// outcome hands out an op's results in order. If the op failed, each holds the error.
type outcome struct {
	results []*Tensor
	err     error
}

func several(op string, attrs Attrs, operands ...*Tensor) *outcome {
	results, err := execute(nil, op, attrs, operands, nil)
	return &outcome{results, err}
}

func (o *outcome) next() *Tensor { return o.run(1)[0] }

// mostFailed bounds the results of an op that failed, perhaps because their number was absurd.
const mostFailed = 1 << 16

func (o *outcome) run(count int) []*Tensor {
	if o.err != nil {
		return slices.Repeat([]*Tensor{failed(o.err)}, min(max(count, 1), mostFailed))
	}
	run := o.results[:count:count]
	o.results = o.results[count:]
	return run
}

func dtypesOf(tensors []*Tensor) []tensor.DType {
	dtypes := make([]tensor.DType, len(tensors))
	for i, t := range tensors {
		dtypes[i] = t.DType()
	}
	return dtypes
}
