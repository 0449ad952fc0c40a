package mlirtext

import (
	"cmp"
	"strings"

	"github.com/tensorlathe/lathe/internal/dialect/chlo"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// MHLO, which StableHLO grew out of, is read as StableHLO. Ops that only MHLO has keep their names.

var mhloAliases = map[string]*ir.Def{"topk": chlo.TopK, "copy": stablehlo.OptimizationBarrier}

func lookup(name string) *ir.Def {
	short, ok := strings.CutPrefix(name, "mhlo.")
	if !ok {
		return ir.Lookup(name)
	}
	if counterpart := ir.Lookup("stablehlo." + short); counterpart.Registered() {
		return counterpart
	}
	return cmp.Or(mhloAliases[short], chlo.Unary[short], ir.Lookup(name))
}

// respelled returns the name of an attribute's or a type's kind, with StableHLO for MHLO.
func respelled(name string) string {
	if name == "mhlo" || strings.HasPrefix(name, "mhlo.") {
		return "stablehlo" + name[len("mhlo"):]
	}
	return name
}
