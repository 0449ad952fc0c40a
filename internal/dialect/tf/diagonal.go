package tf

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops on the diagonals of matrices. k names one diagonal or a range of them; 0 is the main one, and
// positive ones lie above it.
var (
	MatrixBandPart = pure(ir.Def{
		Name:  "MatrixBandPart",
		Doc:   "Zeroes what lies outside a band of diagonals. A negative bound keeps that whole side.",
		Ports: "input: T, num_lower: Tindex, num_upper: Tindex -> band: T",
		Infer: likeInput,
	})

	MatrixDiag = onDiagonals("MatrixDiag", "diagonal: T -> output: T", inferMatrixDiag,
		"Matrices with these main diagonals.")
	MatrixDiagV2 = onDiagonals("MatrixDiagV2", diagPorts, inferMatrixDiag,
		"Matrices with these diagonals, and padding_value elsewhere.")
	MatrixDiagV3 = onDiagonals("MatrixDiagV3", diagPorts, inferMatrixDiag,
		"MatrixDiagV2 with a choice of how short diagonals are aligned.")

	MatrixDiagPart = onDiagonals("MatrixDiagPart", "input: T -> diagonal: T", inferMatrixDiagPart,
		"The main diagonals of matrices.")
	MatrixDiagPartV2 = onDiagonals("MatrixDiagPartV2", diagPartPorts, inferMatrixDiagPart,
		"Diagonals of matrices, padded to one length.")
	MatrixDiagPartV3 = onDiagonals("MatrixDiagPartV3", diagPartPorts, inferMatrixDiagPart,
		"MatrixDiagPartV2 with a choice of how short diagonals are aligned.")

	MatrixSetDiag = onDiagonals("MatrixSetDiag", "input: T, diagonal: T -> output: T", forwardShape,
		"Replaces the main diagonals of matrices.")
	MatrixSetDiagV2 = onDiagonals("MatrixSetDiagV2", setDiagPorts, forwardShape, "Replaces diagonals of matrices.")
	MatrixSetDiagV3 = onDiagonals("MatrixSetDiagV3", setDiagPorts, forwardShape,
		"MatrixSetDiagV2 with a choice of how short diagonals are aligned.")

	Diag = pure(ir.Def{
		Name:  "Diag",
		Doc:   "A tensor of twice the rank that has the input where both halves of an index are equal.",
		Ports: "diagonal: T -> output: T",
		Infer: withShape(func(c *ir.Inference, shape []int) { c.Set(0, slices.Concat(shape, shape)...) }),
	})
	DiagPart = pure(ir.Def{
		Name:  "DiagPart",
		Doc:   "The inverse of Diag.",
		Ports: "input: T -> diagonal: T",
		Infer: withShape(func(c *ir.Inference, shape []int) {
			c.Set(0, ir.SameShape(shape[:len(shape)/2], shape[len(shape)/2:])...)
		}),
	})
)

const (
	diagPorts     = "diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T -> output: T"
	diagPartPorts = "input: T, k: int32, padding_value: T -> diagonal: T"
	setDiagPorts  = "input: T, diagonal: T, k: int32 -> output: T"
)

func onDiagonals(name, ports string, infer func(*ir.Inference, []int), doc string) *ir.Def {
	def := ir.Def{Name: name, Doc: doc, Ports: ports, Attrs: ir.Attrs{"align": "LEFT_LEFT"}, Infer: withShape(infer)}
	if strings.HasSuffix(name, "V3") {
		def.Attrs["align"] = "RIGHT_LEFT"
	}
	for _, port := range []string{"k", "num_rows", "num_cols"} {
		if strings.Contains(ports, " "+port+":") {
			def.Static = append(def.Static, port)
		}
	}
	return pure(def)
}

func forwardShape(c *ir.Inference, shape []int) { c.Set(0, shape...) }

// Band is a range of diagonals, and how they are packed: from the highest down, each in a row as long as
// the longest. A single diagonal has no axis for the rows.
type Band struct {
	Low, High              int
	rightAbove, rightBelow bool // Whether short diagonals end where their row does.
}

// BandOf returns the diagonals that an op names, if they are constant.
func BandOf(op *ir.Op) (Band, bool) {
	return readBand(op, func(operand int) ([]int, bool) { return op.In(operand).Ints() })
}

func readBand(op *ir.Op, ints func(operand int) ([]int, bool)) (band Band, ok bool) {
	k := []int{0}
	if i := operandIndex(op, "k"); i >= 0 {
		if k, ok = ints(i); !ok {
			return band, false
		}
	}
	isBand := len(k) == 1 || len(k) == 2 && k[0] <= k[1]
	diag.Require(isBand, "k must be one diagonal, or a lower and an upper one, but is %v", k)
	align := Choice(op, "align", "LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
	return Band{k[0], k[len(k)-1], strings.HasPrefix(align, "RIGHT"), strings.HasSuffix(align, "RIGHT")}, true
}

// Longest returns the length of the longest diagonal of the band in a matrix.
func (b Band) Longest(rows, columns int) int { return min(rows+min(b.High, 0), columns-max(b.Low, 0)) }

// Packed returns the shape in which the diagonals of one matrix are packed.
func (b Band) Packed(rows, columns int) []int {
	length := ir.Dynamic
	if rows >= 0 && columns >= 0 {
		hasLow := b.Low > -rows || b.Low == 0
		hasHigh := b.High < columns || b.High == 0
		diag.Require(hasLow && hasHigh,
			"a matrix of %d by %d lacks the diagonals %d to %d", rows, columns, b.Low, b.High)
		length = b.Longest(rows, columns)
	}
	if b.Low == b.High {
		return []int{length}
	}
	return []int{b.High - b.Low + 1, length}
}

// Slot returns the flat position of a matrix's element among the packed diagonals, or -1 if it lies
// outside the band.
func (b Band) Slot(rows, columns, row, column int) int {
	d := column - row
	if d < b.Low || d > b.High {
		return -1
	}
	longest := b.Longest(rows, columns)
	slot := (b.High-d)*longest + min(row, column)
	if d >= 0 && b.rightAbove || d <= 0 && b.rightBelow {
		slot += longest - Band{Low: d, High: d}.Longest(rows, columns)
	}
	return slot
}

func inferMatrixDiagPart(c *ir.Inference, shape []int) {
	if band, ok := readBand(c.Op, c.Ints); ok {
		batch, rows, columns := matrices(shape, false)
		c.Set(0, append(batch, band.Packed(rows, columns)...)...)
	}
}

func inferMatrixDiag(c *ir.Inference, shape []int) {
	band, ok := readBand(c.Op, c.Ints)
	if !ok {
		return
	}
	packed := min(band.High-band.Low+1, 2)
	requireRank(c, shape, packed)
	length, rows, columns, known := shape[len(shape)-1], -1, -1, true
	if HasOperand(c.Op, "num_rows") {
		rows, ok = c.Int(2)
		columns, known = c.Int(3)
	}
	leastRows, leastColumns := ir.Sum(length, -min(band.High, 0)), ir.Sum(length, max(band.Low, 0))
	switch {
	case !ok || !known:
		rows, columns = ir.Dynamic, ir.Dynamic
	case rows < 0 && columns < 0:
		rows = ir.Sum(length, max(-band.High, band.Low, 0))
		columns = rows
	case rows < 0:
		rows = leastRows
	case columns < 0:
		columns = leastColumns
	}
	ir.SameShape(shape[len(shape)-packed:], band.Packed(rows, columns))
	c.Set(0, append(shape[:len(shape)-packed], rows, columns)...)
}
