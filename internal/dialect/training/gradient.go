package training

import "github.com/tensorlathe/lathe/internal/ir"

// The ops that hold the gradients that a model's author wrote, as with tf.custom_gradient. Only a module that
// is to be trained or saved has them.
var (
	CustomGradient = ir.Define(ir.Def{
		Name:    "lathe.custom_gradient",
		Ports:   "input: T... -> output: T...",
		Regions: ir.Variadic,
		Traits:  ir.Pure | ir.Forwards,
		Doc: "Its operands. The region yields the gradients of the last of them, and the others get none. " +
			"If there is no region, the attributes cause and fix explain why.",
		Infer: sameTypes,
	})
	GradientSeed = ir.Define(ir.Def{
		Name:   "lathe.gradient_seed",
		Ports:  "like: T -> seed: T",
		Traits: ir.Pure,
		Infer:  sameTypes,
		Doc:    "Within a custom gradient's region, the gradient of the result at the attribute index.",
	})
)

func sameTypes(c *ir.Inference) {
	for i, operand := range c.Op.Operands() {
		c.SetType(i, operand.Type())
	}
}

// ExpandGradient adds copies of the ops in a custom gradient's region, with the gradients that seed gives for the
// op's results. It returns the gradients of the op's last operands.
func ExpandGradient(b *ir.Builder, custom *ir.Op, mapping ir.Mapping, seed func(result int) *ir.Value) []*ir.Value {
	region := custom.Regions()[0]
	for op := range region.Ops() {
		if op.Is(GradientSeed) {
			mapping[op.Out(0)] = seed(op.Int("index"))
		} else if op != region.Last() {
			b.Insert(op.Clone(mapping))
		}
	}
	return mapping.All(region.Returned())
}
