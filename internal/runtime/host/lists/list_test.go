package lists

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/tensor"
)

// Versions of a list share their slots, so an edit to any of them must leave all the others as they were.
func TestListVersionsAreIndependent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pool := &host.BufferPool{}
	for round := range 200 {
		pool.Reset()
		lists, copies := []*list{listOf([]*host.BufferPool{nil, pool}[round%2], ir.Shape{}, 0)}, [][]host.Value{nil}
		for step := range 30 {
			from := max(0, len(lists)-1-random.IntN(3))
			edited, want, index := lists[from], slices.Clone(copies[from]), random.IntN(8)
			want = append(want, make([]host.Value, max(0, index+1-len(want)))...)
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
	first := listOf(new(host.BufferPool), ir.Shape{}, 5)
	last := first
	for _, index := range []int{4, 0, 2, 5, 6} {
		last = last.with(index, flow)
	}
	if last.slots != first.slots {
		t.Error("the slots were copied")
	}
}
