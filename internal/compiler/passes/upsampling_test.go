package passes_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/passes"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

func TestConvolveBeforeUpsampling(t *testing.T) {
	for seed := range uint64(160) {
		random := rand.New(rand.NewPCG(seed, 1))
		oneOf := func(values ...int) int { return values[random.IntN(len(values))] }
		height, width, factors := oneOf(1, 2, 6), oneOf(1, 5), []int{oneOf(2, 4, 8), oneOf(2, 2, 4)}
		size, sides := []int{height * factors[0], width * factors[1]}, []int{oneOf(1, 2, 3, 3), oneOf(1, 2, 3, 3)}
		def := []*ir.Def{tf.ResizeBilinear, tf.ResizeNearestNeighbor}[seed%2]
		m, err := Program(ir.F32, func(g *Graph) Values {
			batch, window := oneOf(1, 2), Window("SAME", 1, 1)
			upsampled := func() *ir.Value {
				spoilers := make([]float32, height*width) // A NaN must reach the same results as before, and no others.
				spoilers[random.IntN(len(spoilers))] = []float32{0, float32(math.NaN())}[oneOf(0, 1)]
				x := g.Op(tf.AddV2, g.In(batch, height, width, 16), tf.ConstantOf(g.Builder, dense.Of(spoilers, height, width, 1)))
				return g.Op(def, ir.Attrs{"half_pixel_centers": oneOf(0, 1) == 1}, x, size)
			}
			x := upsampled()
			switch oneOf(0, 1, 2, 3) {
			case 1:
				x = g.Op(tf.ConcatV2, x, g.In(batch, size[0], size[1], 3), -1)
			case 2:
				x = g.Op(tf.ConcatV2, g.In(batch, size[0], size[1], 1), x, upsampled(), 3)
			case 3:
				window = Window("EXPLICIT", 1, 1).With("explicit_paddings", ir.ListOf(0, 0, sides[0]-1, 0, 0, sides[1]-1, 0, 0))
			}
			return Values{g.Op(tf.Conv2D, window, x, g.Weights(sides[0], sides[1], x.Dim(3), oneOf(1, 5)))}
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if ops := OpNames(Apply(t, m, passes.ConvolveBeforeUpsampling)); strings.Contains(ops, "Resize") {
				t.Errorf("the ops are %q", ops)
			}
		})
	}
}

func TestUpsamplingsThatStay(t *testing.T) {
	resized := func(g *Graph, attrs ir.Attrs, side int) *ir.Value {
		return g.Op(tf.ResizeBilinear, attrs, g.In(1, 2, 2, 16), []int{side, side})
	}
	const want = "ResizeBilinear Conv2D"
	Check(t, map[string]Case{
		"aligned corners": {want, func(g *Graph) Values { return Values{conv(g, resized(g, ir.Attrs{"align_corners": true}, 4), 2)} }},
		"a factor of 3":   {want, func(g *Graph) Values { return Values{conv(g, resized(g, ir.Attrs{}, 6), 2)} }},
		"a second reader": {want, func(g *Graph) Values {
			x := resized(g, ir.Attrs{}, 4)
			return Values{conv(g, x, 2), x}
		}},
		"an infinite weight": {want, func(g *Graph) Values {
			weights := make([]float32, 3*3*16)
			weights[0] = float32(math.Inf(1))
			filter := tf.ConstantOf(g.Builder, dense.Of(weights, 3, 3, 16, 1))
			return Values{g.Op(tf.Conv2D, Window("SAME", 1, 1), resized(g, ir.Attrs{}, 4), filter)}
		}},
		"groups": {want, func(g *Graph) Values {
			return Values{g.Op(tf.Conv2D, Window("SAME", 1, 1), resized(g, ir.Attrs{}, 4), g.Weights(3, 3, 8, 2))}
		}},
		"strides": {want, func(g *Graph) Values {
			return Values{g.Op(tf.Conv2D, Window("SAME", 2, 2), resized(g, ir.Attrs{}, 4), g.Weights(3, 3, 16, 2))}
		}},
		"images joined side by side": {"ResizeBilinear ConcatV2 Conv2D", func(g *Graph) Values {
			return Values{conv(g, g.Op(tf.ConcatV2, resized(g, ir.Attrs{}, 4), g.In(1, 4, 2, 16), 2), 2)}
		}},
	}, passes.ConvolveBeforeUpsampling)
}
