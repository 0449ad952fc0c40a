package ir_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

func TestRefineAndJoinAgreeWithAccepts(t *testing.T) {
	types := rapid.Custom(func(t *rapid.T) *ir.Type {
		if rapid.IntRange(0, 4).Draw(t, "unranked") == 0 {
			return ir.Unranked(ir.F32)
		}
		return ir.Tensor(ir.F32, rapid.SliceOfN(rapid.IntRange(-1, 1), 0, 2).Draw(t, "shape")...)
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := types.Draw(t, "a"), types.Draw(t, "b")
		value := dense.Zeros(tensor.Float32, rapid.SliceOfN(rapid.IntRange(0, 1), 0, 2).Draw(t, "value")...)
		refined := ir.Refine(a, b)
		both := a.Accepts(value) && b.Accepts(value)
		if both != (refined != nil && refined.Accepts(value)) || refined != ir.Refine(b, a) {
			t.Fatalf("refining gives %v", refined)
		}
		joined := ir.Join(a, b)
		if (a.Accepts(value) || b.Accepts(value)) && !joined.Accepts(value) || joined != ir.Join(b, a) {
			t.Fatalf("joining gives %v", joined)
		}
	})
}

func TestSizes(t *testing.T) {
	const batch, length = -2, -3 // Symbols.
	for _, test := range []struct{ got, want []int }{
		{ir.Broadcast([]int{batch, 1, 3}, []int{batch, length, 1}), []int{batch, length, 3}},
		{ir.Broadcast([]int{batch, batch}, []int{length, 5}), []int{ir.Dynamic, 5}},
		{ir.Broadcast([]int{0}, []int{2, 1}), []int{2, 0}},
		{ir.SameShape([]int{batch, ir.Dynamic}, []int{4, length}), []int{4, length}},
		{[]int{ir.Product(1, batch, 1), ir.Product(2, batch), ir.Product(batch, 0), ir.Product()}, []int{
			batch, ir.Dynamic, 0, 1,
		}},
		{[]int{ir.Sum(0, batch), ir.Sum(batch, 1), ir.Axis(-1, 3)}, []int{batch, ir.Dynamic, 2}},
	} {
		if !slices.Equal(test.got, test.want) {
			t.Errorf("got %v, want %v", test.got, test.want)
		}
	}
	wantError(t, diag.Try(diag.Location{}, func() { ir.Product(1<<30, 1<<30, 1<<30) }), "too large")
}

func TestRecipes(t *testing.T) {
	c := ir.ConstantOf(dense.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
	for got, want := range map[*ir.Constant]*tensor.Tensor{
		c.Transpose(1, 0):              dense.Of([]float32{1, 4, 2, 5, 3, 6}, 3, 2),
		c.Scale(0, []float32{2, -1}):   dense.Of([]float32{2, 4, 6, -4, -5, -6}, 2, 3),
		c.Scale(1, []float32{0, 1, 2}): dense.Of([]float32{0, 2, 6, 0, 5, 12}, 2, 3),
		c.Reshape(6):                   dense.Vector[float32](1, 2, 3, 4, 5, 6),
		ir.Splat(vector, tensor.Scalar[float32](7)).Reshape(1, 3): dense.Of([]float32{7, 7, 7}, 1, 3),
	} {
		if !got.Must().Equal(want) {
			t.Errorf("got %v, want %v", got.Must(), want)
		}
	}
	if c.Transpose(1, 0).Transpose(1, 0).ID() != c.ID() || c.Reshape(3, 2).ID() == c.ID() {
		t.Errorf("small constants are not identified by their type and contents")
	}
}

func TestLargeConstantsAreNotReadToBeIdentified(t *testing.T) {
	reads := 0
	weights := func() *ir.Constant {
		return ir.Lazy(ir.Tensor(ir.F32, 100, 100), func() (*tensor.Tensor, error) {
			reads++
			return tensor.Zeros(tensor.Float32, 100, 100)
		})
	}
	a, b := weights(), weights()
	first, again, other := a.Transpose(1, 0), a.Transpose(1, 0), b.Transpose(1, 0)
	if ir.Key(first) != ir.Key(again) || ir.Key(first) == ir.Key(other) || reads != 0 {
		t.Errorf("the keys are %s, %s and %s after %d reads", first.ID(), again.ID(), other.ID(), reads)
	}
}
