package media

import (
	"math"
	"slices"
	"sort"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

var ctcKernels = host.Table{
	host.Bind(decodingPaths(greedyPath), tf.CTCGreedyDecoder),
	host.Bind(decodingPaths(beamSearch), tf.CTCBeamSearchDecoder),
}

// labelling is one reading of a sequence.
type labelling struct {
	labels []int
	score  float64
}

// decodingPaths is the kernel of a decoder that reads each sequence's steps of logits.
func decodingPaths(decode func(c *host.Call, steps [][]float64) []labelling) host.Kernel {
	return func(c *host.Call) {
		logits, lengths := dense.Numbers[float64](c.Ranked(0, 3)), dense.Ints(c.Ranked(1, 1))
		batch, classes, paths := ir.SameSize(c.In(0).Dim(1), len(lengths)), c.In(0).Dim(2), len(c.Outputs)/3
		diag.Require(classes > 0, "there are no classes to decode")
		indices, values, longest := make([][]int, paths), make([][]int, paths), make([]int, paths)
		var scores []float64
		for item, length := range host.CheckIndices(lengths, c.In(0).Dim(0)+1, "a sequence's length") {
			steps := make([][]float64, length)
			for t := range steps {
				steps[t] = logits[(t*batch+item)*classes:][:classes]
			}
			found := decode(c, steps)
			diag.Require(len(found) >= paths, "%d paths are asked for, but the search leaves %d", paths, len(found))
			for i, path := range found[:paths] {
				for position := range path.labels {
					indices[i] = append(indices[i], item, position)
				}
				values[i] = append(values[i], path.labels...)
				longest[i] = max(longest[i], len(path.labels))
				scores = append(scores, path.score)
			}
		}
		for i := range paths {
			c.Outputs[i] = dense.FromNumbers(tensor.Int64, indices[i], len(values[i]), 2)
			c.Outputs[paths+i] = host.IntVector(tensor.Int64, values[i])
			c.Outputs[2*paths+i] = host.IntVector(tensor.Int64, []int{batch, longest[i]})
		}
		c.Outputs[3*paths] = dense.FromNumbers(c.In(0).DType(), scores, batch, paths)
	}
}

func greedyPath(c *host.Call, steps [][]float64) []labelling {
	var path labelling
	blank, previous := ir.Axis(c.Op.Int("blank_index"), c.In(0).Dim(2)), -1
	for _, logits := range steps {
		best := max(slices.Index(logits, slices.Max(logits)), 0)
		if best != blank && (best != previous || !c.Op.Bool("merge_repeated")) {
			path.labels = append(path.labels, best)
		}
		previous, path.score = best, path.score-logits[best]
	}
	return []labelling{path}
}

// odds are the logarithms of the probabilities that a prefix has been read, by how the last step ended.
type odds struct{ total, blank, label float64 }

var impossible = odds{math.Inf(-1), math.Inf(-1), math.Inf(-1)}

// prefix is a node in the tree of labellings. It is in the beam unless its present odds are impossible.
type prefix struct {
	parent      *prefix
	label       int
	children    map[int]*prefix
	before, now odds
}

// leadingTo returns the odds with which a label can follow the prefix. A repeat needs a blank between.
func (p *prefix) leadingTo(label int) float64 {
	if label == p.label {
		return p.before.blank
	}
	return p.before.total
}

func logAdd(x, y float64) float64 {
	if math.IsInf(min(x, y), -1) {
		return max(x, y)
	}
	return max(x, y) + math.Log1p(math.Exp(-math.Abs(x-y)))
}

// beam holds prefixes, the likeliest first.
type beam []*prefix

func (b beam) with(p *prefix) beam {
	return slices.Insert(b, sort.Search(len(b), func(i int) bool { return b[i].now.total < p.now.total }), p)
}

func beamSearch(c *host.Call, steps [][]float64) []labelling {
	width := c.Op.Int("beam_width")
	diag.Require(width > 0, "beam_width must be positive, but is %d", width)
	kept := beam{{label: -1, now: odds{label: math.Inf(-1)}}}
	for _, logits := range steps {
		c.CheckCancelled()
		kept = kept.advanced(logits, width)
	}
	found := make([]labelling, len(kept))
	for i, p := range kept {
		for found[i].score = p.now.total; p.parent != nil; p = p.parent {
			found[i].labels = append(found[i].labels, p.label)
		}
		if slices.Reverse(found[i].labels); c.Op.Bool("merge_repeated") {
			found[i].labels = slices.Compact(found[i].labels)
		}
	}
	return found
}

// advanced reads one more step, whose last class is the blank.
func (b beam) advanced(logits []float64, width int) (next beam) {
	blank, total := len(logits)-1, math.Inf(-1)
	for _, logit := range logits {
		total = logAdd(total, logit)
	}
	for _, p := range b {
		p.before = p.now
	}
	for _, p := range b {
		if p.parent != nil {
			if p.parent.now != impossible {
				p.now.label = logAdd(p.now.label, p.parent.leadingTo(p.label))
			}
			p.now.label += logits[p.label] - total
		}
		p.now.blank = p.before.total + logits[blank] - total
		p.now.total = logAdd(p.now.blank, p.now.label)
		next = next.with(p)
	}
	fits := func(total float64) bool {
		return total > impossible.total && (len(next) < width || total > next[width-1].now.total)
	}
	for _, p := range b {
		for label := 0; label < blank && fits(p.before.total); label++ {
			child, score := p.children[label], p.leadingTo(label)+logits[label]-total
			switch {
			case child != nil && child.now != impossible:
				continue
			case !fits(score):
				if child != nil {
					child.before = impossible
				}
				continue
			case child == nil:
				if child = (&prefix{parent: p, label: label, before: impossible}); p.children == nil {
					p.children = map[int]*prefix{}
				}
				p.children[label] = child
			}
			child.now = odds{score, math.Inf(-1), score}
			if next = next.with(child); len(next) > width {
				next[width].now, next = impossible, next[:width]
			}
		}
	}
	return next
}
