package compare

import (
	"iter"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
)

// mostWidths bounds the widths that are tried.
const mostWidths = 16

// sizesAndWidths yields the sizes to try, each with a size for a dynamic last axis, or 0 if that is like the others.
func sizesAndWidths(s saved.Signature, round int) iter.Seq2[sizes, int] {
	return func(yield func(sizes, int) bool) {
		usual := sizesToTry[round%2]
		for _, size := range usual {
			if !yield(size, 0) {
				return
			}
		}
		widths := widthsIn(ir.ModuleOf(s.Func.Op))
		for _, size := range []sizes{usual[0], usual[3]} {
			for _, width := range widths {
				if !yield(size, width) {
					return
				}
			}
		}
	}
}

// widthsIn returns the numbers of features or channels that a module's weights and reshapes may expect.
func widthsIn(m ir.Module) (widths []int) {
	add := func(width int) {
		if width > 0 && width <= maxInvented && len(widths) < mostWidths && !slices.Contains(widths, width) {
			widths = append(widths, width)
		}
	}
	ofWeights := func(t *ir.Type) {
		for _, size := range t.Shape()[max(len(t.Shape())-2, 0):] {
			add(size)
		}
	}
	for _, variable := range saved.Variables(m) {
		ofWeights(variable.Type)
	}
	for op := range m.Walk() {
		for _, operand := range op.Operands() {
			if operand.Constant() == nil {
				continue
			}
			if operand.Elem() != ir.I32 || operand.Rank() != 1 {
				ofWeights(operand.Type())
			} else if shape, ok := operand.Ints(); ok && len(shape) > 1 && shape[0] == -1 {
				add(rowSize(shape))
			}
		}
	}
	return widths
}

// rowSize returns the elements of each item of a batch that has this shape.
func rowSize(shape []int) int {
	count := 1
	for _, size := range shape[1:] {
		count = min(count*max(size, 0), maxInvented+1)
	}
	return count
}
