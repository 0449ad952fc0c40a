package vec

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// pressure counts the registers of each class.
type pressure [2]int32

const scalars, vectors = 0, 1

func (a *allocator) classOf(reg Reg) int {
	if a.isVector[reg] {
		return vectors
	}
	return scalars
}

// chooseSpills marks registers until no more are alive at any time than the machine has. It reports whether it had to.
func (a *allocator) chooseSpills() (hadTo bool) {
	changes := reuse(&a.changes, 2*len(a.Instrs)+1)
	for reg := range a.lifetimes {
		if life := &a.lifetimes[reg]; life.uses > 0 {
			class := a.classOf(Reg(reg))
			changes[life.start][class]++
			changes[life.end+1][class]--
		}
	}
	spilled := reuse(&a.spilled, len(a.lifetimes))
	a.candidates, a.listed = a.candidates[:0], 0
	limit := pressure{scalars: int32(a.machine.Scalars), vectors: int32(a.machine.Vectors)}
	var alive pressure
	for time := range changes[:len(changes)-1] {
		alive[scalars] += changes[time][scalars]
		alive[vectors] += changes[time][vectors]
		var reloaded pressure
		if hadTo && a.mentionsSpilled(&a.Instrs[time/2]) {
			reloaded = a.reloadedAt(time)
		}
		if alive[scalars]+reloaded[scalars] <= limit[scalars] && alive[vectors]+reloaded[vectors] <= limit[vectors] {
			continue
		}
		for class := range limit {
			for ; alive[class]+reloaded[class] > limit[class]; alive[class]-- {
				victim := a.victimAt(time, class)
				spilled[victim], hadTo = true, true
				changes[a.lifetimes[victim].end+1][class]++
			}
		}
	}
	return hadTo
}

func (a *allocator) mentionsSpilled(instr *Instr) bool {
	return a.spilled[instr.A] || a.spilled[instr.B] || a.spilled[instr.C] || a.spilled[instr.Dst]
}

// neededAt returns what an instruction needs in registers at a time, even if it is spilled.
func (a *allocator) neededAt(time int) [4]Reg {
	instr := &a.Instrs[time/2]
	if time%2 == 1 {
		return [...]Reg{instr.Dst, instr.Temp, 0, 0}
	}
	return [...]Reg{instr.A, instr.B, instr.C, instr.Temp}
}

func (a *allocator) reloadedAt(time int) (reloaded pressure) {
	needed := a.neededAt(time)
	for i, reg := range needed {
		if a.spilled[reg] && !slices.Contains(needed[:i], reg) {
			reloaded[a.classOf(reg)]++
		}
	}
	return reloaded
}

// victimAt returns the register that is used least for its length, of those that could move to the frame.
func (a *allocator) victimAt(time, class int) (victim Reg) {
	for ; a.listed < time; a.listed += 2 { // What is made at this very time is needed.
		if made := a.Instrs[a.listed/2].Dst; made != 0 {
			if life := &a.lifetimes[made]; int(life.start) == a.listed+1 && int(life.end) >= time {
				a.candidates = append(a.candidates, made)
			}
		}
	}
	needed, least, kept := a.neededAt(time), math.Inf(1), a.candidates[:0]
	for _, reg := range a.candidates {
		life := &a.lifetimes[reg]
		if int(life.end) < time || a.spilled[reg] {
			continue
		}
		if kept = append(kept, reg); a.classOf(reg) != class {
			continue
		}
		density := life.uses / float64(life.end-life.start+1)
		if class == vectors && life.writes > 1 { // A running sum would wait for its own store at each term.
			density *= 1 << 16
		}
		if density < least && !slices.Contains(needed[:], reg) {
			victim, least = reg, density
		}
	}
	diag.Assert(victim != 0, "an instruction needs more registers than the machine has")
	a.candidates = kept
	return victim
}

// emitWithSpills gives each mention of a spilled register a short-lived one of its own. A constant that never changes
// is made again instead of stored.
func (a *allocator) emitWithSpills(instr Instr, time int32) {
	operands := [...]*Reg{&instr.A, &instr.B, &instr.C}
	for i, operand := range operands {
		reg := *operand
		if !a.spilled[reg] {
			continue
		}
		reload := a.reloads[reg]
		reload.Dst = a.standIn(reg, time)
		a.emit(&reload, time)
		for _, same := range operands[i:] {
			if *same == reg {
				*same = reload.Dst
			}
		}
	}
	reg := instr.Dst
	if !a.spilled[reg] {
		a.emit(&instr, time)
		return
	}
	if (instr.Op == OpConst || instr.Op == OpTable) && a.lifetimes[reg].writes == 1 {
		a.reloads[reg] = instr
		return
	}
	fill, spill := OpFillScalar, OpSpillScalar
	if a.isVector[reg] {
		fill, spill = OpFill, OpSpill
	}
	if _, ok := a.reloads[reg]; !ok {
		a.reloads[reg] = Instr{Op: fill, Imm: int64(a.out.FrameSize)}
		a.out.FrameSize += 4 * a.machine.Lanes
	}
	instr.Dst = a.standIn(reg, time+1)
	a.emit(&instr, time)
	a.emit(&Instr{Op: spill, A: instr.Dst, Imm: a.reloads[reg].Imm}, time+1)
}

// standIn returns a new register like reg, which is alive at one time.
func (a *allocator) standIn(reg Reg, time int32) Reg {
	a.lifetimes = append(a.lifetimes, lifetime{start: time, end: time})
	a.spilled, a.assigned = append(a.spilled, false), append(a.assigned, 0)
	return a.newReg(a.isVector[reg])
}
