package vec

// LoadGroups reads up to four runs of adjacent bytes, which lie a distance apart and have at most the length of two
// vectors. Byte k of lane i is element i of run k. The bytes past the last run hold anything.
func (b *Builder) LoadGroups(s S, offset, length, runs, distance int) (groups [2]V) {
	if b.Lanes != 16 || length%4 != 0 {
		for i := 0; i*b.Lanes < length; i++ {
			groups[i] = b.shiftedRuns(s, offset+i*b.Lanes, min(b.Lanes, length-i*b.Lanes), runs, distance)
		}
		return groups
	}
	load := func(run int) V { return b.Load(s, offset+run*distance, Strided(length/4, 4, 4)) }
	if b.PicksBytes {
		return b.pickedRuns(load, length, runs)
	}
	return b.zippedRuns(load, length, runs)
}

func (b *Builder) pickedRuns(load func(run int) V, length, runs int) (groups [2]V) {
	var pairs []V
	for k := 0; k < runs; k += 2 {
		pair := load(k)
		if k+1 < runs {
			pair = b.Binary(OpJoinHalves, pair, load(k+1))
		}
		pairs = append(pairs, pair)
	}
	for i := 0; i*b.Lanes < length; i++ {
		groups[i] = b.Unary(OpMove, b.table(firstGroups+Table(i)))
		b.emit(Instr{Op: OpPickBytes, Dst: Reg(groups[i]), A: Reg(pairs[0]), B: Reg(pairs[len(pairs)-1]), C: Reg(groups[i])})
	}
	return groups
}

func (b *Builder) zippedRuns(load func(run int) V, length, runs int) (groups [2]V) {
	var dealt [4]V
	for k := range dealt {
		if k >= runs {
			dealt[k] = dealt[k-1]
			continue
		}
		dealt[k] = b.Binary(OpLookUp, b.table(acrossQuarters), load(k))
	}
	first, second := b.Binary(OpZipLowBytes, dealt[0], dealt[1]), b.Binary(OpZipLowBytes, dealt[2], dealt[3])
	if groups[0] = b.Binary(OpZipLowPairs, first, second); length > b.Lanes {
		groups[1] = b.Binary(OpZipHighPairs, first, second)
	}
	return groups
}

func (b *Builder) shiftedRuns(s S, offset, lanes, runs, distance int) V {
	groups := b.Load(s, offset, Strided(lanes, 1, 1))
	for k := 1; k < runs; k++ {
		groups = b.Or(groups, b.ShiftLeft(b.Load(s, offset+k*distance, Strided(lanes, 1, 1)), 8*k))
	}
	return groups
}

// SumPairs returns the sums of neighbouring lanes: those of x, and then those of y. The machine must have 16 lanes.
func (b *Builder) SumPairs(x, y V, add func(x, y V) V) V {
	odd := b.table(oddLanes)
	byTurns := add(b.Select(odd, y, x), b.Swap(b.Select(odd, x, y), 1))
	return b.Binary(OpLookUp, b.table(evensFirst), byTurns)
}
