package tfliteops_test

import (
	"fmt"
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	//nolint:staticcheck // Programs read best without the prefix.
)

// paddingOf converts a program, which must keep its results, and returns the padding of its one convolution.
func paddingOf(t *testing.T, build func(g *Graph) *ir.Value) string {
	t.Helper()
	source := must(Program(ir.F32, func(g *Graph) Values { return Values{build(g)} }))
	file := written(t, source, pipeline.ToTFLite...)
	Same(t, Results(t, file), Results(t, source))
	for op := range file.Walk() {
		if op.Is(tfl.Conv2D, tfl.DepthwiseConv2D, tfl.TransposeConv) {
			return op.Str("padding")
		}
	}
	return "no convolution"
}

func TestSameIsWrittenOnlyWhereWindowsReachTheEdge(t *testing.T) {
	for _, c := range []struct {
		image, filter [2]int
		stride        int
		want          string
	}{
		{[2]int{8, 8}, [2]int{3, 3}, 2, "SAME"},
		{[2]int{7, 7}, [2]int{3, 1}, 2, "SAME"},
		{[2]int{8, 1}, [2]int{3, 1}, 2, "SAME"},
		{[2]int{-1, -1}, [2]int{3, 2}, 2, "SAME"},
		{[2]int{8, 8}, [2]int{3, 1}, 2, "VALID"},
		{[2]int{8, 8}, [2]int{1, 1}, 2, "VALID"},
		{[2]int{9, 4}, [2]int{2, 4}, 3, "VALID"},
		{[2]int{-1, 8}, [2]int{3, 1}, 2, "VALID"},
		{[2]int{-1, -1}, [2]int{2, 5}, 3, "VALID"},
	} {
		for _, def := range []*ir.Def{tf.Conv2D, tf.DepthwiseConv2dNative} {
			t.Run(fmt.Sprint(def.ShortName(), c), func(t *testing.T) {
				got := paddingOf(t, func(g *Graph) *ir.Value {
					x, filter := g.In(1, c.image[0], c.image[1], 2), g.Weights(c.filter[0], c.filter[1], 2, 3)
					return g.Op(def, Window("SAME", c.stride, c.stride), x, filter)
				})
				if got != c.want {
					t.Errorf("the padding is %s, want %s", got, c.want)
				}
			})
		}
	}
}

func TestAFoldedPadComesBackIfWindowsStopShort(t *testing.T) {
	got := paddingOf(t, func(g *Graph) *ir.Value {
		x := g.Op(tf.Pad, g.In(1, 8, 8, 4), g.Ints([]int{0, 0, 0, 1, 0, 0, 0, 0}, 4, 2))
		return g.Op(tf.Conv2D, Window("VALID", 2, 2), x, g.Weights(3, 1, 4, 4))
	})
	if got != "VALID" {
		t.Errorf("the padding is %s", got)
	}
}

func TestTransposedConvolutionShorterThanItsStride(t *testing.T) {
	for height, want := range map[int]string{1: "VALID", 2: "VALID", 3: "SAME"} {
		got := paddingOf(t, func(g *Graph) *ir.Value {
			filter, x := g.Weights(3, 4, 2, 3), g.In(1, 1, 2, 3)
			return g.Op(tf.Conv2DBackpropInput, Window("SAME", 3, 3), []int{1, height, 5, 2}, filter, x)
		})
		if got != want {
			t.Errorf("for the height %d the padding is %s, want %s", height, got, want)
		}
	}
}
