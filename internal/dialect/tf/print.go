package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Ops left over from debugging. A library must not print, so they do nothing.
var (
	Print   = forwarding("Print", "input: T, data: U... -> output: T", "Its first input.")
	PrintV2 = define(ir.Def{Name: "PrintV2", Doc: "Does nothing.", Ports: "input: string", Traits: ir.Pure | ir.Host})
)
