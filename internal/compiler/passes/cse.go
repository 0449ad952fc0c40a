package passes

import (
	"encoding/binary"
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

// CSE works block by block, so it never makes a region read a new value from outside.
var CSE = &ir.Pass{
	Name: "cse",
	Doc:  "Merges pure ops of a block that have the same operands and attributes.",
	Run: func(_ *ir.Env, m ir.Module) error {
		for op := range m.Walk() {
			for _, block := range op.Regions() {
				mergeCommon(block)
			}
		}
		return nil
	},
}

func mergeCommon(block *ir.Block) {
	ops := block.Contents()
	numbers, first := make(map[*ir.Value]uint64, len(ops)), make(map[string]*ir.Op, len(ops))
	var operands []uint64
	var key []byte
	for _, op := range ops {
		if !op.Has(ir.Pure) || len(op.Regions()) > 0 {
			continue
		}
		operands = operands[:0]
		for _, operand := range op.Operands() {
			number, ok := numbers[operand]
			if !ok {
				number = uint64(len(numbers) + 1)
				numbers[operand] = number
			}
			operands = append(operands, number)
		}
		if op.Has(ir.Commutative) {
			slices.Sort(operands)
		}
		key = append(append(key[:0], op.Name()...), 0)
		for _, number := range operands {
			key = binary.AppendUvarint(key, number)
		}
		key = ir.AppendKey(append(key, 0), op.Attrs)
		for _, result := range op.Results() {
			key = ir.AppendKey(key, result.Type())
		}
		if earlier := first[string(key)]; earlier != nil {
			op.Replace(earlier.Results()...)
		} else {
			first[string(key)] = op
		}
	}
}
