package vec

// Instruction i reads its operands at time 2i and writes its result at 2i+1.

// lifetime is the span over which a virtual register needs a real one.
type lifetime struct {
	uses       float64 // Weighted by the depth of their loops. It is 0 for a register that nothing mentions.
	start, end int32
	writes     int32
	lastLoop   int32 // The innermost around its last use.
}

// loopWeight is how much more often a loop's body is taken to run than what surrounds it.
const loopWeight = 16

// loopSpan is the times of a loop. The first stands for the whole program.
type loopSpan struct{ start, end, outer int32 }

// measure finds the lifetimes.
func (a *allocator) measure() {
	lifetimes, loops := reuse(&a.lifetimes, len(a.isVector)), append(a.loops[:0], loopSpan{})
	weight, loop := 1.0, int32(0)
	use := func(reg Reg, time int32) { // Asking whether there is a register would cost more than counting for none.
		life := &lifetimes[reg]
		life.uses += weight
		life.end, life.lastLoop = time, loop
	}
	for i := range a.Instrs {
		instr, time := &a.Instrs[i], int32(2*i)
		use(instr.A, time)
		use(instr.B, time)
		use(instr.C, time)
		use(instr.Dst, time+1)
		made := &lifetimes[instr.Dst]
		if made.writes++; made.writes == 1 {
			made.start = time + 1
		}
		if instr.Temp != 0 {
			lifetimes[instr.Temp] = lifetime{uses: 2 * weight, start: time, end: time + 1}
		}
		switch instr.Op {
		case OpLoop:
			loops = append(loops, loopSpan{start: time + 1, outer: loop})
			weight, loop = weight*loopWeight, int32(len(loops)-1)
		case OpRepeat:
			loops[loop].end = time
			weight, loop = weight/loopWeight, loops[loop].outer
		}
	}
	lifetimes[0] = lifetime{}
	for reg := range lifetimes {
		// What was made before a loop is needed until it ends.
		for life := &lifetimes[reg]; loops[life.lastLoop].start > life.start; life.lastLoop = loops[life.lastLoop].outer {
			life.end = loops[life.lastLoop].end
		}
	}
	a.loops = loops
}
