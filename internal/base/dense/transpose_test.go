package dense_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

func TestTransposeWordsTouchesOnlyItsMatrix(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		rows, columns := 1+random.IntN(40), 1+random.IntN([]int{9, 600}[random.IntN(2)])
		srcStride, dstStride := columns+random.IntN(3), rows+random.IntN(3)
		src, got := make([]uint32, (rows-1)*srcStride+columns), make([]uint32, (columns-1)*dstStride+rows)
		for i := range src {
			src[i] = random.Uint32()
		}
		want := slices.Clone(got)
		for index := range dense.Indices([]int{rows, columns}) {
			want[index[1]*dstStride+index[0]] = src[index[0]*srcStride+index[1]]
		}
		if dense.TransposeWords(got, dstStride, src, srcStride, rows, columns); !slices.Equal(got, want) {
			t.Fatalf("%d×%d, with strides %d and %d", rows, columns, srcStride, dstStride)
		}
	}
}

func TestTransposeOfAnyAxes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		shape := make([]int, 1+random.IntN(4))
		for axis := range shape {
			shape[axis] = []int{1, 2, 5, 8}[random.IntN(4)]
		}
		permutation := random.Perm(len(shape))
		source := dense.FromNumbers(tensor.Int32, dense.Iota(dense.Count(shape)), shape...)
		for i, got := range dense.Ints(dense.Transpose(source, permutation)) {
			want := dense.Locate(i, dense.Pick(shape, permutation), dense.Pick(dense.Strides(shape), permutation))
			if got != want {
				t.Fatalf("%v by %v: element %d is %d, want %d", shape, permutation, i, got, want)
			}
		}
	}
}
