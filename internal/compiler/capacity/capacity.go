// Package capacity makes one static function serve many shapes.
//
// A dimension that varies gets a capacity, and tensors are padded to it. Its live size, and every size that follows
// from it, is a formula that the host evaluates for each call. Padding may hold anything, NaNs included, so it is
// masked wherever it could reach a live value. A device that understands the masks skips the work on it.
//
// The rewrite follows one example call. Where it takes a decision from the example, such as that two sizes are equal
// or that an index is negative, it records a condition. A call that breaks one needs another function.
package capacity

import (
	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Input describes an argument in the example call.
type Input struct {
	Shape []int
	// Value is set if the argument's elements decide a shape. The padded function then has no such argument.
	Value *tensor.Tensor
}

// HasSizes reports whether a tensor that decides shapes is a list of sizes or indices, which may vary.
func HasSizes(t *tensor.Tensor) bool {
	return (t.DType() == tensor.Int32 || t.DType() == tensor.Int64) && t.Len() <= maxElements
}

// AppendSizes lists the numbers of an input that may vary: its dimensions, and then its elements if it HasSizes.
func AppendSizes(sizes []int, in Input) []int {
	sizes = append(sizes, in.Shape...)
	if in.Value != nil && HasSizes(in.Value) {
		sizes = append(sizes, dense.Ints(in.Value)...)
	}
	return sizes
}

// Function is a padded function.
type Function struct {
	// Body takes the inputs at their capacities, and then the Extras.
	Body    *ir.Block
	Extras  []Extra
	Padding backend.Padding
	// Skips reports whether the cost of every op can follow the live sizes.
	Skips bool

	sizes   *sizes
	results [][]*size
}

// Extra is an argument that tells the function a live size: an int32 scalar, or a mask that is true below it.
type Extra struct {
	Type *ir.Type
	size *size
}

// Pad rewrites a block of tf ops for capacities, which it takes in the order of AppendSizes. A number whose capacity
// is 0 stays as in the example. The block is not changed. Pad fails if an op cannot work on padding.
func Pad(env *ir.Env, body *ir.Block, inputs []Input, capacities []int) (f *Function, err error) {
	defer diag.Catch(&err)
	f = &Function{Body: ir.NewBlock(), Skips: true, sizes: newSizes()}
	p := &padder{
		Builder: hlo.Builder{Builder: ir.AtEnd(f.Body, diag.Location{})}, sizes: f.sizes, env: env, function: f,
		values: map[*ir.Value]*value{}, extras: map[Extra]*ir.Value{},
	}
	p.addInputs(body.Args(), inputs, capacities)
	for op := body.First(); op != body.Last(); op = op.Next() {
		p.Loc = op.Loc
		if err := diag.Attempt(op.Loc, func() { p.rewrite(op) }); err != nil {
			return nil, err
		}
	}
	var results []*ir.Value
	for _, returned := range body.Returned() {
		result := p.values[returned]
		results = append(results, p.tensor(result))
		f.results = append(f.results, result.dims)
		f.Padding.Axes = append(f.Padding.Axes, result.liveAxes())
	}
	p.Create(ir.State{Def: ir.Return, Operands: results})
	return f, nil
}

// Binding is the live sizes of one call. Its memory is reused from call to call.
type Binding struct {
	Extras []int   // The size that each of the function's Extras stands for.
	Shapes [][]int // Of the results.

	values []int
}

// Bind works out the live sizes of a call, whose numbers are within the capacities. It reports false if the call
// breaks a condition.
func (f *Function) Bind(b *Binding, numbers []int) bool {
	var ok bool
	if b.values, ok = f.sizes.evaluate(b.values[:0], numbers); !ok {
		return false
	}
	b.Extras = b.Extras[:0]
	for _, extra := range f.Extras {
		b.Extras = append(b.Extras, b.values[extra.size.index])
	}
	for len(b.Shapes) < len(f.results) {
		b.Shapes = append(b.Shapes, nil)
	}
	b.Shapes = b.Shapes[:len(f.results)]
	for i, dims := range f.results {
		b.Shapes[i] = b.Shapes[i][:0]
		for _, dim := range dims {
			b.Shapes[i] = append(b.Shapes[i], b.values[dim.index])
		}
	}
	return true
}

// Fill gives the tensor for an Extra its value.
func Fill(extra *tensor.Tensor, size int) {
	if extra.DType() == tensor.Int32 {
		dense.Values[int32](extra)[0] = int32(size)
		return
	}
	mask := dense.Values[bool](extra)
	for i := range mask {
		mask[i] = i < size
	}
}
