package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FuseDilation undoes the way in which tf.nn.convolution decomposes a dilated convolution.
var FuseDilation = rewrites("fuse-dilation",
	"Turns SpaceToBatchND, a convolution and BatchToSpaceND into one dilated convolution.",
	pattern("dilated-convolution", fuseDilation, tf.BatchToSpaceND))

// dilated is a convolution between the two moves. A 1-D one is a 2-D one between reshapes.
type dilated struct {
	toBatch, conv, biasAdd *ir.Op
	unitAxis               int // The spatial axis that a 1-D convolution gains, or -1.
}

func dilatedBefore(toSpace *ir.Op) (d dilated, ok bool) {
	v := toSpace.In(0)
	rank := v.Rank()
	skip := func(defs ...*ir.Def) *ir.Op {
		op := tfbuild.Sole(v, defs...)
		if op != nil {
			v = op.In(0)
		}
		return op
	}
	d.biasAdd = skip(tf.BiasAdd)
	squeeze := skip(tf.Squeeze)
	if d.biasAdd == nil {
		d.biasAdd = skip(tf.BiasAdd)
	}
	d.conv = skip(tf.Conv2D, tf.DepthwiseConv2dNative)
	expand := skip(tf.ExpandDims)
	d.toBatch = v.From(tf.SpaceToBatchND)
	biasIsChannelsFirst := d.biasAdd != nil && tf.FormatOf(d.biasAdd).ChannelsFirst
	if d.conv == nil || d.toBatch == nil || v.Rank() != rank || biasIsChannelsFirst {
		return d, false
	}
	d.unitAxis = -1
	if squeeze == nil || expand == nil {
		return d, squeeze == expand
	}
	added, ok := expand.In(1).Ints()
	if !ok || !slices.Equal(tf.Axes(added, 4), tf.Axes(squeeze.Ints("squeeze_dims"), 4)) {
		return d, false
	}
	d.unitAxis = ir.Axis(added[0], 4) - 1
	return d, d.unitAxis == 0 || d.unitAxis == 1
}

func fuseDilation(r *ir.Rewriter, op *ir.Op) bool {
	d, ok := dilatedBefore(op)
	if !ok {
		return false
	}
	block, _ := d.toBatch.In(1).Ints()
	blockBack, _ := op.In(1).Ints()
	margins, _ := d.toBatch.In(2).Ints()
	crops, _ := op.In(2).Ints()
	x, w := d.toBatch.In(0), tf.WindowOf(d.conv)
	unitSteps := allEqual(w.Strides, 1) && allEqual(w.Dilations, 1)
	plain := w.Padding == "VALID" && !w.ChannelsFirst && unitSteps && slices.Min(w.Sizes) > 0
	blocksMatch := len(block) == x.Rank()-2 && slices.Equal(block, blockBack)
	if !plain || !blocksMatch || margins == nil || len(crops) != len(margins) {
		return false
	}
	// Cropping the result of a convolution with stride 1 is padding its input less.
	for i := range margins {
		if margins[i] -= crops[i]; margins[i] < 0 {
			return false
		}
	}
	r.Loc = d.conv.Loc.With(op.Loc).With(d.toBatch.Loc)
	if d.unitAxis >= 0 {
		block, margins = slices.Insert(block, d.unitAxis, 1), slices.Insert(margins, 2*d.unitAxis, 0, 0)
		x = r.Make(tf.ExpandDims, nil, x, tf.Int32s(r.Builder, d.unitAxis+1))
	}
	w.Dilations = block
	w.Low, w.High = tf.Pairs(margins)
	dilated := d.conv.Attrs.With("dilations", ir.ListOf(w.Join(1, block, 1)...))
	y := r.Make(d.conv.Def, withPadding(dilated, w, x), x, d.conv.In(1))
	if d.biasAdd != nil {
		y = r.Make(tf.BiasAdd, nil, y, d.biasAdd.In(1))
	}
	if d.unitAxis >= 0 {
		y = r.Make(tf.Squeeze, ir.Attrs{"squeeze_dims": ir.ListOf(d.unitAxis + 1)}, y)
	}
	return r.Replace(op, y)
}
