package cpu_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend"
	"github.com/tensorlathe/lathe/internal/backend/cpu"
	"github.com/tensorlathe/lathe/internal/base/cores"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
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

// Some of the nests around the windows mix the channels, and must stay out of a slab.
func TestChannelsInSlabs(t *testing.T) {
	const graphs = 60
	inSlabs, twoThreads := 0, diag.Must(cpu.New(2))
	defer twoThreads.Close()
	for seed := range uint64(graphs) {
		g := newGraph(seed)
		size, channels := pick(g, 3, 3, 5), pick(g, 64, 72, 100, 144, 192)
		shape, window := []int{pick(g, 1, 1, 2), 2 + g.IntN(6), 2 + g.IntN(6), 8}, sameConv(size, pick(g, 1, 1, 2), channels)
		var x *ir.Value
		if g.IntN(3) == 0 {
			layer := func(x *ir.Value, conv stablehlo.Conv, filter ...int) *ir.Value {
				weights := g.Convert(g.ConstantOf(g.extremes(tensor.Int8, filter...)), ir.I32)
				return g.requantized(g.Convolution(g.centred(x), weights, conv), tensor.Int8)
			}
			x = layer(g.feed(g.extremes(tensor.Int8, shape...)), sameConv(1, 1, 1), 1, 1, 8, channels)
			x = g.Convert(layer(x, window, size, size, 1, channels), ir.F32)
		} else {
			x = g.relu6(g.Convolution(g.input(shape...), g.weights(1, 1, 8, channels), sameConv(1, 1, 1)))
			x = pick(g, x, x, x, g.Reverse(x, 3), g.Reverse(x, 1), g.Add(x, g.input(x.Shape()...)))
			x = g.Add(g.Convolution(x, g.weights(size, size, 1, channels), window), g.weights(channels))
		}
		folded := g.Reshape(x, x.Type().Count()*2/channels, channels/2)
		after := []*ir.Value{g.Reduce(stablehlo.Add, x, 1, 2), g.Reduce(stablehlo.Max, g.Reverse(x, 3), 1),
			g.Reduce(stablehlo.Max, x, 3), g.Reduce(stablehlo.Max, folded, 0)}
		g.check(t, 0, x, pick(g, after...), pick(g, after...))
		isWhole := func(step string) bool { return strings.Contains(step, fmt.Sprintf(" %d][", channels)) }
		isWindow := func(step string) bool { return strings.HasPrefix(step, "window") && !isWhole(step) }
		if slices.ContainsFunc(g.stepsOn(t, twoThreads), isWindow) {
			inSlabs++
		}
	}
	if len(devices) > 2 && cores.Count() > 1 && inSlabs < graphs/4 {
		t.Errorf("only %d of %d graphs ran in slabs", inSlabs, graphs)
	}
}

func TestEveryStripRunsANestThatCannotBeCut(t *testing.T) {
	g := newGraph(1)
	sums := g.Reduce(stablehlo.Add, g.input(180, 3), 1)
	g.check(t, 0, g.Reverse(g.Reshape(sums, 2, 90), 1))
}

// Some of the ops mix the rows, and must end a band. Every value may be a result, or be read again much later.
func TestRowsInBands(t *testing.T) {
	const graphs = 40
	inBands, twoThreads := 0, diag.Must(cpu.New(2))
	defer twoThreads.Close()
	for seed := range uint64(graphs) {
		g := newGraph(seed)
		rows := pick(g, 64, 67, 96)
		x := g.input(rows, 96)
		values, results := []*ir.Value{x}, []*ir.Value(nil)
		for range 3 + g.IntN(5) {
			switch columns := x.Dim(1); g.IntN(8) {
			case 0:
				x = g.Add(x, g.Reverse(x, 0))
			case 1:
				x = g.Sub(x, g.BroadcastInDim(g.Reduce(stablehlo.Max, x, 0), x.Shape(), 1))
			case 2:
				x = g.Sub(x, g.BroadcastInDim(g.Reduce(stablehlo.Max, x, 1), x.Shape(), 0))
			case 3:
				x = g.Concatenate(1, g.Neg(x), g.weights(rows, 5))
			case 4:
				x = g.Reshape(g.Transpose(x, 1, 0), rows, columns)
			default:
				plain := stablehlo.Dot{LhsContracting: []int{1}, RhsContracting: []int{0}}
				x = g.DotGeneral(x, g.weights(columns, pick(g, 96, 100)), plain)
			}
			x = g.Floor(g.Sub(x, g.Mul(g.Floor(g.Mul(x, g.Like(x, 0.125))), g.Like(x, 8)))) // Sums stay exact.
			if earlier := pick(g, values...); earlier.Type() == x.Type() {
				x = g.Add(x, earlier)
			}
			if values = append(values, x); g.IntN(4) == 0 {
				results = append(results, x)
			}
		}
		g.check(t, 0, append(results, g.Neg(x))...)
		isBand := func(step string) bool { return strings.Contains(step, fmt.Sprintf("[%d ", rows/2)) }
		if slices.ContainsFunc(g.stepsOn(t, twoThreads), isBand) {
			inBands++
		}
	}
	if len(devices) > 2 && cores.Count() > 1 && inBands < graphs/4 {
		t.Errorf("only %d of %d graphs ran in bands", inBands, graphs)
	}
}
