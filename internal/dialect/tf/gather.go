package tf

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that read or write by indices. An index out of range fails the call, unless the op has a
// bad_indices_policy of IGNORE.
var (
	GatherV2 = pure(ir.Def{
		Name: "GatherV2",
		Doc: "Replaces an axis by the slices that indices pick. " +
			"The first batch_dims axes are shared with the indices.",
		Ports:  "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams",
		Attrs:  ir.Attrs{"batch_dims": 0},
		Static: []string{"axis"},
		Infer:  withShape(inferGather),
	})
	Gather = pure(ir.Def{
		Name:  "Gather",
		Doc:   "GatherV2 along the first axis.",
		Ports: "params: Tparams, indices: Tindices -> output: Tparams",
		Attrs: ir.Attrs{"validate_indices": true},
		Infer: withShape(inferGather),
	})
	GatherNd = pure(ir.Def{
		Name:  "GatherNd",
		Doc:   "The slice at each vector of leading coordinates.",
		Ports: "params: Tparams, indices: Tindices -> output: Tparams",
		Attrs: indexPolicy,
		Infer: withShape(inferGatherNd),
	})
	ScatterNd = pure(ir.Def{
		Name:   "ScatterNd",
		Doc:    "Zeros of a shape, with updates added at vectors of leading coordinates.",
		Ports:  "indices: Tindices, updates: T, shape: Tindices -> output: T",
		Attrs:  indexPolicy,
		Static: []string{"shape"},
		Infer:  shapedBy(2),
	})
	TensorScatterUpdate = tensorScatter("TensorScatterUpdate", "Replaces slices of a tensor by updates.")
	TensorScatterAdd    = tensorScatter("TensorScatterAdd", "Adds updates to slices of a tensor.")
	TensorScatterSub    = tensorScatter("TensorScatterSub", "Subtracts updates from slices of a tensor.")
	TensorScatterMax    = tensorScatter("TensorScatterMax", "Raises slices of a tensor to updates.")
	TensorScatterMin    = tensorScatter("TensorScatterMin", "Lowers slices of a tensor to updates.")

	SparseToDense = pure(ir.Def{
		Name:   "SparseToDense",
		Doc:    "default_value in a shape, with values at the listed coordinates.",
		Ports:  "sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T -> dense: T",
		Attrs:  ir.Attrs{"validate_indices": true},
		Static: []string{"output_shape"},
		Infer:  shapedBy(1),
	})
)

var indexPolicy = ir.Attrs{"bad_indices_policy": ""}

func tensorScatter(name, doc string) *ir.Def {
	return pure(ir.Def{
		Name:  name,
		Doc:   doc,
		Ports: "tensor: T, indices: Tindices, updates: T -> output: T",
		Attrs: indexPolicy,
		Infer: likeInput,
	})
}

// GatherAxes returns the axis and the number of batch axes of a Gather or a GatherV2 whose operands are
// ranked, given the value of its axis operand.
func GatherAxes(op *ir.Op, stated int) (axis, batch int) {
	axis = ir.Axis(stated, op.In(0).Rank())
	if op.Attr("batch_dims") == nil {
		return axis, 0
	}
	if batch = op.Int("batch_dims"); batch < 0 {
		batch += op.In(1).Rank()
	}
	fits := batch >= 0 && batch <= min(axis, op.In(1).Rank())
	diag.Require(fits,
		"batch_dims %d does not fit axis %d and indices of rank %d", op.Int("batch_dims"), axis, op.In(1).Rank())
	return axis, batch
}

func inferGather(c *ir.Inference, shape []int) {
	indices, ranked := c.Shape(1)
	stated, known := 0, true
	if HasOperand(c.Op, "axis") {
		stated, known = c.Int(2)
	}
	if !ranked || !known {
		return
	}
	axis, batch := GatherAxes(c.Op, stated)
	batchSizes := ir.SameShape(shape[:batch], indices[:batch])
	c.Set(0, slices.Concat(batchSizes, shape[batch:axis], indices[batch:], shape[axis+1:])...)
	if elements, ok := vectorElements(c, 0); ok && c.Op.In(1).Type().Count() <= fewElements {
		outside := func(i int) bool { return i < 0 || i >= len(elements) }
		if picks, ok := c.Ints(1); ok && !slices.ContainsFunc(picks, outside) {
			setElements(c, 0, dense.Pick(elements, picks))
		}
	}
}

func inferGatherNd(c *ir.Inference, shape []int) {
	indices, ranked := c.Shape(1)
	if !ranked {
		return
	}
	requireRank(c, indices, 1)
	if depth := indices[len(indices)-1]; depth >= 0 {
		requireRank(c, shape, depth)
		c.Set(0, slices.Concat(indices[:len(indices)-1], shape[depth:])...)
	}
}

// IgnoresBadIndices reports whether a gather or a scatter passes over an index that is out of range.
func IgnoresBadIndices(op *ir.Op) bool {
	const policy = "bad_indices_policy"
	return op.Attr(policy) != nil && Choice(op, policy, "", "DEFAULT", "ERROR", "IGNORE") == "IGNORE"
}
