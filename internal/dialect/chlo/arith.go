package chlo

import "github.com/tensorlathe/lathe/internal/ir"

// This file defines the one op of MLIR's arith dialect that models hold.

// ArithConstant is how TensorFlow's tools write the weights of tfl ops.
var ArithConstant = ir.Define(ir.Def{Name: "arith.constant", Doc: "A value that is part of the program.", Ports: "-> result", Traits: ir.Pure | ir.ConstantLike})
