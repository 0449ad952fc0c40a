package vec

import "slices"

// Interleave emits count pieces of straight-line code, taking an instruction from each by rotation. A
// processor looks too few instructions ahead to overlap long chains by itself. A piece may read values
// of those before it, but none may change a variable, and their stores must be independent.
func (b *Builder) Interleave(count int, piece func(index int)) {
	if count == 1 {
		piece(0)
		return
	}
	start, firstNew := len(b.program.Instrs), Reg(len(b.program.isVector))
	pieces, ends := make([][]Instr, count), make([]int, count+1)
	for i := range pieces {
		piece(i)
		ends[i+1] = len(b.program.Instrs) - start
	}
	b.pieces, b.program.Instrs = append(b.pieces[:0], b.program.Instrs[start:]...), b.program.Instrs[:start]
	for i := range pieces {
		pieces[i] = b.pieces[ends[i]:ends[i+1]]
	}
	made := make([]bool, len(b.program.isVector))
	ready := func(reg Reg) bool { return reg < firstNew || made[reg] }
	for len(pieces) > 0 {
		for i, rest := range pieces {
			if len(rest) > 0 && ready(rest[0].A) && ready(rest[0].B) && ready(rest[0].C) {
				b.emit(rest[0])
				made[rest[0].Dst], pieces[i] = true, rest[1:]
			}
		}
		pieces = slices.DeleteFunc(pieces, func(rest []Instr) bool { return len(rest) == 0 })
	}
}
