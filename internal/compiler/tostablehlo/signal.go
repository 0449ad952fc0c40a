package tostablehlo

import (
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var signalRules = rules{
	tf.FFT: fourier(hlo.Forward, 1), tf.FFT2D: fourier(hlo.Forward, 2), tf.FFT3D: fourier(hlo.Forward, 3),
	tf.IFFT: fourier(hlo.Inverse, 1), tf.IFFT2D: fourier(hlo.Inverse, 2), tf.IFFT3D: fourier(hlo.Inverse, 3),
	tf.RFFT: mapping(realFourier), tf.RFFT2D: mapping(realFourier), tf.RFFT3D: mapping(realFourier),
	tf.IRFFT: mapping(realFourier), tf.IRFFT2D: mapping(realFourier), tf.IRFFT3D: mapping(realFourier),
}

func fourier(kind hlo.FFTKind, axes int) rule {
	return mapping(func(l lowering, x *ir.Value) *ir.Value {
		return l.FFT(x, kind, x.Shape()[ir.Axis(-axes, x.Rank()):]...)
	})
}

func realFourier(l lowering, x *ir.Value) *ir.Value {
	kind, lengths, wanted := hlo.RealForward, l.ints(1), l.ints(1)
	if last := len(lengths) - 1; x.Type().IsComplex() {
		kind, wanted[last] = hlo.RealInverse, tf.Frequencies(lengths[last])
	}
	kept, missing := x.Shape(), make([]int, x.Rank())
	for i, size := range wanted {
		axis := x.Rank() - len(wanted) + i
		kept[axis], missing[axis] = min(kept[axis], size), max(size-kept[axis], 0)
	}
	x = l.Pad(l.Slice(x, make([]int, x.Rank()), kept, nil), l.zero(x), nil, missing, nil)
	return l.Convert(l.FFT(x, kind, lengths...), l.elem())
}
