package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Encoded is the smaller form of a constant of float32, which is (stored - zero)·scale.
type Encoded struct {
	Stored        *Buffer
	Zeros, Scales *Buffer // Either may be nil.
	// The constant is a row-major array of these sizes, along which its zeros and scales have these strides.
	Sizes, Strides []int
}

func constantBuffer(c *ir.Constant) *Buffer {
	b := &Buffer{Storage: Constant, Type: c.Type().DType(), Count: c.Type().Count(), Constant: c}
	b.Nibbles = b.Type.Size() == 1 && c.Bits() <= 4
	if e := c.Encoding(); e != nil && isSmallType(e.Stored.Type().DType()) && hasWholeBlocks(e) {
		b.Encoded = encodedOf(e)
	}
	return b
}

func isHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }

func isSmallType(dtype tensor.DType) bool {
	return isHalf(dtype) || dtype == tensor.Int8 || dtype == tensor.Uint8
}

func hasWholeBlocks(e *ir.Encoding) bool {
	for axis, size := range e.Stored.Type().Shape() {
		if size%e.Block[axis] != 0 {
			return false
		}
	}
	return true
}

func encodedOf(e *ir.Encoding) *Encoded {
	encoded := &Encoded{Stored: constantBuffer(e.Stored), Zeros: parameterOf(e.Zeros), Scales: parameterOf(e.Scales)}
	grid := e.Grid()
	for axis, stride := range dense.Strides(grid) {
		encoded.addAxis(grid[axis], stride)
		encoded.addAxis(e.Block[axis], 0)
	}
	return encoded
}

// addAxis joins axes where it can, so that a loop may run through several.
func (e *Encoded) addAxis(size, stride int) {
	switch last := len(e.Sizes) - 1; {
	case size == 1:
	case last >= 0 && e.Strides[last] == size*stride:
		e.Sizes[last], e.Strides[last] = e.Sizes[last]*size, stride
	default:
		e.Sizes, e.Strides = append(e.Sizes, size), append(e.Strides, stride)
	}
}

func parameterOf(c *ir.Constant) *Buffer {
	if c == nil {
		return nil
	}
	if dtype := c.Type().DType(); dtype != tensor.Float32 && !isSmallType(dtype) {
		c = c.Real()
	}
	return constantBuffer(c)
}

// Decoder is a nest in which one operand is the stored form of its constant, and must be decoded as it is read.
type Decoder struct {
	*Nest
	Zeros, Scales int // Operands that no expression reads, or -1.
}

// Decoder splits inner loops where an operand's blocks end. It reports false if strides cannot follow the blocks.
func (n *Nest) Decoder(operand int) (Decoder, bool) {
	e := n.Operands[operand].Buffer.Encoded
	d := Decoder{Nest: n.clone(), Zeros: -1, Scales: -1}
	d.Operands[operand].Buffer = e.Stored
	if e.Zeros == nil && e.Scales == nil {
		return d, true
	}
	d.align(operand, e.Sizes)
	m, ok := indexMapOf(d.Operands[operand], d.Dims, e.Sizes)
	if !ok || d.Outer != n.Outer || slices.Contains(n.Variable, n.Outer) {
		return Decoder{}, false
	}
	add := func(parameter *Buffer) int {
		if parameter == nil {
			return -1
		}
		d.Operands = append(d.Operands, m.carry(View{Buffer: parameter, Strides: e.Strides}))
		return len(d.Operands) - 1
	}
	d.Zeros = add(e.Zeros)
	d.Scales = add(e.Scales)
	return d, true
}

// widened returns a factor of 16-bit floats as float32, for a product that uses each element so many times.
// Other factors, and those that are cheaper to widen at each use, stay as they are.
func (t *translator) widened(x array, uses int) array {
	switch {
	case !isHalf(x.Buffer.Type) || x.count() == 0:
		return x
	case x.Buffer.Storage == Constant && x.Buffer.Constant.Splat() == nil:
		x.Buffer = constantBuffer(ir.Decoded(ir.Encoding{Stored: x.Buffer.Constant}))
		return x
	case uses < minReuse:
		return x
	}
	// The copy keeps the order in which the elements lie.
	order := x.outermostFirst(len(x.shape))
	x = x.transposed(order)
	wide, n := temporary(tensor.Float32, x.shape), t.each(x.shape)
	t.store(n, wide, converted(n.load(x.View), tensor.Float32))
	return wide.transposed(dense.Inverse(order))
}
