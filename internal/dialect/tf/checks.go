package tf

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that fail the call unless something holds.
var (
	Assert = define(ir.Def{
		Name:   "Assert",
		Doc:    "Fails unless the condition holds. The message is made of data.",
		Ports:  "condition: bool, data: T...",
		Attrs:  ir.Attrs{"summarize": 3},
		Traits: ir.Checks,
	})
	CheckNumerics   = checkNumerics("CheckNumerics")
	CheckNumericsV2 = checkNumerics("CheckNumericsV2")
	EnsureShape     = pure(ir.Def{
		Name:  "EnsureShape",
		Doc:   "Its input, which must fit the attribute shape.",
		Ports: "input: T -> output: T",
		Infer: func(c *ir.Inference) {
			have := c.Op.In(0).Type()
			want := ir.AttrOf[ir.Shape](c.Op, "shape").Of(have.Elem())
			diag.Require(ir.Refine(have, want) != nil,
				"the tensor is %s, where the model demands %s", have.Describe(), want.Describe())
			forward(c)
			c.SetType(0, want)
		},
	})
)

func checkNumerics(name string) *ir.Def {
	return define(ir.Def{
		Name:   name,
		Doc:    "Its input, which must hold no NaN or infinity.",
		Ports:  "tensor: T -> output: T",
		Traits: ir.Checks,
		Infer:  likeInput,
	})
}
