package transform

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
	type expression struct {
		def             *ir.Def
		operands, attrs string
	}
	numbers, first := map[*ir.Value]uint64{}, map[expression]*ir.Op{}
	for op := range block.Ops() {
		if !op.Has(ir.Pure) || len(op.Regions()) > 0 {
			continue
		}
		var operands []uint64
		for _, operand := range op.Operands() {
			if numbers[operand] == 0 {
				numbers[operand] = uint64(len(numbers) + 1)
			}
			operands = append(operands, numbers[operand])
		}
		if op.Has(ir.Commutative) {
			slices.Sort(operands)
		}
		var text []byte
		for _, number := range operands {
			text = binary.AppendUvarint(text, number)
		}
		key := expression{op.Def, string(text), ir.Key(op.Attrs)}
		for _, result := range op.Results() {
			key.attrs += result.Type().String()
		}
		if earlier := first[key]; earlier != nil {
			replaceUses(op.Results(), earlier.Results())
			op.Erase()
		} else {
			first[key] = op
		}
	}
}
