// Package ir is the one representation that every format, pass and backend shares: SSA with regions,
// in MLIR's model, with one block to a region.
//
// An [Op] is a name, operands, results, regions and attributes. What an op means is defined once, by its
// [Def]. Ops are made by a [Builder], changed by a [Pattern] through a [Rewriter], and patterns are
// run by a [Pass]. Ops that have no definition are kept, and count as having effects.
//
// Shape rules, builders and patterns throw when something is wrong (see diag.Throw). The drivers in
// this package catch that and return an error that names the op's node.
package ir
