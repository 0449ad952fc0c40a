package ir_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// pieces is a storage that notes the most that it has lent at once.
type pieces struct {
	data    []byte
	largest int
}

func (p *pieces) Lend(use func([]byte)) { p.Scan(len(p.data), use) }
func (p *pieces) CopyTo(dst []byte)     { p.Lend(func(data []byte) { copy(dst, data) }) }

func (p *pieces) Scan(size int, use func([]byte)) {
	for piece := range slices.Chunk(p.data, size) {
		p.largest = max(p.largest, len(piece))
		use(piece)
	}
}

func counting(shape ...int) *tensor.Tensor {
	values := make([]float32, dense.Count(shape))
	for i := range values {
		values[i] = float32(i)
	}
	return dense.Of(values, shape...)
}

func scaled(t *tensor.Tensor, axis int, factors []float32) *tensor.Tensor {
	values, inner := dense.Numbers[float32](t), dense.Count(t.Shape()[axis+1:])
	for i := range values {
		values[i] *= factors[i/inner%len(factors)]
	}
	return dense.Of(values, t.Shape()...)
}

func requireContents(t *testing.T, c *ir.Constant, want *tensor.Tensor, units ...int) {
	t.Helper()
	for _, unit := range units {
		var got []byte
		c.Scan(unit, func(first int, piece *tensor.Tensor) {
			if first%unit != 0 || first*want.DType().Size() != len(got) {
				t.Fatalf("with a unit of %d, a piece starts at %d after %d bytes", unit, first, len(got))
			}
			got = append(got, piece.Bytes()...)
		})
		if !bytes.Equal(got, want.Bytes()) {
			t.Errorf("with a unit of %d the elements differ", unit)
		}
	}
}

func TestEveryWayToReadARecipeAgrees(t *testing.T) {
	source := counting(7, 1, 301, 257)
	stored := ir.Stored(ir.TypeOf(source), &pieces{data: source.Bytes()})
	check := func(c *ir.Constant, want *tensor.Tensor) {
		t.Helper()
		requireContents(t, c, want, 1, 2, 1001, want.Len())
		c.Borrow(func(got *tensor.Tensor) {
			if !got.Equal(want) || !c.Must().Equal(want) {
				t.Error("the whole contents differ")
			}
		})
	}
	check(stored.Reshape(301, 7*257), dense.Reshape(source, 301, 7*257))
	for axis, size := range source.Shape() {
		factors := dense.Values[float32](counting(size + 2))[2:]
		c, want := stored.Scale(axis, factors), scaled(source, axis, factors)
		check(c, want)
		order := [][]int{{3, 0, 1, 2}, {2, 3, 0, 1}, {1, 2, 3, 0}, {2, 1, 0, 3}}[axis]
		check(c.Transpose(order...), dense.Transpose(want, order))
	}
}

func TestRealNumbersByPieces(t *testing.T) {
	const rows, columns = 3, 100_003
	quant := ir.Quant{
		Storage: ir.I8, Expressed: ir.F32, Min: -128, Max: 127,
		Scales: []float64{0.5, 2, 4}, ZeroPoints: []int64{0, -3, 9},
	}
	integers, want := make([]int8, rows*columns), make([]float32, rows*columns)
	for i := range integers {
		integers[i] = int8(i)
		want[i] = float32(float64(int64(integers[i])-quant.ZeroPoints[i/columns]) * quant.Scales[i/columns])
	}
	c := ir.ConstantOf(dense.Of(integers, rows, columns)).As(ir.Tensor(ir.Quantized(quant), rows, columns))
	requireContents(t, c.Real(), dense.Vector(want...), 1, 77)
}

func TestALargeTransposeIsNeverReadWhole(t *testing.T) {
	source := counting(3001, 2999) // More than one band.
	storage := &pieces{data: source.Bytes()}
	requireContents(t, ir.Stored(ir.TypeOf(source), storage).Transpose(1, 0), dense.Transpose(source, []int{1, 0}), 2)
	if storage.largest > 1<<20 {
		t.Errorf("%d bytes were lent at once", storage.largest)
	}
}
