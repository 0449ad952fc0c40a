package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Resource variables. A handle's type holds the variable's: tensor<!tf_type.resource<tensor<3xf32>>>.
var (
	VarHandleOp = define(ir.Def{
		Name: "VarHandleOp", Doc: "The handle of the variable that shared_name names.",
		Ports: "-> resource: resource", Attrs: ir.Attrs{"container": "", "shared_name": ""},
		Traits: ir.Pure | ir.Host, Infer: scalars,
	})
	ReadVariableOp = define(ir.Def{
		Name: "ReadVariableOp", Doc: "A variable's present value.",
		Ports: "resource: resource -> value: dtype", Traits: ir.ReadsState | ir.Host,
		Infer: func(c *ir.Inference) {
			if contents := c.Op.In(0).Elem().Members(); len(contents) == 1 {
				c.SetType(0, contents[0])
			}
		},
	})
	AssignVariableOp = define(ir.Def{
		Name: "AssignVariableOp", Doc: "Gives a variable a new value.",
		Ports: "resource: resource, value: dtype", Traits: ir.WritesState | ir.Host,
	})
	VarIsInitializedOp = define(ir.Def{
		Name: "VarIsInitializedOp", Doc: "Whether a variable has a value.",
		Ports: "resource: resource -> is_initialized: bool", Traits: ir.ReadsState | ir.Host, Infer: scalars,
	})
)

// Handle adds the handle of a named variable that holds this type.
func Handle(b *ir.Builder, name string, holds *ir.Type) *ir.Value {
	return b.MakeTyped(VarHandleOp, ir.Tensor(ir.Resource(holds)), ir.Attrs{"shared_name": name})
}
