package quantize

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

func normal(random *rand.Rand, count int) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func TestCombine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		count := random.IntN(9)
		factors, rows := strided{normal(random, 40), random.IntN(4)}, strided{normal(random, 500), random.IntN(50)}
		var fast, plain, want lanes
		fast[0], plain[0] = 1, 1
		fast.combine(factors, rows, count)
		plain.combinePlain(factors, rows, count)
		for i := range count * laneCount {
			row, lane := i/laneCount, i%laneCount
			want[lane] += float32(factors.values[row*factors.stride] * rows.values[row*rows.stride+lane])
		}
		if fast != want || plain != want {
			t.Fatalf("got %v and %v, want %v", fast, plain, want)
		}
	}
}

// With the pulls as the unit upper triangle T, the damped covariance must be Tᵀ·D·T for some diagonal D.
func TestPullsFactorTheCovariance(t *testing.T) {
	const rows, stride = 150, 100
	inputs := strided{normal(rand.New(rand.NewPCG(2, 0)), rows*stride+laneCount), stride}
	for _, n := range []int{1, 9, 32, 33, 96} {
		c := newCovariance(0, n)
		c.add(inputs, rows/3)
		c.add(inputs.from(rows/3*stride), rows-rows/3)
		b, rest := c.factored(rand.New(rand.NewPCG(5, 0)).Perm(n), sampleDamping), make([]float64, n*n)
		for i := range n * n {
			for r := range rows {
				rest[i] += float64(inputs.values[r*stride+b.inputs[i/n]] * inputs.values[r*stride+b.inputs[i%n]])
			}
		}
		for j, compensation := range b.compensation {
			pivot := rest[j*n+j] + sampleDamping*float64(c.trace())/float64(n)
			for i, pull := range compensation {
				if want := rest[j*n+j+1+i] / pivot; math.Abs(float64(pull)-want) > 1e-4 {
					t.Fatalf("pull %d of %d among %d is %v, want %v", i, j, n, pull, want)
				}
				for k, other := range compensation {
					rest[(j+1+i)*n+j+1+k] -= pivot * float64(pull*other)
				}
			}
		}
	}
}

func TestHistogramCountsEveryNumber(t *testing.T) {
	random, infinity := rand.New(rand.NewPCG(3, 0)), float32(math.Inf(1))
	for _, change := range []func(float32) float32{
		func(x float32) float32 { return x },
		func(x float32) float32 { return max(x, 0) },
		func(x float32) float32 { return min(x, 0) },
		func(x float32) float32 { return x + 10 },
		func(x float32) float32 { return x - 10 },
		func(x float32) float32 { return x * 0 },
		func(x float32) float32 { return x * infinity },
		func(x float32) float32 { return float32(math.Ldexp(float64(x), random.IntN(200)-100)) },
	} {
		h, all := newHistogram(), []float32{}
		for _, count := range []int{1, 2, 7, 100} {
			values := normal(random, count)
			for i, x := range values {
				values[i] = change(x)
			}
			h.add(values)
			if all = append(all, values...); h.low != slices.Min(all) || h.high != slices.Max(all) {
				t.Errorf("got %v to %v for %v", h.low, h.high, all)
			}
		}
		for _, x := range all {
			h.bins[math.Float32bits(x)>>23][math.Float32bits(x)>>(23-mantissaBits)%(1<<mantissaBits)]--
		}
		for exponent, row := range h.bins {
			if row != nil && *row != [1 << mantissaBits]int64{} {
				t.Errorf("the counts of exponent %d are off by %v", exponent, *row)
			}
		}
	}
}

func TestMomentsStayWithinTheirBytes(t *testing.T) {
	for _, widths := range [][]int{{1}, {576, 1536}, slices.Repeat([]int{700, 4100}, 4)} {
		const most = 16 << 20
		span, bytes := spanFor(widths, most), 0
		for _, width := range widths {
			covered := 0
			for _, c := range newSecondMoments(width, span).spans {
				covered, bytes = covered+c.n, bytes+4*len(c.sums)
			}
			if covered != width {
				t.Errorf("spans of %d cover %d of %d inputs", span, covered, width)
			}
		}
		if bytes > most || bytes < most/4 && span < slices.Max(widths) {
			t.Errorf("inputs of %v take %d bytes in spans of %d", widths, bytes, span)
		}
	}
}

func TestStorableScalesSurviveBothFormats(t *testing.T) {
	for scale := float32(1e-9); scale < maxBlockScale; scale *= 1.013 {
		stored := storableScale(scale)
		half := dense.Numbers[float32](dense.FromNumbers(tensor.Float16, []float32{stored}, 1))[0]
		isNear := math.Abs(float64(stored-scale)) <= max(float64(scale)/256, minBlockScale)
		if half != stored || math.Float32bits(stored)<<16 != 0 || stored <= 0 || !isNear {
			t.Fatalf("%v becomes %v, and %v in float16", scale, stored, half)
		}
	}
}

func TestRepeatedLayersAreMeasuredByBlockAndPlace(t *testing.T) {
	const blocks, megabyte = 30, 1 << 20
	sources, want := []noiseSource{{bytes: 50 * megabyte}}, []float64{17}
	for block := range blocks {
		for place, size := range []int{3, 1, 1, 3, 8, 8, 8} {
			sources = append(sources, noiseSource{bytes: size * megabyte})
			want = append(want, float64(1+block%7)*float64(2+place))
		}
	}
	sources, want = append(sources, noiseSource{bytes: 5}), append(want, 4)
	d := designFor(sources)
	noises := dense.Map(d.trials(), func(on []int) (sum float64) {
		for _, i := range on {
			sum += want[i]
		}
		return sum
	})
	isNear := func(x, y float64) bool { return math.Abs(x-y) < 1e-9 }
	if got := d.apportion(noises); len(noises) > blocks+7+2 || !slices.EqualFunc(got, want, isNear) {
		t.Errorf("%d trials give %v, want %v", len(noises), got, want)
	}
	if small := slices.Repeat([]noiseSource{{bytes: 4096}}, 40); len(designFor(small).trials()) != len(small) {
		t.Error("the layers of a small model are not measured alone")
	}
}

func TestAVocabularyIsRuinedByALostRunAndNotByChance(t *testing.T) {
	const vocabulary = 50000
	for _, lost := range []int{0, 150} {
		random, c := rand.New(rand.NewPCG(4, 0)), channels{outputRole: outputRole{calibrated: true}}
		for range 4 {
			want, got := normal(random, vocabulary), normal(random, vocabulary)
			for i := range got {
				got[i] = want[i] + got[i]/4 // 12 dB.
			}
			clear(got[7000:][:lost])
			c.add(dense.Vector(got...), dense.Vector(want...))
		}
		if worst := c.worst(); (worst.ratio > ruinous) != (lost > 0) {
			t.Errorf("with %d channels lost, %s", lost, worst.text)
		}
	}
}

func TestOneNoisyTokenIsNoRuinButASmallOrConstantChannelIs(t *testing.T) {
	const rows, width = 64, 200
	for name, c := range map[string]struct {
		size, kept, noise float32 // Of one row.
		isRuin            bool
	}{"noisy": {1, 1, 1, false}, "small": {0.05, 1, 0.05, true}, "constant": {1, 0, 0, true}} {
		random, sums := rand.New(rand.NewPCG(4, 0)), channels{outputRole: outputRole{calibrated: true}}
		want, got := normal(random, rows*width), normal(random, rows*width)
		for i := range got {
			if i/width != 9 {
				got[i] = want[i] + got[i]/20
				continue
			}
			want[i] *= c.size
			got[i] = c.kept*want[i] + c.noise*got[i]
		}
		sums.add(dense.Of(got, rows, width), dense.Of(want, rows, width))
		if worst := sums.worst(); (worst.ratio > ruinous) != c.isRuin {
			t.Errorf("with a %s row, %s", name, worst.text)
		}
	}
}

func TestChannelsThatHardlyMoveAreJudgedOnlyOnRealData(t *testing.T) {
	const rows, width = 20, 64
	for _, calibrated := range []bool{false, true} {
		random, sums := rand.New(rand.NewPCG(4, 0)), channels{outputRole: outputRole{calibrated: calibrated}}
		means, want, got := normal(random, width), normal(random, rows*width), normal(random, rows*width)
		for i := range got {
			want[i] = means[i%width] + want[i]/20
			got[i] = want[i] + got[i]/25
		}
		sums.add(dense.Of(got, rows, width), dense.Of(want, rows, width))
		if worst := sums.worst(); (worst.ratio > ruinous) != calibrated {
			t.Errorf("with calibration %v, %s", calibrated, worst.text)
		}
	}
}
