package tf

import "github.com/tensorlathe/lathe/internal/ir"

// Fourier transforms over the last one, two or three axes. The real ones first cut or pad their input to
// fit fft_length, and keep only the frequencies that are not negative along the last axis.
var (
	FFT     = fourier("FFT", "A Fourier transform.")
	FFT2D   = fourier("FFT2D", "A Fourier transform of two axes.")
	FFT3D   = fourier("FFT3D", "A Fourier transform of three axes.")
	IFFT    = fourier("IFFT", "The inverse of FFT.")
	IFFT2D  = fourier("IFFT2D", "The inverse of FFT2D.")
	IFFT3D  = fourier("IFFT3D", "The inverse of FFT3D.")
	RFFT    = realFourier("RFFT", 1)
	RFFT2D  = realFourier("RFFT2D", 2)
	RFFT3D  = realFourier("RFFT3D", 3)
	IRFFT   = inverseRealFourier("IRFFT", 1)
	IRFFT2D = inverseRealFourier("IRFFT2D", 2)
	IRFFT3D = inverseRealFourier("IRFFT3D", 3)
)

func fourier(name, doc string) *ir.Def {
	return pure(ir.Def{Name: name, Doc: doc, Ports: "input: Tcomplex -> output: Tcomplex", Infer: likeInput})
}

// Frequencies returns how many frequencies a real transform of this length keeps.
func Frequencies(length int) int {
	if length < 0 {
		return ir.Dynamic
	}
	return min(length, length/2+1)
}

func realFourier(name string, axes int) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "A Fourier transform of real numbers.",
		Ports:  "input: Treal, fft_length: int32 -> output: Tcomplex",
		Attrs:  ir.Attrs{"Tcomplex": ir.C64},
		Static: []string{"fft_length"},
		Infer:  withLengths(axes, Frequencies),
	})
}

func inverseRealFourier(name string, axes int) *ir.Def {
	return pure(ir.Def{
		Name:   name,
		Doc:    "The inverse of " + name[1:] + ".",
		Ports:  "input: Tcomplex, fft_length: int32 -> output: Treal",
		Attrs:  ir.Attrs{"Treal": ir.F32},
		Static: []string{"fft_length"},
		Infer:  withLengths(axes, func(length int) int { return length }),
	})
}

func withLengths(axes int, last func(length int) int) func(*ir.Inference) {
	return withShape(func(c *ir.Inference, shape []int) {
		requireRank(c, shape, axes)
		lengths := sizesOfLength(c, 1, axes)
		lengths[axes-1] = last(lengths[axes-1])
		c.Set(0, append(shape[:len(shape)-axes], lengths...)...)
	})
}
