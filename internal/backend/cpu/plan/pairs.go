package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// Some devices run a narrow matrix faster if each two terms of a column lie together. They pack constants so. Another
// matrix is copied, if many rows pass by it.

// PairsPay reports whether so many columns fill vectors better with two lanes each, or need fewer loads.
func PairsPay(columns, lanes int) bool {
	const mostVectors = 5
	vectors := dense.CeilDiv(2*columns, lanes)
	return vectors%2 == 1 && vectors <= mostVectors || vectors == 2
}

// HasPairs reports whether a product's matrix lies so, in whole vectors. Its last loop then takes the two terms.
func (n *Nest) HasPairs(lanes int) bool {
	a, b, ok := n.Product()
	if !ok || n.Term.Type != tensor.Float32 || len(n.Variable) > 0 || n.Operands[b].Buffer.Storage == Constant {
		return false
	}
	data, matrix, column, last := n.Operands[a].Strides, n.Operands[b].Strides, n.Outer-1, len(n.Dims)-1
	areTogether := n.Dims[last] == 2 && data[last] == 1 && matrix[last] == 1 && data[column] == 0 && matrix[column] == 2
	return areTogether && 2*n.Dims[column]%lanes == 0 && PairsPay(n.Dims[column], lanes)
}

// pairMatrices follows arrange.
func pairMatrices(steps []Step, target Target) (paired []Step) {
	for _, step := range steps {
		if n, ok := step.(*Nest); ok && target.PairedColumns {
			if copier, product := n.withPairs(target.Lanes); copier != nil {
				paired, step = append(paired, copier), product
			}
		}
		paired = append(paired, step)
	}
	return paired
}

// withPairs returns nil unless a copy pays.
func (n *Nest) withPairs(lanes int) (copier, product *Nest) {
	const fewestTerms, rowsPerColumn = 16, 16
	_, b, ok := n.Product()
	if !ok || n.Operands[b].Buffer.Storage != Arena || len(n.Inner()) != 1 || n.epilogueReads(b) {
		return nil, nil
	}
	column, terms, matrix := n.Outer-1, n.Inner()[0], n.Operands[b]
	if terms < fewestTerms || terms%2 != 0 {
		return nil, nil
	}
	product = n.clone()
	product.split(n.Outer, 2)
	batches := slices.DeleteFunc(dense.Iota(column), func(d int) bool { return matrix.Strides[d] == 0 })
	order := append(batches, n.Outer, column, n.Outer+1)
	from := array{product.Dims, product.Operands[b]}.transposed(order)
	to := temporary(matrix.Buffer.Type, from.shape)
	product.Operands[b] = to.broadcast(product.Dims, order).View
	if !product.HasPairs(lanes) || dense.Count(n.Dims) < rowsPerColumn*n.Dims[column]*from.count() {
		return nil, nil
	}
	copier = &Nest{located: n.located, Dims: from.shape, Outer: len(from.shape)}
	copier.Store = Store{to.View, copier.load(from.View)}
	copier.simplify(copier.Store.View)
	return copier, product
}

func (n *Nest) epilogueReads(operand int) bool {
	return slices.ContainsFunc(Order(n.Store.Value), func(e *Expr) bool { return e.Kind == Load && e.Operand == operand })
}
