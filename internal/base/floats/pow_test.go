package floats

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestPowAgainstExactPowers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		x, n := random.Float64()*4-2, random.IntN(200)
		exact := new(big.Float).SetPrec(400).SetInt64(1)
		for range n {
			exact.Mul(exact, big.NewFloat(x))
		}
		want, _ := exact.Float64()
		if got := Pow(x, float64(n)); isRoomy(want) && math.Abs(got-want) > 0x1p-52*math.Abs(want) {
			t.Errorf("Pow(%v, %d) = %v, want %v", x, n, got, want)
		}
	}
}

func TestPowKeepsSpecialCases(t *testing.T) {
	values := []float64{0, math.Copysign(0, -1), 1, -1, -2, 4, -5, 1e300, math.Inf(1), math.Inf(-1), math.NaN()}
	for _, x := range values {
		for _, y := range append(values, 0.5) {
			if got, want := Pow(x, y), math.Pow(x, y); math.Float64bits(got) != math.Float64bits(want) {
				t.Errorf("Pow(%v, %v) = %v, want %v", x, y, got, want)
			}
		}
	}
}
