package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// decodeOnce makes a constant of a step in decoding weights that folding has left.
func decodeOnce(b recaster, op *ir.Op) []*ir.Value {
	if decoded := hlo.Decoding(op, (*ir.Value).Constant); decoded != nil {
		return []*ir.Value{b.Constant(decoded)}
	}
	return inParts(b, op)
}

// gatherStored takes from an encoded table in its stored form, and decodes only what it took.
func gatherStored(b recaster, op *ir.Op) []*ir.Value {
	table := op.In(0).Constant()
	if table == nil || table.Encoding() == nil || op.Out(0).Type().Count() == 0 {
		return inParts(b, op)
	}
	e, d := table.Encoding(), hlo.IndexingOf(op)
	if e.Zeros == nil && e.Scales == nil {
		stored := b.Gather(b.plain(e.Stored), op.In(1), d, op.Ints("slice_sizes"))
		return []*ir.Value{b.Convert(stored, ir.F32)}
	}
	if !takesWholeRows(op) || !hasWholeBlocks(e) || e.Block[0] != 1 && e.Block[0] != op.In(0).Dim(0) {
		return nil
	}
	rowsOf := func(c *ir.Constant) *ir.Value {
		width := c.Type().Shape()[1]
		count := op.Out(0).Type().Count() / op.In(0).Dim(1)
		return b.Reshape(b.Gather(b.plain(c), op.In(1), d, []int{1, width}), count, width)
	}
	stored, grid := b.storedRows(e.Stored, rowsOf), e.Grid()
	blocks := []int{stored.Dim(0), grid[1], e.Block[1]}
	perBlock := func(parameter *ir.Constant) *ir.Value {
		items := b.plain(parameter.Reshape(grid...))
		if grid[0] > 1 {
			items = rowsOf(parameter.Reshape(grid...))
		}
		return b.BroadcastInDim(b.Convert(items, ir.F32), blocks, 0, 1)
	}
	values := b.Convert(b.Reshape(stored, blocks...), ir.F32)
	if e.Zeros != nil {
		values = b.Sub(values, perBlock(e.Zeros))
	}
	if e.Scales != nil {
		values = b.Mul(values, perBlock(e.Scales))
	}
	return []*ir.Value{b.Reshape(values, op.Out(0).Shape()...)}
}

func takesWholeRows(op *ir.Op) bool {
	d, first := hlo.IndexingOf(op), []int{0}
	if op.In(0).Rank() != 2 || !slices.Equal(d.IndexMap, first) || !slices.Equal(d.Collapsed, first) {
		return false
	}
	return slices.Equal(d.Window, []int{op.Out(0).Rank() - 1}) && op.Ints("slice_sizes")[1] == op.In(0).Dim(1)
}

// plain adds a constant in the type that holds its elements.
func (b recaster) plain(c *ir.Constant) *ir.Value {
	return b.Constant(c.As(c.Type().WithElem(ir.ElemOf(c.Type().DType()))))
}

// storedRows keeps a table of four-bit integers two to a byte.
func (b recaster) storedRows(table *ir.Constant, rowsOf func(*ir.Constant) *ir.Value) *ir.Value {
	if table.Bits() > 4 || table.Type().Shape()[1]%2 != 0 {
		return rowsOf(table)
	}
	shift := hlo.ShiftRightLogical
	if table.Type().DType() == tensor.Int8 {
		shift = hlo.ShiftRightArithmetic
	}
	bytes := rowsOf(foldedRows(table))
	four := b.Like(bytes, 4)
	low := b.Make(shift, nil, b.Make(hlo.ShiftLeft, nil, bytes, four), four)
	return b.Concatenate(1, low, b.Make(shift, nil, bytes, four))
}

// foldedRows puts the first half of each row in the low bits of its bytes, and the second in the high ones.
func foldedRows(table *ir.Constant) *ir.Constant {
	dtype, rows, half := table.Type().DType(), table.Type().Shape()[0], table.Type().Shape()[1]/2
	fold := func(in []*tensor.Tensor) *tensor.Tensor {
		folded := dense.Zeros(dtype, rows, half)
		FoldNibbles(folded.Bytes(), in[0].Bytes(), half)
		return folded
	}
	return ir.Recipe(ir.Tensor(ir.ElemOf(dtype), rows, half), "folded rows", fold, table)
}

// FoldNibbles makes one run of bytes from each two: the first gives the low four bits, and the second the high.
func FoldNibbles(dst, src []byte, run int) {
	for ; len(dst) > 0; dst, src = dst[run:], src[2*run:] {
		low, high := src[:run], src[run:][:run]
		for i := range dst[:run] {
			dst[i] = low[i]&0xf | high[i]<<4
		}
	}
}
