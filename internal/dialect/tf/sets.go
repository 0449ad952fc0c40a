package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Ops that take the values along the last axis as a set, or as a sequence.
var (
	DenseToDenseSetOperation  = setOperation("DenseToDense", "set1: T, set2: T", "two dense tensors")
	DenseToSparseSetOperation = setOperation("DenseToSparse", "set1: T, "+sparsePorts("set2"),
		"a dense tensor and a sparse one")
	SparseToSparseSetOperation = setOperation("SparseToSparse", sparsePorts("set1")+", "+sparsePorts("set2"),
		"two sparse tensors")

	SetSize = pureHost(ir.Def{
		Name:  "SetSize",
		Doc:   "How many distinct values each row of a sparse tensor has.",
		Ports: sparsePorts("set") + " -> size: int32",
		Attrs: ir.Attrs{"validate_indices": true},
		Infer: perSparseRow,
	})
	EditDistance = pureHost(ir.Def{
		Name: "EditDistance",
		Doc: "The Levenshtein distance between rows of two sparse tensors; " +
			"if normalize, over the length of the truth.",
		Ports: sparsePorts("hypothesis") + ", " + sparsePorts("truth") + " -> output: float32",
		Attrs: ir.Attrs{"normalize": true},
		Infer: perSparseRow,
	})
)

func sparsePorts(name string) string {
	return name + "_indices: int64, " + name + "_values: T, " + name + "_shape: int64"
}

func perSparseRow(c *ir.Inference) {
	if shape, ranked := sizesIn(c, 2); ranked {
		requireRank(c, shape, 2)
		c.Set(0, ir.DynamicShape(len(shape)-1)...)
	}
}

func setOperation(kinds, operands, of string) *ir.Def {
	return pureHost(ir.Def{
		Name:  kinds + "SetOperation",
		Doc:   "The sorted a-b, b-a, intersection or union of the rows of " + of + ".",
		Ports: operands + " -> result_indices: int64, result_values: T, result_shape: int64",
		Attrs: ir.Attrs{"validate_indices": true},
		Infer: func(c *ir.Inference) {
			if HasOperand(c.Op, "set1") {
				setSparse(c, c.Op.In(0).Rank(), 0, 1, 2)
			} else {
				likeSparseInput(c)
			}
		},
	})
}
