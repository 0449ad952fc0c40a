package tfliteops_test

import (
	"math"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	. "github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	//nolint:staticcheck // Programs read best without the prefix.
	"github.com/tensorlathe/lathe/tensor"
)

// withIndex calls a module whose one input is a vector of one int64.
func withIndex(t *testing.T, m ir.Module, index int64) (*tensor.Tensor, error) {
	s := saved.Signatures(m)[0]
	call := compare.Call{Key: s.Key, Inputs: compare.Tensors{s.Inputs[0]: dense.Vector(index)}}
	made, err := compare.Replay(t.Context(), m, nil, []compare.Call{call})
	if err != nil {
		return nil, err
	}
	return made[0].Outputs[s.Outputs[0]], nil
}

func wide(g *Graph, values ...int64) *ir.Value {
	return tf.ConstantOf(g.Builder, dense.Vector(values...))
}

func TestWideIndicesDoNotWrap(t *testing.T) {
	pair := func(g *Graph, i *ir.Value) *ir.Value {
		return g.Op(tf.Reshape, g.Op(tf.ConcatV2, wide(g, 1), i, 0), []int{1, 2})
	}
	for name, build := range map[string]func(g *Graph, i *ir.Value) *ir.Value{
		"gather":    func(g *Graph, i *ir.Value) *ir.Value { return g.Op(tf.GatherV2, g.Weights(5, 2), i, 0) },
		"gather nd": func(g *Graph, i *ir.Value) *ir.Value { return g.Op(tf.GatherNd, g.Weights(3, 4), pair(g, i)) },
		"one hot":   func(g *Graph, i *ir.Value) *ir.Value { return g.Op(tf.OneHot, i, 4, 1.0, 0.0) },
		"roll":      func(g *Graph, i *ir.Value) *ir.Value { return g.Op(tf.Roll, g.Weights(7), i, []int{0}) },
		"slice end": func(g *Graph, i *ir.Value) *ir.Value {
			return g.Op(tf.StridedSlice, g.Weights(5), wide(g, 0), i, wide(g, 1))
		},
		"slice begin": func(g *Graph, i *ir.Value) *ir.Value {
			return g.Op(tf.StridedSlice, g.Weights(5), i, wide(g, math.MaxInt64), wide(g, 1))
		},
		"segment": func(g *Graph, i *ir.Value) *ir.Value { return g.Op(tf.UnsortedSegmentSum, g.Weights(1, 2), i, 3) },
		"scatter": func(g *Graph, i *ir.Value) *ir.Value {
			return g.Op(tf.ScatterNd, pair(g, i), g.Weights(1), wide(g, 3, 4))
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := must(Program(ir.F32, func(g *Graph) Values { return Values{build(g, g.Typed(ir.I64, 1))} }))
			file := written(t, source, pipeline.ToTFLite...)
			wrapped := must(withIndex(t, source, 2))
			Same(t, []*tensor.Tensor{must(withIndex(t, file, 2))}, []*tensor.Tensor{wrapped})
			for _, index := range []int64{1<<32 + 2, 2 - 1<<32, 1<<62 + 2, math.MaxInt64} {
				want, refusal := withIndex(t, source, index)
				got, err := withIndex(t, file, index)
				switch {
				case refusal != nil && err == nil:
					t.Errorf("the index %d gives %v, where the source fails", index, got)
				case refusal == nil && (err != nil || !got.Equal(want)):
					t.Errorf("the index %d gives %v, %v, want %v", index, got, err, want)
				}
			}
		})
	}
}

// The stock kernel multiplies an index by the size of a row, which lathe's own gather would not show.
func TestOnlyUnboundedIndicesAreLimited(t *testing.T) {
	for want, index := range map[bool]func(g *Graph) *ir.Value{
		true:  func(g *Graph) *ir.Value { return g.Typed(ir.I64, 3) },
		false: func(g *Graph) *ir.Value { return g.Op(tf.ArgMax, g.In(3, 5), 1) },
	} {
		m := must(Program(ir.F32, func(g *Graph) Values {
			return Values{g.Op(tf.GatherV2, g.Weights(5, 2), index(g), 0)}
		}))
		file := written(t, m, pipeline.ToTFLite...)
		if file.Contains(func(op *ir.Op) bool { return op.Is(tfl.Minimum) }) != want {
			t.Errorf("the ops are %s", OpNames(file))
		}
	}
}
