package tf

import "github.com/tensorlathe/lathe/internal/ir"

// XlaCallModule is how a SavedModel holds a JAX program.
var XlaCallModule = define(ir.Def{
	Name: "XlaCallModule", Doc: "Runs the main function of the StableHLO portable artifact in module.",
	Ports: "args: Tin... -> output: Tout...",
	Attrs: ir.Attrs{"dim_args_spec": ir.List{}, "platforms": ir.List{}, "function_list": ir.List{}},
})
