package host

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Versions of a list share their slots, so an edit to any of them must leave all the others as they were.
func TestListVersionsAreIndependent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	spares := &Spares{}
	for round := range 200 {
		spares.Reset()
		lists, copies := []*list{[]*Spares{nil, spares}[round%2].listOf(ir.Shape{}, 0)}, [][]Value{nil}
		for step := range 30 {
			from := max(0, len(lists)-1-random.IntN(3))
			edited, want, index := lists[from], slices.Clone(copies[from]), random.IntN(8)
			want = append(want, make([]Value, max(0, index+1-len(want)))...)
			if random.IntN(3) == 0 {
				edited, want = edited.resized(index), want[:index]
			} else {
				want[index] = tensor.Scalar(int32(step))
				edited = edited.with(index, want[index])
			}
			lists, copies = append(lists, edited), append(copies, want)
		}
		for i, l := range lists {
			if !slices.Equal(l.all(), copies[i]) {
				t.Fatalf("version %d is %v, want %v", i, l.all(), copies[i])
			}
		}
	}
}

func TestFillingAListDoesNotCopyIt(t *testing.T) {
	first := new(Spares).listOf(ir.Shape{}, 5)
	last := first
	for _, index := range []int{4, 0, 2, 5, 6} {
		last = last.with(index, flow)
	}
	if last.slots != first.slots {
		t.Error("the slots were copied")
	}
}
