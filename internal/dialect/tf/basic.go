package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Ops that only give or pass on values.
var (
	Const = define(ir.Def{
		Name:   "Const",
		Doc:    "A tensor that is part of the program.",
		Ports:  "-> output: dtype",
		Traits: ir.Pure | ir.ConstantLike,
		Infer:  func(c *ir.Inference) { c.SetType(0, ir.AttrOf[*ir.Constant](c.Op, "value").Type()) },
	})
	NoOp = define(ir.Def{Name: "NoOp", Doc: "Does nothing; graphs use it to group effects.", Traits: ir.Pure})

	Identity       = forwarding("Identity", "input: T -> output: T", "Its input.")
	IdentityN      = forwarding("IdentityN", "input: T... -> output: T...", "Its inputs.")
	Snapshot       = forwarding("Snapshot", "input: T -> output: T", "A copy of its input.")
	DeepCopy       = forwarding("DeepCopy", "x: T -> y: T", "A copy of its input.")
	GuaranteeConst = forwarding("GuaranteeConst", "input: T -> output: T",
		"Its input, which is promised not to change.")
	StopGradient    = forwarding("StopGradient", "input: T -> output: T", "Its input, through which no gradient flows.")
	PreventGradient = forwarding("PreventGradient", "input: T -> output: T",
		"Its input, which may not be differentiated.")

	PlaceholderWithDefault = forwarding("PlaceholderWithDefault", "input: dtype -> output: dtype",
		"Its input, when it is not fed.")
)

func forwarding(name, ports, doc string) *ir.Def {
	return define(ir.Def{Name: name, Doc: doc, Ports: ports, Traits: ir.Pure | ir.Forwards, Infer: forward})
}

func forward(c *ir.Inference) {
	for i := range c.Op.Results() {
		c.SetType(i, c.Op.In(i).Type())
		c.SetLike(i, i)
		if elements, ok := c.Partial(i); ok {
			c.SetPartial(i, elements)
		}
	}
}
