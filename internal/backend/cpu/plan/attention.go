package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/cache"
	"github.com/tensorlathe/lathe/internal/base/dense"
)

// Attention computes softmax(scores)·values for a block of queries against a block of keys at a time, with a
// running maximum and sum for each query. The scores are never stored whole. A task is one block of one head's
// queries.
type Attention struct {
	located
	Heads         []int // The sizes of the loops that are neither queries nor keys.
	Queries, Keys Blocks
	// Windows are the inputs of the tiles' plans. Each has a stride for each loop of Heads, then one for a query
	// and one for a key. The first is written.
	Windows []View
	// Tiles holds the plans for a full block of queries, and then for a short one if there is one.
	Tiles []Tile
	// Peaks, if it has a buffer, holds the most that a mask adds to any score in each of Runs. Its strides
	// are as those of Windows, but the last is for a run.
	Peaks View
	// Trims means that the keys are one block, whose nests can stop after any Granule of them; see Nest.Variable.
	Trims bool
	Flops int

	footprint *footprint
}

// Runs returns the keys that are skipped together.
func (a *Attention) Runs() Blocks {
	if a.Trims {
		return Blocks{a.Keys.Total, Granule}
	}
	return a.Keys
}

// Blocks cuts a loop. The last block may be short.
type Blocks struct{ Total, Size int }

// Count returns how many blocks there are.
func (b Blocks) Count() int { return dense.CeilDiv(b.Total, b.Size) }

// IsShort reports whether a block has fewer iterations than the others.
func (b Blocks) IsShort(block int) bool { return (block+1)*b.Size > b.Total }

// sizes returns that of a full block, and that of the short one if there is one.
func (b Blocks) sizes() []int {
	if rest := b.Total % b.Size; rest > 0 {
		return []int{b.Size, rest}
	}
	return []int{b.Size}
}

// ofShape returns the first block and the count of those that have one of the sizes.
func (b Blocks) ofShape(shape int) (first, count int) {
	if shape == 0 {
		return 0, b.Total / b.Size
	}
	return b.Total / b.Size, 1
}

// Tile is the work on a block of queries. Its plans share one arena.
type Tile struct {
	Start     *Plan
	Keys      []*Plan // For a full block of keys, and then for a short one.
	Finish    *Plan
	ArenaSize int
}

func (t *Tile) plans() []*Plan { return slices.Concat([]*Plan{t.Start}, t.Keys, []*Plan{t.Finish}) }

// place gives each temporary buffer a place of its own, since values pass from plan to plan and are updated in place.
func (t *Tile) place() {
	placed := map[*Buffer]bool{}
	t.ArenaSize = 0
	for _, p := range t.plans() {
		for _, step := range p.Steps {
			for _, buffer := range slices.Concat(step.buffers()) {
				if buffer.Storage == Arena && !placed[buffer] {
					placed[buffer], buffer.Place = true, t.ArenaSize
					t.ArenaSize += rounded(buffer)
				}
			}
		}
	}
}

// MaskedBy is how far a mask must put a key below another for the key to be skipped. Masks of -1e9 and below are
// that far, and no score that means anything makes up for it.
const MaskedBy = 5e8

// MaxWindows bounds an attention's windows.
const MaxWindows = 2*maxOperands + 4

func (a *Attention) buffers() (reads, writes []*Buffer) {
	for _, window := range a.Windows[1:] {
		reads = append(reads, window.Buffer)
	}
	if a.Peaks.Buffer != nil {
		reads = append(reads, a.Peaks.Buffer)
	}
	return reads, []*Buffer{a.Windows[0].Buffer}
}

func (a *Attention) checkBounds() {
	require(a.Queries.Size > 0 && a.Keys.Size > 0 && a.Queries.Size <= a.Queries.Total && a.Keys.Size <= a.Keys.Total)
	require(!a.Trims || a.Keys.Count() == 1 && a.Keys.Total%Granule == 0)
	require(len(a.Tiles) == len(a.Queries.sizes()) && len(a.Windows) <= MaxWindows)
	for _, window := range a.Windows {
		require(len(window.Strides) == len(a.Heads)+2 && window.Buffer.Storage != Counting)
	}
	for queries, tile := range a.Tiles {
		require(len(tile.Keys) == len(a.Keys.sizes()))
		a.checkWindows(tile.Start, queries, 0)
		a.checkWindows(tile.Finish, queries, 0)
		for keys, p := range tile.Keys {
			a.checkWindows(p, queries, keys)
		}
	}
	if a.Peaks.Buffer != nil {
		a.Peaks.checkBounds(slices.Concat(a.Heads, []int{a.Queries.Total, a.Runs().Count()}))
	}
}

// checkWindows holds a plan's inputs against their windows, in every block of the plan's shape.
func (a *Attention) checkWindows(p *Plan, queryShape, keyShape int) {
	firstQueries, queryBlocks := a.Queries.ofShape(queryShape)
	firstKeys, keyBlocks := a.Keys.ofShape(keyShape)
	for _, step := range p.Steps {
		step.checkBounds()
		n := step.(*Nest)
		for _, loop := range n.Variable {
			require(a.Trims && loop >= 0 && loop <= n.Outer && loop < len(n.Dims) && n.Dims[loop] == a.Keys.Total)
		}
		reads, writes := step.buffers()
		require(writes[0].Storage == Arena || writes[0].Storage == Input && writes[0].Place == 0)
		for _, input := range slices.Concat(reads, writes) {
			require(input.Storage == Arena || input.Storage == Input)
			if input.Storage == Arena {
				continue
			}
			window, heads := a.Windows[input.Place], len(a.Heads)
			require(input.Type == window.Buffer.Type)
			perQueries, perKeys := a.Queries.Size*window.Strides[heads], a.Keys.Size*window.Strides[heads+1]
			reached := window.withStrides(window.Strides[:heads], []int{perQueries, perKeys, 1})
			reached.Offset += firstQueries*perQueries + firstKeys*perKeys
			reached.checkBounds(slices.Concat(a.Heads, []int{queryBlocks, keyBlocks, input.Count}))
		}
	}
}

func (a *Attention) code(c *Codec) {
	c.location(&a.located)
	c.Ints(&a.Heads)
	c.Int(&a.Queries.Total, &a.Queries.Size, &a.Keys.Total, &a.Keys.Size, &a.Flops)
	cache.List(c.Codec, &a.Windows, c.view)
	c.view(&a.Peaks)
	c.Bool(&a.Trims)
	cache.List(c.Codec, &a.Tiles, func(tile *Tile) {
		c.inner(&tile.Start)
		cache.List(c.Codec, &tile.Keys, c.inner)
		c.inner(&tile.Finish)
		for _, p := range tile.Keys {
			for _, step := range p.Steps {
				n, isNest := step.(*Nest)
				require(isNest)
				c.Ints(&n.Variable)
			}
		}
	})
}

func (a *Attention) verify() {
	sizes := dense.Map(a.Windows, func(window View) int { return window.Buffer.Size() })
	for i := range a.Tiles {
		for _, p := range a.Tiles[i].plans() {
			for _, step := range p.Steps {
				n, isNest := step.(*Nest)
				require(isNest)
				n.verify()
				for _, view := range n.Views() {
					view.Buffer.verify(sizes, nil)
				}
			}
		}
		a.Tiles[i].place()
	}
}
