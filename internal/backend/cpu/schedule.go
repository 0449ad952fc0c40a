package cpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/backend/cpu/plan"
	"github.com/tensorlathe/lathe/internal/backend/cpu/runner"
	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/tensor"
)

// style is the way in which a schedule walks a reduction.
type style uint8

const (
	// Lanes hold neighbouring columns, and the terms of each are taken one after another.
	plain style = iota
	// As plain, for a matrix product: one operand is the same in all columns and the other in all rows.
	matrix
	// As plain, where neighbouring rows read mostly the same elements, which are then loaded once.
	sliding
	// There is one column, and lanes hold neighbouring terms of it.
	across
)

// schedule sorts a nest's outer loops into columns, rows and a batch of such rectangles. A kernel
// does any part of one rectangle, tile by tile.
type schedule struct {
	*plan.Nest
	vec.Machine
	// nearCache is the most bytes that can be expected to stay in the second-level cache.
	nearCache int
	style     style
	// group is how many integer terms a lane holds. If it is more than 1, a loop counts groups: the last, or with
	// groupsLines that over a window's lines.
	group, terms int // The terms in that loop.
	groupsLines  bool
	paired       bool // See pairs.go. The last loop counts pairs.

	column            int // A loop, or -1.
	rowLoops, batches []int
	columns, rows     int

	tileRows, tileColumns int
	tiles                 rowTiles
	// byColumns has all the rows pass by a few columns of a matrix before the next are read.
	byColumns bool
	holds     bool // See held.go.

	// If the results' first use is to add a load, biased is that sum, and the terms are added to the bias.
	biased, bias *plan.Expr

	compact *compact // Or nil.
	borders *borders // Or nil.
	margins margins

	// The operands that the term and the stored value load, and what those cost.
	inTerm, inStore     []int
	termCost, storeCost int

	streams  []*stream
	views    []access // By view of the nest.
	argCount int
}

func newSchedule(n *plan.Nest, set *instructionSet, l *runner.Linker) *schedule {
	s := &schedule{Nest: n, Machine: set.Machine, nearCache: l.Cache() / 2, column: -1, columns: 1, group: 1}
	s.measureExprs()
	if s.Masked && n.HasPairs(s.Lanes) {
		s.column, s.columns = s.Outer-1, s.Dims[s.Outer-1]
	} else if !s.groupTerms(set.byteData) {
		s.chooseColumn()
	}
	s.findBias()
	s.chooseRows()
	s.chooseCompact()
	s.pairTerms()
	rowsStayCached := 4*s.rows*dense.Count(s.Inner()) <= s.nearCache
	s.byColumns = s.style == matrix && (s.columns > s.rows || rowsStayCached && 4*s.columns > s.rows)
	s.chooseTile()
	s.findBorders()
	s.cutRows()
	s.chooseWhenToDecode()
	s.makeStreams(l)
	s.findMargins()
	s.numberArgs()
	return s
}

func (s *schedule) measureExprs() {
	term, stored := plan.Order(s.Term), plan.Order(s.Store.Value)
	s.inTerm, s.inStore = operandsOf(term), operandsOf(stored)
	s.termCost, s.storeCost = plan.CostOfParts(term), plan.CostOfParts(stored)
}

// operandsOf returns the operands that the parts of an expression load.
func operandsOf(parts []*plan.Expr) []int {
	var operands []int
	for _, e := range parts {
		if e.Kind == plan.Load && !slices.Contains(operands, e.Operand) {
			operands = append(operands, e.Operand)
		}
	}
	return operands
}

func (s *schedule) epilogueReads(operand int) bool {
	return slices.Contains(s.inStore, operand)
}

// weights returns the constant operand of a product, which can be packed in any layout.
func (s *schedule) weights() (operand int, ok bool) {
	if s.Term == nil || s.Term.Type != tensor.Float32 && s.group == 1 {
		return 0, false
	}
	return s.constantFactor()
}

// constantFactor is weights for products of any type.
func (s *schedule) constantFactor() (operand int, ok bool) {
	_, b, ok := s.Product()
	if !ok || s.Operands[b].Buffer.Storage != plan.Constant || s.epilogueReads(b) {
		return 0, false
	}
	reached := 1
	for d, stride := range s.Operands[b].Strides {
		if stride != 0 {
			reached *= s.Dims[d]
		}
	}
	return b, reached <= s.Operands[b].Buffer.Count
}

func (s *schedule) findBias() {
	isReduced := func(e *plan.Expr) bool { return e.Kind == plan.Reduced }
	if _, _, ok := s.Product(); !ok || s.style == across || isReduced(s.Store.Value) {
		return
	}
	if s.Term.Type != tensor.Float32 && s.Term.Type != tensor.Int32 {
		return
	}
	ignoresSum := func(e *plan.Expr) bool { return !slices.ContainsFunc(e.Args, isReduced) }
	uses := slices.DeleteFunc(plan.Order(s.Store.Value), ignoresSum)
	if len(uses) != 1 || uses[0].Op != stablehlo.Add {
		return
	}
	for _, arg := range uses[0].Args {
		if arg.Kind == plan.Load && s.Operands[arg.Operand].Buffer.Storage == plan.Constant {
			s.biased, s.bias = uses[0], arg
		}
	}
}

// Rough costs, in the time of one plain operation on a vector.
const (
	scatteredCost = 8  // A load or store whose lanes are not adjacent.
	acrossCost    = 16 // Combining a vector's lanes.
)

// chooseColumn picks the loop whose elements fill vectors at the least cost.
func (s *schedule) chooseColumn() {
	views, terms := s.Views(), float64(dense.Count(s.Inner()))
	weights, packable := s.weights()
	inFinish := append(slices.Clip(s.inStore), len(s.Operands))
	vectorCost := func(d int, among []int) float64 {
		cost := 1
		for _, i := range among {
			isPacked := packable && i == weights && d < s.Outer
			if stride := views[i].Strides[d]; stride != 0 && stride != 1 && !isPacked {
				cost += scatteredCost
			}
			if !s.reachesLanes(views[i], d) {
				return math.Inf(1)
			}
		}
		return float64(cost*dense.CeilDiv(s.Dims[d], s.Lanes)) / float64(s.Dims[d])
	}
	finishing := float64(s.storeCost)
	cost := func(d int) float64 {
		cost := vectorCost(d, inFinish) + finishing*vectorCost(d, nil)
		if s.Term != nil {
			cost += terms * vectorCost(d, s.inTerm)
		}
		if d != s.Outer-1 {
			cost *= 2 // Going against the layout of the results wastes the cache.
		}
		return cost
	}
	best := slices.MinFunc(dense.Iota(s.Outer), func(a, b int) int { return cmp.Compare(cost(a), cost(b)) })
	if s.Term != nil && terms*vectorCost(len(s.Dims)-1, s.inTerm)+acrossCost+finishing < cost(best) {
		s.style = across
		return
	}
	s.column, s.columns = best, s.Dims[best]
}

// reachesLanes reports whether one load can take a vector of a view along a loop.
func (s *schedule) reachesLanes(v plan.View, loop int) bool {
	return vec.Reaches(v.Strides[loop]*v.Buffer.Type.Size(), min(s.Dims[loop], s.Lanes))
}

// reachesAllLanes is false if every loop takes strides too long for a vector, so that there are few elements.
func (s *schedule) reachesAllLanes() bool {
	if s.style == across {
		return true
	}
	isTooFar := func(v plan.View) bool { return !s.reachesLanes(v, s.column) }
	return !slices.ContainsFunc(s.Operands, isTooFar) && !isTooFar(s.Store.View)
}

// tooLargeForTables reports whether a view may lie farther from its start than an int32 counts.
func tooLargeForTables(v plan.View) bool { return v.Buffer.Size() > math.MaxInt32 }

// maxTableRows bounds the tables that find the rows of several loops.
const maxTableRows = 1 << 16

// worthwhileCall is the fewest elements for which a call of a kernel costs little.
const worthwhileCall = 128

func (s *schedule) chooseRows() {
	others := slices.DeleteFunc(dense.Iota(s.Outer), func(d int) bool { return d == s.column })
	s.rows = 1
	if a, b, ok := s.Product(); ok && s.style != across && s.Operands[a].Strides[s.column] == 0 && !s.isThinStem() {
		s.style = matrix
		mayHaveTables := !slices.ContainsFunc(s.Views(), tooLargeForTables)
		for _, d := range slices.Backward(others) {
			joins := len(s.rowLoops) == 0 || mayHaveTables && (s.rows == 1 || s.rows*s.Dims[d] <= maxTableRows)
			if s.Operands[b].Strides[d] == 0 && joins {
				s.rowLoops, s.rows = slices.Insert(s.rowLoops, 0, d), s.rows*s.Dims[d]
			}
		}
	} else if len(others) > 0 {
		row := slices.MaxFunc(others, func(a, b int) int { return cmp.Compare(s.Dims[a], s.Dims[b]) })
		for _, d := range others {
			if s.Dims[d]*s.columns*dense.Count(s.Inner()) >= worthwhileCall {
				row = d
			}
		}
		if i := slices.IndexFunc(others, s.transposes); i >= 0 {
			row = others[i]
		}
		s.rowLoops, s.rows = []int{row}, s.Dims[row]
		if s.style == plain && s.slides(row) {
			s.style = sliding
		}
	}
	if s.groupsLines {
		s.style = sliding
	}
	s.batches = slices.DeleteFunc(others, func(d int) bool { return slices.Contains(s.rowLoops, d) })
}

// isThinStem reports whether a convolution has so few channels and columns that a matrix's tile would wait for its
// loads. Sliding windows share those, if a line of the filter fits the registers.
func (s *schedule) isThinStem() bool {
	const longestLine = 12
	_, packable := s.weights()
	if !s.Masked || !packable || s.group > 1 || len(s.Inner()) != 2 || s.Inner()[1] > longestLine {
		return false
	}
	row := s.column - 1
	return s.columns <= s.Lanes && row >= 0 && s.column == s.Outer-1 && s.Dims[row] > inFlight && s.slides(row)
}

// transposes reports whether an elementwise nest reads memory in order along a loop, but not along
// its columns. A tile that is tall along that loop uses all of each cache line that it touches.
func (s *schedule) transposes(loop int) bool {
	return s.Term == nil && s.Dims[loop] >= s.Lanes && slices.ContainsFunc(s.Operands, func(v plan.View) bool {
		return v.Strides[loop] == 1 && v.Strides[s.column] > 1
	})
}

// slides reports whether the windows of neighbouring rows overlap.
func (s *schedule) slides(row int) bool {
	if len(s.inTerm) == 0 {
		return false
	}
	strides, last := s.Operands[s.inTerm[0]].Strides, len(s.Dims)-1
	perRow, perTerm := strides[row], strides[last]
	return perTerm > 0 && perRow > 0 && perRow%perTerm == 0 && perRow/perTerm < s.Dims[last]
}

// inFlight is how many independent sums keep a processor's multiply-add units busy.
const inFlight = 8

func (s *schedule) chooseTile() {
	vectors := dense.CeilDiv(s.columns, s.Lanes)
	tileVectors := 1
	switch s.style {
	case matrix:
		tileVectors = s.panelVectors()
		// Besides its sums, a tile needs one register for each vector of a panel.
		s.tileRows = min((s.Vectors-tileVectors-s.scratchRegisters())/tileVectors, inFlight)
		if s.holds = s.shouldHold(tileVectors); s.holds {
			s.tileRows = min(s.tileRows, heldCells/tileVectors)
		} else if s.rows <= s.tileRows/2 && !s.paired {
			free, each := s.Vectors-s.rows-s.scratchRegisters(), s.rows
			if s.compact != nil {
				const decoding = 3 // What was loaded, a half of it, and a mask.
				free, each = free-decoding, each+len(s.compact.parameters())
			}
			tileVectors *= max(1, min(inFlight, free/each)/tileVectors)
		}
	case sliding:
		s.tileRows = inFlight
		if s.Vectors > 16 { // A loaded element feeds only a few sums, so more of them are needed to keep the units busy.
			const tall = 14
			if s.groupsLines || s.rows <= inFlight && !s.varies(s.column) {
				tileVectors = 2
			} else {
				s.tileRows = tall
			}
		}
	case across:
		s.tileRows, s.tileColumns = inFlight/2, 1
		return
	default:
		cells := inFlight
		if s.Term == nil {
			cells = inFlight / 2
		}
		tileVectors = min(vectors, cells)
		if s.varies(s.column) && s.rows >= cells {
			tileVectors = 1 // Whole tiles are run, so narrow ones waste least.
		}
		if slices.ContainsFunc(s.rowLoops, s.transposes) {
			cells, tileVectors = cacheLine/4, 1
		}
		s.tileRows = cells / tileVectors
	}
	s.tileColumns = tileVectors * s.Lanes / s.lanesPerColumn()
}

// scratchRegisters returns how many registers one step of a product takes, besides its sum and its weights.
func (s *schedule) scratchRegisters() int {
	if s.group == 2 && !s.PairDots {
		return 2
	}
	return 1
}

// panelVectors returns the width in which a matrix is packed. It depends on the columns alone, so that
// all batch sizes share the packed weights.
func (s *schedule) panelVectors() int {
	switch vectors := dense.CeilDiv(s.columns, s.Lanes); {
	case s.paired:
		return dense.CeilDiv(2*s.columns, s.Lanes)
	case vectors == 1:
		return 1
	case s.varies(s.column):
		return 2
	case s.hasNibbles() && s.Vectors > 16 && (vectors%4 == 0 || vectors > 32):
		return 4
	case s.hasNibbles():
		return 2
	case len(s.Inner()) > 1 && 4*dense.Count(s.Inner())*4*s.Lanes > s.nearCache:
		return 2 // A wider panel of a deep convolution would leave the cache before all its rows had passed.
	case s.Vectors > 16 && vectors%4 == 0 && vectors%3 != 0:
		return 4
	case s.Vectors > 16 && vectors%3 != 1 && vectors > 2, vectors%2 == 1 && vectors%3 != 1 && s.scratchRegisters() == 1:
		return 3
	}
	return 2
}

func (s *schedule) cutRows() {
	s.tileRows = evenHeight(s.rows, s.tileRows)
	s.tiles = tilesFor(s.rows, s.tileRows)
}

// evenHeight prefers several tiles that are one row short to one that is much too short to run well.
func evenHeight(rows, most int) int { return dense.CeilDiv(rows, dense.CeilDiv(rows, most)) }

// rowTiles are some tiles of a height, and then some that are one row shorter.
type rowTiles struct{ height, full, short int }

// tilesFor covers some rows with the fewest tiles. Those may reach past the last row if the rows are few.
func tilesFor(rows, height int) rowTiles {
	count := dense.CeilDiv(rows, height)
	short := min(count*height-rows, count)
	return rowTiles{height: height, full: count - short, short: short}
}

func (t rowTiles) count() int { return t.full + t.short }

// firstRow returns the row at which a tile starts.
func (t rowTiles) firstRow(tile int) int { return tile*t.height - max(0, tile-t.full) }

// varies reports whether a loop's trip count is set by each call.
func (s *schedule) varies(loop int) bool { return slices.Contains(s.Variable, loop) }

func (s *schedule) rowsVary() bool { return slices.ContainsFunc(s.rowLoops, s.varies) }

// rowsHaveGaps reports whether padding may lie between the rows that a call needs.
func (s *schedule) rowsHaveGaps() bool {
	return len(s.rowLoops) > 1 && slices.ContainsFunc(s.rowLoops[1:], s.varies)
}
