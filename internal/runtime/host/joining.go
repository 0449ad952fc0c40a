package host

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func init() {
	register(func(c *Call) { joinAcross(c, "") }, tf.Add)
	register(func(c *Call) { joinAcross(c, c.Op.Str("separator")) }, tf.StringJoin)
	register(reduceJoin, tf.ReduceJoin)
	register(joinSegments, tf.UnsortedSegmentJoin)
	register(ngrams, tf.StringNGrams)
}

// join is strings.Join for a part of the result.
func (c *Call) join(parts []string, separator string) string {
	bytes := int64(stringBytes + len(separator)*max(len(parts)-1, 0))
	for _, part := range parts {
		bytes += int64(len(part))
	}
	c.charge(bytes)
	return strings.Join(parts, separator)
}

func joinAcross(c *Call, separator string) {
	var shape []int
	for i := range c.Inputs {
		shape = ir.Broadcast(shape, c.In(i).Shape())
	}
	operands, parts := make([][]string, len(c.Inputs)), make([]string, len(c.Inputs))
	for i := range operands {
		operands[i] = dense.Values[string](c.broadcastTo(c.In(i), shape))
	}
	joined := make([]string, dense.Count(shape))
	for i := range joined {
		for operand, texts := range operands {
			parts[operand] = texts[i]
		}
		joined[i] = c.join(parts, separator)
	}
	c.Return(dense.Of(joined, shape...))
}

func reduceJoin(c *Call) {
	x, axes := c.In(0), c.ints(1)
	for i, axis := range axes {
		axes[i] = ir.Axis(axis, x.Rank())
	}
	slices.Reverse(axes)
	texts := dense.Values[string](dense.Transpose(x, append(hlo.OtherAxes(x.Rank(), axes), axes...)))
	shape, run := tf.ReducedShape(x.Shape(), axes, c.Op.Bool("keep_dims")), dense.Count(dense.Pick(x.Shape(), axes))
	joined := make([]string, c.checkCount(dense.Count(shape), "strings"))
	for i := range joined {
		joined[i] = c.join(texts[i*run:][:run], c.Op.Str("separator"))
	}
	c.Return(dense.Of(joined, shape...))
}

func joinSegments(c *Call) {
	rows := slicesBy(c.In(0), c.In(1))
	shape, width := slices.Replace(rows.Shape(), 0, 1, c.checkCount(c.Int(2), "segments")), dense.Count(rows.Shape()[1:])
	ids, parts := checkIndices(c.ints(1), shape[0], "segment id"), make([][]string, c.checkCount(ir.Product(shape...), "strings"))
	for i, text := range dense.Values[string](rows) {
		slot := ids[i/width]*width + i%width
		parts[slot] = append(parts[slot], text)
	}
	joined := make([]string, len(parts))
	for i, texts := range parts {
		joined[i] = c.join(texts, c.Op.Str("separator"))
	}
	c.Return(dense.Of(joined, shape...))
}

func ngrams(c *Call) {
	tokens, separator, padWidth, widths := c.texts(0), c.Op.Str("separator"), c.Op.Int("pad_width"), c.Op.Ints("ngram_widths")
	padded := func(row []string, count int) []string {
		return slices.Concat(slices.Repeat([]string{c.Op.Str("left_pad")}, c.checkCount(count, "pads")), row, slices.Repeat([]string{c.Op.Str("right_pad")}, count))
	}
	splits := make([]int, c.In(1).Len())
	var grams []string
	if len(tokens) > 0 { // With no tokens at all, TensorFlow does not even pad.
		bounds := rowSplits(c.In(1), len(tokens))
		for i, end := range bounds[1:] {
			row := tokens[bounds[i]:end]
			for _, width := range widths {
				diag.Require(width > 0, "an n-gram cannot have the width %d", width)
				pads := width - 1
				if padWidth >= 0 {
					pads = min(pads, padWidth)
				}
				for all := padded(row, pads); len(all) >= width; all = all[1:] {
					grams = append(grams, c.join(all[:width], separator))
				}
			}
			if len(grams) == splits[i] && len(row) > 0 && c.Op.Bool("preserve_short_sequences") {
				grams = append(grams, c.join(padded(row, padWidth), separator))
			}
			splits[i+1] = len(grams)
		}
	}
	c.Return(dense.Vector(grams...), intVector(c.DType(1), splits))
}
