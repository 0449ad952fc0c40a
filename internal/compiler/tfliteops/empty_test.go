package tfliteops_test

import (
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	//nolint:staticcheck // Programs read best without the prefix.
)

func TestFilteredBatchesMayBeEmpty(t *testing.T) {
	padsOnce := func(file ir.Module) bool { return strings.Count(OpNames(file), "pad") == 1 }
	for name, c := range map[string]struct {
		build  func(g *Graph, x *ir.Value) *ir.Value
		isSafe func(file ir.Module) bool
	}{
		"convolution and pool": {func(g *Graph, x *ir.Value) *ir.Value {
			y := g.Op(tf.Conv2D, Window("VALID", 1, 1), x, g.Weights(2, 2, 2, 3))
			return g.Op(tf.MaxPool, Window("VALID", 1, 1).With("ksize", Spatial(2, 2)), y)
		}, padsOnce},
		"transposed convolution": {func(g *Graph, x *ir.Value) *ir.Value {
			return g.Op(tf.Conv2DBackpropInput, Window("SAME", 1, 1), g.Op(tf.Shape, x), g.Weights(2, 2, 2, 2), x)
		}, padsOnce},
		"slice": {func(g *Graph, x *ir.Value) *ir.Value {
			whole := ir.Attrs{"begin_mask": 1, "end_mask": 1}
			return g.Op(tf.StridedSlice, whole, x, []int{0, 1, 0, 1}, []int{0, 3, 2, 2}, []int{1, 1, 1, 1})
		}, func(file ir.Module) bool {
			return file.Contains(func(op *ir.Op) bool {
				return op.Is(tfl.StridedSlice) && op.Int("ellipsis_mask") != 0
			})
		}},
		"unpack": {func(g *Graph, x *ir.Value) *ir.Value {
			return g.Ops(tf.Unpack, ir.Attrs{"num": 2, "axis": -1}, x)[1]
		}, func(file ir.Module) bool { return !strings.Contains(OpNames(file), "unpack") }},
	} {
		t.Run(name, func(t *testing.T) {
			for _, threshold := range []float64{-9, 0, 9} { // These keep all the images, some and none.
				source := must(Program(ir.F32, func(g *Graph) Values {
					kept := g.Op(tf.Reshape, g.Op(tf.Where, g.Op(tf.Greater, g.In(6), threshold)), []int{-1})
					return Values{c.build(g, g.Op(tf.GatherV2, g.In(6, 4, 4, 2), kept, 0))}
				}))
				file := written(t, source, pipeline.ToTFLite...)
				if Same(t, Results(t, file), Results(t, source)); !c.isSafe(file) {
					t.Errorf("the ops are %s", OpNames(file))
				}
			}
			unfiltered := must(Program(ir.F32, func(g *Graph) Values { return Values{c.build(g, g.In(-1, 4, 4, 2))} }))
			if file := written(t, unfiltered, pipeline.ToTFLite...); c.isSafe(file) {
				t.Errorf("with no filter the ops are %s", OpNames(file))
			}
		})
	}
}
