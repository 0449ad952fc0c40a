package vec

import "math"

// Table names a constant whose lanes differ.
type Table int64

const (
	// acrossQuarters deals 16 lanes out to the four quarters of a vector.
	acrossQuarters Table = iota
	// firstGroups and secondGroups pick, from four runs of 32 bytes, an element of each for a lane.
	firstGroups
	secondGroups
	// evensFirst lists the even ones of 16 lanes, and then the odd.
	evensFirst
	// oddLanes is a mask.
	oddLanes
	// eighthPowers serves Builder.power.
	eighthPowers
	// tailTerms and logTailTerms each start a run, with a table for each power; see gelu.go.
	tailTerms
	logTailTerms = tailTerms + pieceTerms
)

// Entry returns the bits of a lane.
func (t Table) Entry(lane int) int {
	switch {
	case t >= logTailTerms:
		return int(math.Float32bits(float32(logTailPieces()[lane][t-logTailTerms])))
	case t >= tailTerms:
		return int(math.Float32bits(float32(tailPieces()[lane][t-tailTerms])))
	}
	switch t {
	case acrossQuarters:
		return lane%4*4 + lane/4
	case firstGroups:
		return 0x60_40_20_00 + 0x01_01_01_01*lane
	case secondGroups:
		return firstGroups.Entry(16 + lane)
	case evensFirst:
		return lane%8*2 + lane/8
	case oddLanes:
		return -(lane % 2)
	}
	eighths := lane % 8
	return int(math.Float32bits(float32(math.Exp2(float64(eighths)/8)*cubicScale))) - eighths<<(mantissaBits-3)
}

func (b *Builder) table(t Table) V { return b.constant(OpTable, int64(t)) }
