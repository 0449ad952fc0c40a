package text

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/sparse"
)

var joiningKernels = host.Table{
	host.Bind(func(c *host.Call) { joinAcross(c, "") }, tf.Add),
	host.Bind(func(c *host.Call) { joinAcross(c, c.Op.Str("separator")) }, tf.StringJoin),
	host.Bind(reduceJoin, tf.ReduceJoin),
	host.Bind(joinSegments, tf.UnsortedSegmentJoin),
	host.Bind(ngrams, tf.StringNGrams),
}

// join is strings.Join for a part of the result.
func join(c *host.Call, parts []string, separator string) string {
	bytes := int64(host.StringBytes + len(separator)*max(len(parts)-1, 0))
	for _, part := range parts {
		bytes += int64(len(part))
	}
	c.Charge(bytes)
	return strings.Join(parts, separator)
}

func joinAcross(c *host.Call, separator string) {
	var shape []int
	for i := range c.Inputs {
		shape = ir.Broadcast(shape, c.In(i).Shape())
	}
	operands, parts := make([][]string, len(c.Inputs)), make([]string, len(c.Inputs))
	for i := range operands {
		operands[i] = dense.Values[string](c.BroadcastTo(c.In(i), shape))
	}
	joined := make([]string, dense.Count(shape))
	for i := range joined {
		for operand, texts := range operands {
			parts[operand] = texts[i]
		}
		joined[i] = join(c, parts, separator)
	}
	c.Return(dense.Of(joined, shape...))
}

func reduceJoin(c *host.Call) {
	x, axes := c.In(0), c.Ints(1)
	for i, axis := range axes {
		axes[i] = ir.Axis(axis, x.Rank())
	}
	slices.Reverse(axes)
	texts := dense.Values[string](dense.Transpose(x, append(hlo.OtherAxes(x.Rank(), axes), axes...)))
	shape, run := tf.ReducedShape(x.Shape(), axes, c.Op.Bool("keep_dims")), dense.Count(dense.Pick(x.Shape(), axes))
	joined := make([]string, c.CheckCount(dense.Count(shape), "strings"))
	for i := range joined {
		joined[i] = join(c, texts[i*run:][:run], c.Op.Str("separator"))
	}
	c.Return(dense.Of(joined, shape...))
}

func joinSegments(c *host.Call) {
	rows := sparse.SlicesBy(c.In(0), c.In(1))
	shape, width := rows.Shape(), dense.Count(rows.Shape()[1:])
	shape[0] = c.CheckCount(c.Int(2), "segments")
	ids := host.CheckIndices(c.Ints(1), shape[0], "segment id")
	parts := make([][]string, c.CheckCount(ir.Product(shape...), "strings"))
	for i, text := range dense.Values[string](rows) {
		slot := ids[i/width]*width + i%width
		parts[slot] = append(parts[slot], text)
	}
	joined := make([]string, len(parts))
	for i, texts := range parts {
		joined[i] = join(c, texts, c.Op.Str("separator"))
	}
	c.Return(dense.Of(joined, shape...))
}

func ngrams(c *host.Call) {
	tokens, separator := c.Texts(0), c.Op.Str("separator")
	padWidth, widths := c.Op.Int("pad_width"), c.Op.Ints("ngram_widths")
	padded := func(row []string, count int) []string {
		left := slices.Repeat([]string{c.Op.Str("left_pad")}, c.CheckCount(count, "pads"))
		right := slices.Repeat([]string{c.Op.Str("right_pad")}, count)
		return slices.Concat(left, row, right)
	}
	splits := make([]int, c.In(1).Len())
	var grams []string
	if len(tokens) > 0 { // With no tokens at all, TensorFlow does not even pad.
		bounds := sparse.RowSplits(c.In(1), len(tokens))
		for i, end := range bounds[1:] {
			row := tokens[bounds[i]:end]
			for _, width := range widths {
				diag.Require(width > 0, "an n-gram cannot have the width %d", width)
				pads := width - 1
				if padWidth >= 0 {
					pads = min(pads, padWidth)
				}
				for all := padded(row, pads); len(all) >= width; all = all[1:] {
					grams = append(grams, join(c, all[:width], separator))
				}
			}
			if len(grams) == splits[i] && len(row) > 0 && c.Op.Bool("preserve_short_sequences") {
				grams = append(grams, join(c, padded(row, padWidth), separator))
			}
			splits[i+1] = len(grams)
		}
	}
	c.Return(dense.Vector(grams...), host.IntVector(c.DType(1), splits))
}
