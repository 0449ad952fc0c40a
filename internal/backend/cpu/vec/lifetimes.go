package vec

import "slices"

// Instruction i reads its operands at time 2i and writes its result at 2i+1.

// lifetime is the span over which a virtual register needs a real one.
type lifetime struct {
	uses       float64 // Weighted by the depth of their loops. It is 0 for a register that nothing mentions.
	start, end int32
	writes     int32
	heldBy     int32 // The start of the last loop that found it made outside.
}

// loopWeight is how much more often a loop's body is taken to run than what surrounds it.
const loopWeight = 16

// openLoop is a loop whose end is yet to come.
type openLoop struct {
	start   int32
	outside []Reg // Made before the loop, so needed until it ends.
}

// measure finds the lifetimes.
func (a *allocator) measure() {
	lifetimes, loops := reuse(&a.lifetimes, len(a.isVector)), a.loops[:0]
	weight, innermost := 1.0, int32(0)
	for i := range a.Instrs {
		instr, time := &a.Instrs[i], int32(2*i)
		for k, reg := range [...]Reg{instr.A, instr.B, instr.C, instr.Dst} {
			if reg == 0 {
				continue
			}
			life := &lifetimes[reg]
			life.end = time + int32(k/3) // Only the last is written.
			if life.uses == 0 {
				life.start = life.end
			} else if life.start < innermost {
				life.holdThrough(loops, reg)
			}
			life.uses += weight
		}
		lifetimes[instr.Dst].writes++
		if instr.Temp != 0 {
			lifetimes[instr.Temp] = lifetime{uses: 2 * weight, start: time, end: time + 1}
		}
		switch instr.Op {
		case OpLoop:
			loops = slices.Grow(loops, 1)[:len(loops)+1]
			opened := &loops[len(loops)-1]
			opened.start, opened.outside = time+1, opened.outside[:0]
			weight, innermost = weight*loopWeight, opened.start
		case OpRepeat:
			for _, reg := range loops[len(loops)-1].outside {
				lifetimes[reg].end = time
			}
			loops, weight, innermost = loops[:len(loops)-1], weight/loopWeight, 0
			if len(loops) > 0 {
				innermost = loops[len(loops)-1].start
			}
		}
	}
	a.loops = loops
}

// holdThrough has the outermost loop that began after a register keep it alive.
func (life *lifetime) holdThrough(loops []openLoop, reg Reg) {
	for loops[0].start <= life.start {
		loops = loops[1:]
	}
	if outermost := &loops[0]; life.heldBy != outermost.start {
		life.heldBy, outermost.outside = outermost.start, append(outermost.outside, reg)
	}
}
