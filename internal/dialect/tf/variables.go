package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Resource variables. A handle's type holds the variable's: tensor<!tf_type.resource<tensor<3xf32>>>.
var (
	VarHandleOp = define(ir.Def{
		Name:   "VarHandleOp",
		Doc:    "The handle of the variable that shared_name names.",
		Ports:  "-> resource: resource",
		Attrs:  ir.Attrs{"container": "", "shared_name": ""},
		Traits: ir.Pure | ir.Host,
		Infer:  scalars,
	})
	ReadVariableOp = define(ir.Def{
		Name:   "ReadVariableOp",
		Doc:    "A variable's present value.",
		Ports:  "resource: resource -> value: dtype",
		Traits: ir.ReadsState | ir.Host,
		Infer: func(c *ir.Inference) {
			if contents := c.Op.In(0).Elem().Members(); len(contents) == 1 {
				c.SetType(0, contents[0])
			}
		},
	})
	AssignVariableOp = define(ir.Def{
		Name:   "AssignVariableOp",
		Doc:    "Gives a variable a new value.",
		Ports:  "resource: resource, value: dtype",
		Traits: ir.WritesState | ir.Host,
	})
	VarIsInitializedOp = define(ir.Def{
		Name:   "VarIsInitializedOp",
		Doc:    "Whether a variable has a value.",
		Ports:  "resource: resource -> is_initialized: bool",
		Traits: ir.ReadsState | ir.Host,
		Infer:  scalars,
	})
)

// Ops that stand for a read, arithmetic and an assignment, into which package state decomposes them.
var (
	AssignAddVariableOp = update("AssignAddVariableOp", "value: dtype", "Adds to a variable.", nil)
	AssignSubVariableOp = update("AssignSubVariableOp", "value: dtype", "Subtracts from a variable.", nil)

	ResourceScatterUpdate = scatterRows("Update", "Replaces")
	ResourceScatterAdd    = scatterRows("Add", "Adds to")
	ResourceScatterSub    = scatterRows("Sub", "Subtracts from")
	ResourceScatterMul    = scatterRows("Mul", "Multiplies")
	ResourceScatterDiv    = scatterRows("Div", "Divides")
	ResourceScatterMin    = scatterRows("Min", "Takes the minimum with")
	ResourceScatterMax    = scatterRows("Max", "Takes the maximum with")

	ResourceScatterNdUpdate = scatterSlices("Update", "Replaces")
	ResourceScatterNdAdd    = scatterSlices("Add", "Adds to")
	ResourceScatterNdSub    = scatterSlices("Sub", "Subtracts from")
	ResourceScatterNdMin    = scatterSlices("Min", "Takes the minimum with")
	ResourceScatterNdMax    = scatterSlices("Max", "Takes the maximum with")

	ResourceStridedSliceAssign = update("ResourceStridedSliceAssign",
		"begin: Index, end: Index, strides: Index, value: T",
		"Assigns to the part of a variable that StridedSlice would read.",
		ir.Attrs{"begin_mask": 0, "end_mask": 0, "ellipsis_mask": 0, "new_axis_mask": 0, "shrink_axis_mask": 0})

	ResourceGather = define(ir.Def{
		Name:   "ResourceGather",
		Doc:    "GatherV2 of a variable, along the axis after the batch dimensions.",
		Ports:  "resource: resource, indices: Tindices -> output: dtype",
		Attrs:  ir.Attrs{"batch_dims": 0, "validate_indices": true},
		Traits: ir.ReadsState | ir.Host,
	})
	ResourceGatherNd = define(ir.Def{
		Name:   "ResourceGatherNd",
		Doc:    "GatherNd of a variable.",
		Ports:  "resource: resource, indices: Tindices -> output: dtype",
		Traits: ir.ReadsState | ir.Host,
	})
	VariableShape = define(ir.Def{
		Name:   "VariableShape",
		Doc:    "The shape of a variable's value.",
		Ports:  "input: resource -> output: out_type",
		Attrs:  ir.Attrs{"out_type": ir.I32},
		Traits: ir.ReadsState | ir.Host,
	})
	ResourceCountUpTo = define(ir.Def{
		Name:   "ResourceCountUpTo",
		Doc:    "A scalar variable's value, to which it then adds one. It fails once the value is at limit.",
		Ports:  "resource: resource -> output: T",
		Traits: ir.WritesState | ir.Host,
		Infer:  scalars,
	})
	RngReadAndSkip = define(ir.Def{
		Name:   "RngReadAndSkip",
		Doc:    "The state of a Philox tf.random.Generator, which it then moves past delta values.",
		Ports:  "resource: resource, alg: int32, delta: uint64 -> value: int64",
		Traits: ir.WritesState | ir.Host,
		Infer:  func(c *ir.Inference) { c.Set(0, 3) },
	})
	DisableCopyOnRead = define(ir.Def{
		Name:   "DisableCopyOnRead",
		Doc:    "Does nothing: lathe never copies a variable to read it.",
		Ports:  "resource: resource",
		Traits: ir.Pure | ir.Host,
	})
)

func update(name, operands, doc string, attrs ir.Attrs) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    doc,
		Ports:  "resource: resource, " + operands,
		Attrs:  attrs,
		Traits: ir.WritesState | ir.Host,
	})
}

func scatterRows(name, verb string) *ir.Def {
	doc := verb + " the rows of a variable that indices lists."
	return update("ResourceScatter"+name, "indices: Tindices, updates: dtype", doc, nil)
}

func scatterSlices(name, verb string) *ir.Def {
	doc := verb + " the slices of a variable that the rows of indices locate."
	return update("ResourceScatterNd"+name, "indices: Tindices, updates: T", doc, nil)
}

// Handle adds the handle of a named variable that holds this type.
func Handle(b *ir.Builder, name string, holds *ir.Type) *ir.Value {
	return b.MakeTyped(VarHandleOp, ir.Tensor(ir.Resource(holds)), ir.Attrs{"shared_name": name})
}
