package vec

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Instruction i reads its operands at time 2i and writes its result at 2i+1.

// lifetime is the span over which a virtual register needs a real one.
type lifetime struct {
	start, end int
	uses       float64 // Weighted by the depth of their loops.
	writes     int
	heldBy     int // The start of the last loop that found it made outside.
}

// workspace is memory that a Builder keeps from one program for the next.
type workspace struct {
	instrs    []Instr
	lifetimes []lifetime
	changes   []int32
	assigned  []Reg
}

// reuse returns so many zero values, in memory that it keeps in kept.
func reuse[T any](kept *[]T, count int) []T {
	*kept = slices.Grow((*kept)[:0], count)[:count]
	clear(*kept)
	return *kept
}

// Allocate uses a program up, and returns it on a machine's registers. Where more values are alive than
// fit, those used least for their length move to the frame.
func Allocate(p *Program, m Machine) *Program {
	p.FrameSize = SpillOffset
	lifetimes := p.lifetimes()
	spilled := make([]bool, len(lifetimes))
	p.chooseSpills(lifetimes, true, m.Vectors, spilled)
	p.chooseSpills(lifetimes, false, m.Scalars, spilled)
	if slices.Contains(spilled, true) {
		p = p.withSpills(lifetimes, spilled, m)
		lifetimes = p.lifetimes()
	}
	p.assign(m, lifetimes)
	return p
}

// loopWeight is how much more often a loop's body is taken to run than what surrounds it.
const loopWeight = 16

func (p *Program) lifetimes() []lifetime {
	lifetimes := reuse(&p.spare.lifetimes, len(p.isVector))
	for reg := range lifetimes {
		lifetimes[reg].start = -1
	}
	type loop struct {
		start   int
		outside []Reg // Made before the loop, so needed until it ends.
	}
	var loops []loop
	weight := 1.0
	use := func(reg Reg, time int) {
		life := &lifetimes[reg]
		if life.start < 0 {
			life.start = time
		}
		life.end = time
		life.uses += weight
		if len(loops) > 0 && loops[len(loops)-1].start > life.start {
			outermost := &loops[slices.IndexFunc(loops, func(l loop) bool { return l.start > life.start })]
			if life.heldBy != outermost.start {
				life.heldBy, outermost.outside = outermost.start, append(outermost.outside, reg)
			}
		}
	}
	touch := func(reg Reg, time int) {
		if reg != 0 {
			use(reg, time)
		}
	}
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		touch(instr.A, 2*i)
		touch(instr.B, 2*i)
		touch(instr.C, 2*i)
		touch(instr.Temp, 2*i)
		touch(instr.Temp, 2*i+1)
		touch(instr.Dst, 2*i+1)
		lifetimes[instr.Dst].writes++
		switch instr.Op {
		case OpLoop:
			loops = append(loops, loop{start: 2*i + 1})
			weight *= loopWeight
		case OpRepeat:
			for _, reg := range loops[len(loops)-1].outside {
				lifetimes[reg].end = 2 * i
			}
			loops = loops[:len(loops)-1]
			weight /= loopWeight
		}
	}
	return lifetimes
}

// neededAt reports whether the instruction needs reg in a register at this time, even if it is spilled.
func (instr *Instr) neededAt(reg Reg, time int) bool {
	if time%2 == 1 {
		return reg == instr.Dst || reg == instr.Temp
	}
	return reg == instr.A || reg == instr.B || reg == instr.C || reg == instr.Temp
}

// pressure returns how many registers of one class are alive at each time.
func (p *Program) pressure(lifetimes []lifetime, vector bool) []int32 {
	changes := reuse(&p.spare.changes, 2*len(p.Instrs)+1)
	for reg := range lifetimes {
		if life := &lifetimes[reg]; life.start >= 0 && p.isVector[reg] == vector {
			changes[life.start]++
			changes[life.end+1]--
		}
	}
	var alive int32
	for time, change := range changes {
		alive += change
		changes[time] = alive
	}
	return changes
}

// chooseSpills marks registers of one class until no more than limit are alive at any time.
func (p *Program) chooseSpills(lifetimes []lifetime, vector bool, limit int, spilled []bool) {
	pressure := p.pressure(lifetimes, vector)
	if int(slices.Max(pressure)) <= limit {
		return
	}
	density := func(reg Reg) float64 {
		life := &lifetimes[reg]
		uses := life.uses
		if vector && life.writes > 1 { // A running sum would wait for its own store at each term.
			uses *= 1 << 16
		}
		return uses / float64(life.end-life.start+1)
	}
	var alive []Reg
	for time := range 2 * len(p.Instrs) {
		instr := &p.Instrs[time/2]
		made := instr.Temp
		if time%2 == 1 {
			made = instr.Dst
		}
		if made != 0 && p.isVector[made] == vector && lifetimes[made].start == time {
			alive = append(alive, made)
		}
		if int(pressure[time]) <= limit {
			continue
		}
		reloaded := 0
		operands := [...]Reg{instr.A, instr.B, instr.C, instr.Temp, instr.Dst}
		for i, reg := range operands {
			isReloaded := spilled[reg] && p.isVector[reg] == vector && instr.neededAt(reg, time)
			if isReloaded && !slices.Contains(operands[:i], reg) {
				reloaded++
			}
		}
		if len(alive)+reloaded > limit { // Until then the dead do no harm.
			alive = slices.DeleteFunc(alive, func(reg Reg) bool { return lifetimes[reg].end < time })
		}
		for len(alive)+reloaded > limit {
			victim, least := -1, math.Inf(1)
			for i, reg := range alive {
				if d := density(reg); d < least && !instr.neededAt(reg, time) {
					victim, least = i, d
				}
			}
			spilled[alive[victim]] = true
			alive = slices.Delete(alive, victim, victim+1)
		}
	}
}

// withSpills gives each mention of a spilled register a short-lived one of its own. A constant that
// never changes is made again instead of stored.
func (p *Program) withSpills(lifetimes []lifetime, spilled []bool, m Machine) *Program {
	out := &Program{
		Instrs:           p.spare.instrs[:0],
		FrameSize:        SpillOffset,
		FlushesDenormals: p.FlushesDenormals,
		isVector:         slices.Clone(p.isVector),
		spare:            p.spare,
	}
	reloads := map[Reg]Instr{}
	for _, instr := range p.Instrs {
		operands := [...]*Reg{&instr.A, &instr.B, &instr.C}
		for i, operand := range operands {
			if reg := *operand; int(reg) < len(spilled) && spilled[reg] {
				reload := reloads[reg]
				reload.Dst = out.newReg(p.isVector[reg])
				out.Instrs = append(out.Instrs, reload)
				for _, same := range operands[i:] {
					if *same == reg {
						*same = reload.Dst
					}
				}
			}
		}
		reg := instr.Dst
		if !spilled[reg] {
			out.Instrs = append(out.Instrs, instr)
			continue
		}
		if (instr.Op == OpConst || instr.Op == OpTable) && lifetimes[reg].writes == 1 {
			reloads[reg] = instr
			continue
		}
		fill, spill := OpFillScalar, OpSpillScalar
		if p.isVector[reg] {
			fill, spill = OpFill, OpSpill
		}
		if _, ok := reloads[reg]; !ok {
			reloads[reg] = Instr{Op: fill, Imm: int64(out.FrameSize)}
			out.FrameSize += 4 * m.Lanes
		}
		instr.Dst = out.newReg(p.isVector[reg])
		out.Instrs = append(out.Instrs, instr, Instr{Op: spill, A: instr.Dst, Imm: reloads[reg].Imm})
	}
	p.spare.instrs = out.Instrs
	return out
}

// assign replaces virtual registers in one scan, which succeeds since few enough are alive at once.
func (p *Program) assign(m Machine, lifetimes []lifetime) {
	assigned := reuse(&p.spare.assigned, len(lifetimes))
	// The time until which each register is busy.
	vectors, scalars := slices.Repeat([]int{-1}, m.Vectors+1), slices.Repeat([]int{-1}, m.Scalars+1)
	place := func(reg Reg, preferred ...Reg) Reg {
		if reg == 0 || assigned[reg] != 0 {
			return assigned[reg]
		}
		busy, life, choice := scalars, &lifetimes[reg], Reg(0)
		if p.isVector[reg] {
			busy = vectors
		}
		for _, other := range preferred {
			if other != 0 && p.isVector[other] == p.isVector[reg] && busy[assigned[other]] < life.start {
				choice = assigned[other]
			}
		}
		if choice == 0 {
			for choice = 1; busy[choice] >= life.start; choice++ {
			}
		}
		assigned[reg], busy[choice] = choice, life.end
		return choice
	}
	p.Fleeting = make([]bool, len(p.Instrs))
	var justLoaded Reg
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		if instr.Op != OpConst && instr.Imm != int64(int32(instr.Imm)) {
			diag.Throw(diag.Faultf("a kernel's offset needs more than 32 bits"))
		}
		instr.Temp = place(instr.Temp)
		// Reusing an operand's register saves a move on machines whose multiply-add overwrites one.
		preferred := [...]Reg{instr.B, instr.A, instr.C}
		if instr.C == justLoaded { // It may never be in a register.
			preferred = [...]Reg{instr.C, instr.B, instr.A}
		}
		life := &lifetimes[instr.Dst]
		p.Fleeting[i] = instr.Dst != 0 && life.start == 2*i+1 && life.end == 2*i+2
		if justLoaded = 0; p.Fleeting[i] && (instr.Op == OpLoad || instr.Op == OpConst || instr.Op == OpFill) {
			justLoaded = instr.Dst
		}
		instr.Dst = place(instr.Dst, preferred[:]...)
		instr.A, instr.B, instr.C = assigned[instr.A], assigned[instr.B], assigned[instr.C]
	}
}
