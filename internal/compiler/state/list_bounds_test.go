package state_test

import (
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/pipeline"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/fold"
)

type (
	graph  = *passtest.Graph
	values = passtest.Values
)

// counted adds a loop that carries a count and some values, while the count is below a limit and also holds.
func counted(
	g graph, limit any, also *ir.Value, initial values, step func(g graph, count *ir.Value, carried values) values,
) values {
	operands := append(values{g.Ints([]int{0})}, initial...)
	test := g.Region(ir.Types(operands), func(g graph, args values) values {
		return values{g.Op(tf.LogicalAnd, g.Op(tf.Less, args[0], limit), also)}
	})
	body := g.Region(ir.Types(operands), func(g graph, args values) values {
		return append(values{g.Op(tf.AddV2, args[0], 1)}, step(g, args[0], args[1:])...)
	})
	loop := ir.State{
		Def: tf.WhileRegion, Operands: operands, Results: ir.Types(operands), Regions: []*ir.Block{test, body},
	}
	return g.Create(loop).Results()[1:]
}

func emptyList(g graph, most int) *ir.Value {
	return g.Op(tf.EmptyTensorList, ir.Attrs{"element_dtype": ir.F32}, []int{3}, most)
}

func pushing(g graph, _ *ir.Value, carried values) values {
	return values{g.Op(tf.TensorListPushBack, carried[0], carried[1]), g.Op(tf.Sin, carried[1])}
}

func top(g graph, list *ir.Value) values {
	popped := g.Ops(tf.TensorListPopBack, ir.Attrs{"element_dtype": ir.F32}, list, []int{3})
	return values{popped[1], g.Op(tf.TensorListLength, popped[0])}
}

func TestGrowingListsGetACapacity(t *testing.T) {
	always := func(g graph) *ir.Value { return tf.Scalar(g.Builder, ir.I1, 1) }
	for name, build := range map[string]func(g graph) values{
		"nested loops, stacked": func(g graph) values {
			initial := values{emptyList(g, -1), g.In(3)}
			list := counted(g, 3, always(g), initial, func(g graph, outer *ir.Value, carried values) values {
				return counted(g, g.Op(tf.AddV2, outer, 1), always(g), carried, pushing)
			})[0]
			return values{g.Op(tf.TensorListStack, ir.F32, list, []int{3})}
		},
		"set past the end": func(g graph) values {
			x, reserved := g.In(3), g.Op(tf.TensorListReserve, ir.Attrs{"element_dtype": ir.F32}, []int{3}, 1)
			list := counted(g, 3, always(g), values{reserved}, func(g graph, count *ir.Value, carried values) values {
				attrs := ir.Attrs{"resize_if_index_out_of_bounds": true}
				return values{g.Op(tf.TensorListSetItem, attrs, carried[0], g.Op(tf.Mul, count, 2), x)}
			})[0]
			return values{g.Op(tf.TensorListStack, ir.F32, list, []int{3})}
		},
		"a loop that may end early": func(g graph) values {
			x := g.In(3)
			condition := g.Op(tf.Less, g.In(), 9.0)
			list := g.Op(tf.TensorListPushBack, emptyList(g, -1), x)
			return top(g, counted(g, 5, condition, values{list, x}, pushing)[0])
		},
		"a stated bound": func(g graph) values {
			limit := g.Op(tf.Abs, g.Typed(ir.I32))
			return top(g, counted(g, limit, always(g), values{emptyList(g, 4), g.In(3)}, pushing)[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := diag.Must(passtest.Program(ir.F32, build))
			passtest.Apply(t, m, pipeline.ToStableHLO...)
		})
	}
	endless := diag.Must(passtest.Program(ir.F32, func(g graph) values {
		return top(g, counted(g, g.Typed(ir.I32), always(g), values{emptyList(g, -1), g.In(3)}, pushing)[0])
	}))
	err := fold.NewEnv(t.Context()).Run(endless, pipeline.ToStableHLO...)
	if err == nil || !strings.Contains(err.Error(), "maximum_iterations") {
		t.Errorf("a list with no bound gives %v", err)
	}
}

func TestListsThatStartAlikeMayHoldDifferentShapes(t *testing.T) {
	m := diag.Must(passtest.Program(ir.F32, func(g graph) values {
		rows, reserved := values{g.In(3), g.In(1)}, g.Op(tf.TensorListReserve, ir.Attrs{"element_dtype": ir.F32}, -1, 2)
		set := func(g graph, count *ir.Value, lists values) values {
			return values{
				g.Op(tf.TensorListSetItem, lists[0], count, rows[0]),
				g.Op(tf.TensorListSetItem, lists[1], count, rows[1]),
			}
		}
		lists := counted(g, 2, tf.Scalar(g.Builder, ir.I1, 1), values{reserved, reserved}, set)
		return values{g.Op(tf.TensorListStack, ir.F32, lists[0], -1), g.Op(tf.TensorListStack, ir.F32, lists[1], -1)}
	}))
	passtest.Apply(t, m, pipeline.ToStableHLO...)
}
