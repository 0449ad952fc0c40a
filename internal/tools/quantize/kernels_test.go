package quantize

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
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
		b, rest := c.factored(), make([]float64, n*n)
		for i := range n * n {
			for r := range rows {
				rest[i] += float64(inputs.values[r*stride+b.inputs[i/n]] * inputs.values[r*stride+b.inputs[i%n]])
			}
		}
		for j, compensation := range b.compensation {
			pivot := rest[j*n+j] + float64(c.damping())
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
