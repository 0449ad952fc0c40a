package reference

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func holds(condition *tensor.Tensor) bool {
	return !slices.Contains(dense.Values[bool](condition), false)
}

func loop(c call) []*tensor.Tensor {
	cond, body, carried := c.op.Regions()[0], c.op.Regions()[1], c.in
	for holds(c.run(cond, carried...)[0]) {
		carried = c.run(body, carried...)
	}
	return carried
}

func branchOnTruth(c call) []*tensor.Tensor {
	if holds(c.in[0]) {
		return c.run(c.op.Regions()[0])
	}
	return c.run(c.op.Regions()[1])
}

func branchOnIndex(c call) []*tensor.Tensor {
	branches, index := c.op.Regions(), dense.Ints(c.in[0])[0]
	if index < 0 || index >= len(branches) {
		index = len(branches) - 1
	}
	return c.run(branches[index])
}

func composite(c call) []*tensor.Tensor {
	decomposition := ir.ModuleOf(c.op).Symbols().Func(ir.AttrOf[ir.Symbol](c.op, "decomposition"))
	return newMachine(c.ctx).run(decomposition.Body(), c.in...)
}

func guard(c call) []*tensor.Tensor {
	diag.Require(holds(c.in[0]), "%s", c.op.Str("message"))
	return nil
}
