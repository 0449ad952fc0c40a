// Package host runs, in plain Go, the ops that StableHLO cannot say: those on state, on strings, and
// with results whose shapes depend on data. A file holds a family's kernels, and registers them.
package host

import (
	"context"
	"io/fs"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Value is a *tensor.Tensor, or a list or a handle that only this package looks into.
type Value = any

// Kernel runs one op, and throws if it fails. It must not change its inputs, and may give them, or
// views of them, as results.
type Kernel func(*Call)

// Call is one run of one op. A kernel must not keep it.
type Call struct {
	Op              *ir.Op
	Inputs, Outputs []Value
	Context         context.Context
	Files           fs.FS // The model's assets, or nil.
	State           *Transaction
	*Spares         // Or nil, if values may outlast the call of the model.

	charged, maxMemory int64
}

// The tables are written only while the package initializes.
var (
	kernels = map[*ir.Def]Kernel{}
	// variantKernels are for arithmetic ops whose first operand is a list.
	variantKernels = map[*ir.Def]Kernel{}
)

// register gives ops their kernel. An op without the trait Host uses it only when it has strings.
func register(kernel Kernel, defs ...*ir.Def) {
	for _, def := range defs {
		if kernels[def] != nil {
			panic("two kernels for " + def.Name)
		}
		kernels[def] = kernel
	}
}

// Find returns the kernel for an op, or nil.
func Find(op *ir.Op) Kernel {
	switch {
	case len(op.Operands()) > 0 && op.In(0).Elem().Kind() == ir.VariantKind && variantKernels[op.Def] != nil:
		return variantKernels[op.Def]
	case op.Has(ir.Forwards):
		return func(c *Call) { copy(c.Outputs, c.Inputs) }
	}
	return kernels[op.Def]
}

// Run runs an op that uses no state on tensors.
func Run(ctx context.Context, op *ir.Op, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	kernel := Find(op)
	if kernel == nil {
		return nil, diag.Unsupported.At(op.Loc, "%s has no host kernel", op.Def.ShortName())
	}
	c := &Call{Op: op, Outputs: make([]Value, len(op.Results())), Context: ctx, State: new(NewStore(nil).Read())}
	for _, input := range inputs {
		c.Inputs = append(c.Inputs, input)
	}
	err = diag.Try(op.Loc, func() {
		c.Run(kernel)
		for _, output := range c.Outputs {
			outputs = append(outputs, Tensor(output))
		}
	})
	return outputs, err
}

// Tensor returns a value that must be a tensor.
func Tensor(value Value) *tensor.Tensor { return as[*tensor.Tensor](value, "a tensor") }

func as[T any](value Value, what string) T {
	typed, ok := value.(T)
	if !ok {
		diag.Throwf("expected %s, but the model gives another kind of value", what)
	}
	return typed
}

// In returns an operand. A negative index counts from the end.
func (c *Call) In(index int) *tensor.Tensor {
	if index < 0 {
		index += len(c.Inputs)
	}
	if index < 0 || index >= len(c.Inputs) {
		diag.Throwf("%s has too few operands", c.Op.Def.ShortName())
	}
	return Tensor(c.Inputs[index])
}

// Port returns the operands that one of the definition's names stands for.
func (c *Call) Port(name string) []*tensor.Tensor {
	first := 0
	for _, port := range c.Op.Def.Inputs() {
		if port.Name == name {
			break
		}
		first += len(c.Op.Port(port.Name))
	}
	operands := make([]*tensor.Tensor, len(c.Op.Port(name)))
	for i := range operands {
		operands[i] = c.In(first + i)
	}
	return operands
}

// Int returns an operand that must hold one int32 or int64.
func (c *Call) Int(index int) int {
	t := c.In(index)
	if t.Len() != 1 {
		diag.Throwf("operand %d of %s must hold one integer, but has shape %v", index, c.Op.Def.ShortName(), t.Shape())
	}
	if t.DType() == tensor.Int32 {
		return int(diag.Must(tensor.Values[int32](t))[0])
	}
	return int(diag.Must(tensor.Values[int64](t))[0])
}

// DType returns the dtype of a result.
func (c *Call) DType(result int) tensor.DType { return c.Op.Out(result).Type().DType() }

// Return gives all the results, in order.
func (c *Call) Return(results ...*tensor.Tensor) {
	diag.Assert(len(results) == len(c.Outputs), "a kernel gave the wrong number of results")
	for i, result := range results {
		c.Outputs[i] = result
	}
}
