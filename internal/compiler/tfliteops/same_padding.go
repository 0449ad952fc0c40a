package tfliteops

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// samePadding steers around two faults of XNNPACK, the interpreter's default delegate. The patterns work on
// builtins, so they serve TFLite sources too. Pools have neither fault.
var samePadding = []ir.Pattern{
	drafting("windows-stop-short", one(padBeforeConv), tfl.Conv2D, tfl.DepthwiseConv2D),
	drafting("result-within-stride", one(cropAfterTransposeConv), tfl.TransposeConv),
}

// axisWindow is how the windows of a convolution move along one axis of an image. The size may be dynamic.
type axisWindow struct{ size, span, stride int }

func axisWindowsOf(op *ir.Op, image []int) (axisWindows []axisWindow) {
	for axis, letter := range axisLetters(2) {
		s := axisWindow{size: image[1+axis], span: staticDim(op.In(1), 1+axis), stride: op.Int("stride_" + letter)}
		if dilation := "dilation_" + letter + "_factor"; op.Attr(dilation) != nil {
			s.span = (s.span-1)*op.Int(dilation) + 1
		}
		only(s.stride > 0)
		axisWindows = append(axisWindows, s)
	}
	return axisWindows
}

// overhang returns how far the windows of SAME reach past the image, on both sides together. It is negative if
// they stop short of the edge. For a dynamic size it is the least that it can be.
func (s axisWindow) overhang() int {
	if s.size < 0 {
		return s.span - s.stride
	}
	return s.span - 1 - (s.size+s.stride-1)%s.stride
}

func (s axisWindow) hasFixedMargins() bool { return s.size >= 0 || s.stride == 1 || s.span == 1 }

func (s axisWindow) margins() (low, high int) {
	total := max(s.overhang(), 0)
	return total / 2, total - total/2
}

// padBeforeConv makes a SAME convolution VALID if its windows may stop short of the edge. XNNPACK shifts such
// windows, and gives wrong results.
func padBeforeConv(b builder, op *ir.Op) *ir.Value {
	only(op.Str("padding") == "SAME")
	x, shape := op.In(0), ir.DynamicShape(4)
	if x.Rank() == 4 {
		shape = slices.Clone(x.Shape())
	}
	axisWindows := axisWindowsOf(op, shape)
	only(slices.ContainsFunc(axisWindows, func(s axisWindow) bool { return s.overhang() < 0 }))
	margins, pads := slices.Repeat([]tfbuild.Size{b.Fixed(0)}, 8), false
	for i, s := range axisWindows {
		axis := 1 + i
		if !s.hasFixedMargins() {
			margins[2*axis], margins[2*axis+1] = b.dynamicMargins(x, axis, s)
			pads = true
			continue
		}
		low, high := s.margins()
		margins[2*axis], margins[2*axis+1] = b.Fixed(low), b.Fixed(high)
		pads = pads || high > 0
		if s.size >= 0 {
			shape[axis] += low + high
		}
	}
	if pads {
		x = b.MakeTyped(tfl.Pad, x.Type().WithShape(shape...), nil, x, b.ReshapeTo(b.ShapeVector(margins...), 4, 2))
	}
	return b.MakeTyped(op.Def, op.Out(0).Type(), op.Attrs.With("padding", "VALID"), x, op.In(1), op.In(2))
}

func (b builder) dynamicMargins(x *ir.Value, axis int, s axisWindow) (low, high tfbuild.Size) {
	length := b.Gather(b.MakeTyped(tfl.Shape, ir.Tensor(ir.I32, 4), nil, x), b.Int32(axis), 0)
	overhang := b.Sub(s.span-1, b.Op(tf.FloorMod, b.Sub(length, 1), s.stride))
	total := b.Max(overhang, 0)
	half := b.Op(tf.FloorDiv, total, 2)
	return b.computed(half), b.computed(b.Sub(total, half))
}

// cropAfterTransposeConv makes a SAME transposed convolution VALID if its result is shorter than a stride, on
// which XNNPACK crashes. It takes over only those whose output shape is a constant.
func cropAfterTransposeConv(b builder, op *ir.Op) *ir.Value {
	shape := constantInts(op.In(0))
	only(op.Str("padding") == "SAME" && len(shape) == 4)
	axisWindows := axisWindowsOf(op, shape)
	only(slices.ContainsFunc(axisWindows, func(s axisWindow) bool { return s.size < s.stride }))
	whole, start := slices.Clone(shape), make([]int, 4)
	for i, s := range axisWindows {
		low, high := s.margins()
		start[1+i], whole[1+i] = low, s.size+low+high
	}
	operands := slices.Concat([]*ir.Value{b.Int32s(whole...)}, op.Operands()[1:])
	y := b.MakeTyped(op.Def, op.Out(0).Type().WithShape(whole...), op.Attrs.With("padding", "VALID"), operands...)
	if slices.Equal(whole, shape) {
		return y
	}
	return b.MakeTyped(tfl.Slice, op.Out(0).Type(), nil, y, b.Int32s(start...), b.Int32s(shape...))
}
