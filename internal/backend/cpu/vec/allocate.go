package vec

import (
	"math/bits"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// allocator is kept by a Builder, so that one program's memory serves the next.
type allocator struct {
	*Program
	machine Machine
	out     Program

	lifetimes []lifetime
	loops     []loopSpan

	changes    []pressure // At each time.
	spilled    []bool
	candidates []Reg // For spilling: among them is all that was made before the time listed, and is still alive.
	listed     int
	reloads    map[Reg]Instr

	assigned []Reg
	free     registerSet
	ending   []registerSet // At each time.
	now      int32         // Those that ended earlier are free.
	justMade Reg           // By the last instruction, or 0.
}

// registerSet has a bit for each of a machine's scalars, and from bit 32 on for each of its vectors.
type registerSet uint64

const registersInClass = 32

// reuse returns so many zero values, in memory that it keeps in kept.
func reuse[T any](kept *[]T, count int) []T {
	if cap(*kept) < count {
		*kept = make([]T, max(2*count, typicalLength))
	}
	*kept = (*kept)[:count]
	clear(*kept)
	return *kept
}

// Allocate uses a program up, and returns it on a machine's registers, until its builder is reset. Where more values
// are alive than fit, those used least for their length move to the frame.
func Allocate(p *Program, m Machine) *Program {
	a := p.allocator
	a.Program, a.machine = p, m
	a.measure()
	spills := a.chooseSpills()

	a.out = Program{
		Instrs: slices.Grow(a.out.Instrs[:0], cap(p.Instrs)), Fleeting: a.out.Fleeting[:0],
		FrameSize: SpillOffset, FlushesDenormals: p.FlushesDenormals,
	}
	reuse(&a.assigned, len(a.lifetimes))
	reuse(&a.ending, 2*len(p.Instrs))
	a.free, a.now, a.justMade = 1<<m.Scalars-1|(1<<m.Vectors-1)<<registersInClass, 0, 0
	if spills {
		a.reloads = map[Reg]Instr{}
	}
	for i := range p.Instrs {
		if instr := &p.Instrs[i]; spills && a.mentionsSpilled(instr) {
			a.emitWithSpills(*instr, int32(2*i))
		} else {
			a.emit(instr, int32(2*i))
		}
	}
	return &a.out
}

// emit adds an instruction that reads its operands at a time. Few enough are alive for its result to find a register.
func (a *allocator) emit(instr *Instr, time int32) {
	if instr.Op != OpConst && instr.Imm != int64(int32(instr.Imm)) {
		diag.Throw(diag.Faultf("a kernel's offset needs more than 32 bits"))
	}
	// Reusing an operand's register saves a move on machines whose multiply-add overwrites one.
	preferred := [...]Reg{instr.C, instr.A, instr.B}
	if made := a.justMade; made != 0 && a.lifetimes[made].end == time && instr.reads(made) {
		last := len(a.out.Instrs) - 1
		a.out.Fleeting[last] = true
		if op := a.out.Instrs[last].Op; instr.C == made && (op == OpLoad || op == OpConst || op == OpFill) {
			preferred = [...]Reg{instr.A, instr.B, instr.C} // It may never be in a register.
		}
	}
	a.out.Instrs, a.out.Fleeting = append(a.out.Instrs, *instr), append(a.out.Fleeting, false)
	out := &a.out.Instrs[len(a.out.Instrs)-1]
	if instr.Temp != 0 {
		a.place(instr.Temp, &[3]Reg{})
	}
	if a.justMade = 0; instr.Dst != 0 && a.assigned[instr.Dst] == 0 {
		a.place(instr.Dst, &preferred)
		a.justMade = instr.Dst
	}
	assigned := a.assigned
	out.A, out.B, out.C = assigned[instr.A], assigned[instr.B], assigned[instr.C]
	out.Dst, out.Temp = assigned[instr.Dst], assigned[instr.Temp]
}

func (instr *Instr) reads(reg Reg) bool { return instr.A == reg || instr.B == reg || instr.C == reg }

// place gives a new value the first of the preferred ones' registers that is free, or else the lowest.
func (a *allocator) place(reg Reg, preferred *[3]Reg) {
	life, free := &a.lifetimes[reg], a.free
	for _, ended := range a.ending[a.now:life.start] {
		free |= ended
	}
	first := registersInClass * a.classOf(reg)
	inClass := uint32(free >> first)
	diag.Assert(inClass != 0, "a kernel has run out of registers")
	choice := Reg(bits.TrailingZeros32(inClass)) + 1
	for _, other := range preferred {
		if other != 0 && a.isVector[other] == a.isVector[reg] && inClass>>(a.assigned[other]-1)&1 != 0 {
			choice = a.assigned[other]
			break
		}
	}
	taken := registerSet(1) << (first + int(choice) - 1)
	a.assigned[reg], a.free, a.now = choice, free&^taken, life.start
	a.ending[life.end] |= taken
}
