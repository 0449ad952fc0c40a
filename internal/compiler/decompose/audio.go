package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var audioRules = rules{tf.AudioSpectrogram: mapping(spectrogram), tf.Mfcc: mapping(cepstrum)}

func spectrogram(e expansion, audio *ir.Value) *ir.Value {
	size, stride := e.op.Int("window_size"), e.op.Int("stride")
	window := make([]float64, size)
	for i := range window {
		window[i] = 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(size))
	}
	count := e.Fixed(e.op.Out(0).Dim(1))
	if count.Static() < 0 {
		count = e.SizeOf(e.Op(tf.FloorDiv, e.Max(e.Add(e.Dim(audio, 0), stride-size), 0), stride))
	}
	starts := e.Mul(e.Iota(count), stride)
	frames := e.Gather(e.Transpose(audio, 1, 0), e.Add(e.ExpandDims(starts, 1), e.Iota(e.Fixed(size))), 1)
	windowed := e.Mul(frames, table(e, ir.F32, window, size))
	spectrum := e.typed(tf.RFFT, ir.C64, windowed, e.Int32s(tf.SpectrogramLength(e.op)))
	magnitude := e.typed(tf.ComplexAbs, ir.F32, spectrum)
	if e.op.Bool("magnitude_squared") {
		return e.Op(tf.Square, magnitude)
	}
	return magnitude
}

func cepstrum(e expansion, power *ir.Value) *ir.Value {
	bins, bands, count := static(power, 2), e.op.Int("filterbank_channel_count"), e.op.Int("dct_coefficient_count")
	diag.Require(count > 0 && count <= bands, "%d coefficients cannot come from %d bands", count, bands)
	lowest := e.op.Float("lower_frequency_limit")
	highest := e.op.Float("upper_frequency_limit")
	filters := melFilters(bins, bands, float64(e.ints(1)[0]), lowest, highest)
	cosines := make([]float64, bands*count)
	for i := range cosines {
		angle := float64(i%count) * math.Pi / float64(bands) * (float64(i/count) + 0.5)
		cosines[i] = math.Sqrt(2/float64(bands)) * math.Cos(angle)
	}
	energies := e.Op(tf.BatchMatMulV2, e.Sqrt(power), table(e, ir.F32, filters, bins, bands))
	return e.Op(tf.BatchMatMulV2, e.Log(e.Max(energies, 1e-12)), table(e, ir.F32, cosines, bands, count))
}

// melFilters returns the weight of each frequency in each of the triangular bands, which are evenly
// spaced on the mel scale.
func melFilters(bins, bands int, rate, low, high float64) []float64 {
	diag.Require(bins > 1 && rate > 0 && low >= 0 && low < high,
		"there is no filter bank from %v to %v Hz on %d frequencies at a rate of %v", low, high, bins, rate)
	mel := func(hertz float64) float64 { return 1127 * math.Log1p(hertz/700) }
	spacing, perBin := (mel(high)-mel(low))/float64(bands+1), rate/2/float64(bins-1)
	weights := make([]float64, bins*bands)
	for bin := int(1.5 + low/perBin); bin <= min(int(high/perBin), bins-1); bin++ {
		for band := range bands {
			weights[bin*bands+band] = max(1-math.Abs((mel(float64(bin)*perBin)-mel(low))/spacing-float64(band+1)), 0)
		}
	}
	return weights
}
