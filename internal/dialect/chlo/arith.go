package chlo

import "github.com/tensorlathe/lathe/internal/ir"

// ArithConstant is how TensorFlow's tools write the weights of tfl ops. Models hold no other op of MLIR's arith.
var ArithConstant = ir.Define(ir.Def{
	Name:   "arith.constant",
	Doc:    "A value that is part of the program.",
	Ports:  "-> result",
	Traits: ir.Pure | ir.ConstantLike,
})
