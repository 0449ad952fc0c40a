package autodiff

import (
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Ruled returns the ops that have a rule.
func Ruled() []*ir.Def { return slices.Collect(maps.Keys(allRules)) }
