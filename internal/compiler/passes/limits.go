package passes

import (
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/ir/limit"
)

// CheckLimits follows the passes that can show a model to be larger than it looked.
var CheckLimits = &ir.Pass{
	Name: "check-limits",
	Doc:  "Refuses a module with too many ops, too deep a nesting, or a tensor of too high a rank or too many bytes.",
	Run:  func(env *ir.Env, m ir.Module) error { return limit.Check(env.Context, m) },
}
