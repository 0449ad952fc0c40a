package stablehlo

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Tuples and tokens, which only give a program structure.
var (
	Tuple = define(ir.Def{
		Name:  "tuple",
		Doc:   "Its operands as one value.",
		Ports: "val... -> result",
		Infer: func(c *ir.Inference) { c.SetType(0, ir.Tuple(ir.Types(c.Op.Operands())...)) },
	})
	GetTupleElement = define(ir.Def{
		Name:  "get_tuple_element",
		Doc:   "The member of a tuple at index.",
		Ports: "operand -> result",
		Infer: func(c *ir.Inference) {
			members, index := c.Op.In(0).Type().Members(), c.Op.Int("index")
			diag.Require(index >= 0 && index < len(members), "%v has no member %d", c.Op.In(0).Type(), index)
			c.SetType(0, members[index])
		},
	})
	AfterAll = define(ir.Def{
		Name:  "after_all",
		Doc:   "A token that follows all its operands.",
		Ports: "inputs... -> result",
		Infer: givesToken,
	})
	CreateToken = define(ir.Def{
		Name:  "create_token",
		Doc:   "A token that follows nothing.",
		Ports: "-> result",
		Infer: givesToken,
	})

	OptimizationBarrier = define(ir.Def{
		Name:   "optimization_barrier",
		Doc:    "Its operands.",
		Ports:  "operand: T... -> result: T...",
		Traits: ir.Forwards,
	})
)

func givesToken(c *ir.Inference) { c.SetType(0, ir.Token) }

// CustomCall counts as having effects, whatever its attributes claim: some assertions claim to have none.
var CustomCall = ir.Define(ir.Def{
	Name:   "stablehlo.custom_call",
	Doc:    "Whatever call_target_name means.",
	Ports:  "inputs... -> results...",
	Verify: func(op *ir.Op) { op.Str("call_target_name") },
})

// Stored is lathe's own. It views quantized or narrow elements as the integers that store them, or back.
var Stored = ir.Define(ir.Def{
	Name:   "lathe.stored",
	Doc:    "The same stored elements under another type.",
	Ports:  "operand -> result",
	Traits: ir.Pure,
	Infer: func(c *ir.Inference) {
		diag.Require(c.Op.In(0).Type().DType() == c.Op.Out(0).Type().DType(), "the two types are not stored alike")
		c.SetLike(0, 0)
	},
})

// Stored gives x other elements that are stored alike.
func (b Builder) Stored(x *ir.Value, elem *ir.Type) *ir.Value {
	if earlier := x.From(Stored); earlier != nil {
		x = earlier.In(0)
	}
	switch {
	case x.Elem() == elem:
		return x
	case x.Constant() != nil:
		return b.Constant(x.Constant().As(x.Type().WithElem(elem)))
	}
	return b.MakeTyped(Stored, x.Type().WithElem(elem), nil, x)
}
