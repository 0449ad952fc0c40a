package passes

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// FoldPadding saves a copy of the image. Targets that lack explicit padding take it out again.
var FoldPadding = rewrites("fold-padding",
	"Folds a Pad into the convolution or pool that reads it, as SAME where that is equivalent.",
	pattern("fold-pad", foldPad, tf.Conv2D, tf.DepthwiseConv2dNative, tf.MaxPool))

func foldPad(r *ir.Rewriter, op *ir.Op) bool {
	pad := op.In(0).From(tf.Pad, tf.PadV2)
	padsWithZeros := pad != nil && (!pad.Is(tf.PadV2) || tfbuild.Is(pad.In(2), 0))
	if !padsWithZeros || pad.In(0).Rank() != 4 || op.Is(tf.MaxPool) && tf.ChannelWindow(op) != 1 {
		return false
	}
	margins, ok := pad.In(1).Ints()
	x, w := pad.In(0), tf.WindowOf(op)
	if !ok || w.Padding == "SAME" || slices.Min(w.Sizes) < 0 {
		return false
	}
	before, after := tf.Pairs(margins)
	for side, sum := range [][]int{w.Low, w.High} {
		batch, spatial, channels := w.Split([][]int{before, after}[side])
		if batch != 0 || channels != 0 {
			return false
		}
		for axis := range spatial {
			sum[axis] += spatial[axis]
		}
	}
	// A pool ignores its padding. Zeros do as much if no element is below them and no window holds only them.
	windowInPadding := func(axis int) bool { return max(w.Low[axis], w.High[axis]) >= w.Sizes[axis] }
	if op.Is(tf.MaxPool) && (x.From(tf.Relu, tf.Relu6) == nil || windowInPadding(0) || windowInPadding(1)) {
		return false
	}
	r.Absorb(pad)
	operands := append([]*ir.Value{x}, op.Operands()[1:]...)
	return r.Replace(op, r.MakeTyped(op.Def, op.Out(0).Type(), withPadding(op.Attrs, w, x), operands...))
}

// withPadding returns attributes that pad x by the window's Low and High, in the simplest words.
func withPadding(attrs ir.Attrs, w tf.Window, x *ir.Value) ir.Attrs {
	attrs = attrs.With("explicit_paddings", ir.List{})
	switch {
	case allEqual(w.Low, 0) && allEqual(w.High, 0):
		attrs["padding"] = "VALID"
	case tfbuild.PadsAsSame(w, x):
		attrs["padding"] = "SAME"
	default:
		attrs["padding"] = "EXPLICIT"
		attrs["explicit_paddings"] = ir.ListOf(interleave(w.Join(0, w.Low, 0), w.Join(0, w.High, 0))...)
	}
	return attrs
}
