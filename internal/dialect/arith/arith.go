// Package arith defines the one op of MLIR's arith dialect that models hold.
package arith

import "github.com/tensorlathe/lathe/internal/ir"

// Constant is how TensorFlow's tools write the weights of tfl ops.
var Constant = ir.Define(ir.Def{Name: "arith.constant", Doc: "A value that is part of the program.", Ports: "-> result", Traits: ir.Pure | ir.ConstantLike})
