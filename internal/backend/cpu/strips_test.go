package cpu_test

import (
	"slices"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

func TestChainsInStrips(t *testing.T) {
	const graphs = 60
	inStrips := 0
	for seed := range uint64(graphs) {
		g := newGraph(seed)
		x := g.input(pick(g, 1, 1, 3), 20+g.IntN(30), 6+g.IntN(12), 8)
		values := []*ir.Value{x}
		for range 2 + g.IntN(3) {
			size, stride, channels := pick(g, 1, 3, 3, 5), pick(g, 1, 1, 2), x.Dim(3)
			switch g.IntN(5) {
			case 0:
				x = g.ReduceWindow(stablehlo.Max, x, stablehlo.Window{
					Sizes: []int{1, size, size, 1}, Strides: []int{1, stride, 1, 1}, Low: []int{0, size / 2, size, 0},
					High: []int{0, 1, 0, 0},
				})
			case 1:
				x = g.Concatenate(pick(g, 1, 3), g.Neg(x), g.Reverse(x, 1))
			case 2:
				x = g.Convolution(x, g.weights(size, size, 1, channels), sameConv(size, stride, channels))
			default:
				x = g.Convolution(x, g.weights(1, 1, channels, pick(g, 8, 24)), sameConv(1, 1, 1))
			}
			x = g.Floor(g.relu6(x))
			if i := slices.IndexFunc(values, func(v *ir.Value) bool { return v.Type() == x.Type() }); i >= 0 {
				x = g.Add(x, values[i])
			}
			values = append(values, x)
		}
		g.check(t, 0, x)
		var profile backend.Profile
		device := devices[min(2, len(devices)-1)]
		ctx := backend.WithProfile(t.Context(), &profile)
		if err := g.compile(t, device).Run(ctx, g.inputs, g.outputs()); err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(profile.Steps(), func(s backend.StepProfile) bool { return s.Runs > 1 }) {
			inStrips++
		}
	}
	if len(devices) > 2 && inStrips < graphs/6 {
		t.Errorf("only %d of %d graphs ran in strips", inStrips, graphs)
	}
}
