package dense

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSumOfBytes(t *testing.T) {
	random := make([]int8, 1001)
	for i, source := 0, rand.New(rand.NewPCG(1, 2)); i < len(random); i++ {
		random[i] = int8(source.Int())
	}
	for _, values := range [][]int8{random, slices.Repeat([]int8{127}, 1001), slices.Repeat([]int8{-128}, 1001)} {
		for count := range len(values) {
			if got, want := sumOfBytes(values[:count]), sumOf(values[:count]); got != want {
				t.Fatalf("%d bytes sum to %d, want %d", count, got, want)
			}
		}
	}
}
