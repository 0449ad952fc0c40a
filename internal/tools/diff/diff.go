// Package diff runs two models on the same inputs, and finds where they part.
package diff

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"text/tabwriter"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/tools/compare"
)

// Options specify what to compare.
type Options struct {
	// Signature is a key, or "" for each model's default. A model with only one signature uses that.
	Signature string
	// Inputs are named as the first model names them. If they are nil they are made up.
	Inputs compare.Tensors
	// Tolerance is the greatest probe.Gap between floats that agree. By default it allows for rounding.
	Tolerance float64
}

// Row compares a value of the second model with its counterpart in the first.
type Row struct {
	Name, Op string
	compare.Gap
	Agrees bool
}

// Report describes how two models differ.
type Report struct {
	Outputs []Row
	// Layers holds, in order, the values of the second model that the first has too.
	Layers []Row
	// FirstDifference is the layer from which an output's error comes, if that is known.
	FirstDifference *Row
	// Blind holds the outputs whose agreement shows nothing.
	Blind []compare.Blind
}

// Agrees reports whether all the outputs do.
func (r *Report) Agrees() bool {
	return !slices.ContainsFunc(r.Outputs, func(row Row) bool { return !row.Agrees })
}

// Models compares the second model with the first. Inputs and outputs are paired by name, or in the
// order of their names if those differ.
func Models(ctx context.Context, first, second *format.Model, options Options) (report *Report, err error) {
	defer diag.Catch(&err)
	a, b := diag.Must(open(ctx, first, options.Signature)), diag.Must(open(ctx, second, options.Signature))
	diag.Require(len(a.Inputs) == len(b.Inputs), "the first model takes %q, but the second %q", a.Inputs, b.Inputs)
	diag.Require(len(a.Outputs) == len(b.Outputs), "the first model gives %q, but the second %q", a.Outputs, b.Outputs)
	if err := a.run(ctx, compare.Call{Inputs: options.Inputs}); err != nil {
		return nil, diag.Errorf("the first model fails: %w", err)
	}
	inputs := compare.Tensors{}
	for name, other := range paired(a.Inputs, b.Inputs) {
		inputs[other] = b.stored(other, a.call.Inputs[name])
	}
	if err := b.run(ctx, compare.Call{Inputs: inputs, Patience: a.call.Patience}); err != nil {
		return nil, diag.Errorf("the second model fails: %w", err)
	}

	calls := []compare.Call{a.call}
	report = &Report{Blind: compare.BlindSpots(a.Signature, calls, options.Inputs == nil)}
	tolerance := max(compare.FloatTolerance(a.module), compare.FloatTolerance(b.module))
	if options.Tolerance > 0 {
		tolerance = options.Tolerance
	}
	layers := matchLayers(a, b, tolerance)
	scales := &compare.Scales{Module: a.whole, Files: first.Files, Calls: calls, Tolerance: tolerance}
	outputs := paired(a.Outputs, b.Outputs)
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		want, got := a.output(name), b.output(outputs[name])
		row := Row{Name: name, Gap: compare.Measure(got, want)}
		row.Agrees = agrees(row.Gap, want, tolerance)
		if row.Agrees && row.Size > 0 {
			if hidden, found := scales.Hidden(ctx, 0, name, got); found {
				row.Agrees, row.Size, row.Example = false, hidden.Size, hidden.Example
			}
		}
		if report.Outputs = append(report.Outputs, row); !row.Agrees && report.FirstDifference == nil {
			report.FirstDifference = origin(b.returned(outputs[name]), layers)
		}
	}
	for _, v := range b.values {
		if row := layers[v]; row != nil {
			report.Layers = append(report.Layers, *row)
		}
	}
	return report, nil
}

func paired(names, others []string) map[string]string {
	if sorted := slices.Sorted(slices.Values(names)); slices.Equal(sorted, slices.Sorted(slices.Values(others))) {
		others = names
	} else if !slices.Contains(names, "arg0") && !slices.Contains(names, "result0") {
		names = sorted
	}
	pairs := map[string]string{}
	for i, name := range names {
		pairs[name] = others[i]
	}
	return pairs
}

// WriteText prints the layers if they are asked for or the models differ, and then the outputs.
func (r *Report) WriteText(w io.Writer, layers bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	section := func(title string, rows []Row) {
		fmt.Fprintf(table, "SQNR\tworst error\t%s\n", title)
		for _, row := range rows {
			ratio := fmt.Sprintf("%.1f dB", row.SQNR())
			if math.IsInf(row.SQNR(), 1) {
				ratio = "equal"
			}
			fmt.Fprintf(table, "%s\t%.2g\t%s\n", ratio, row.Size, row.label())
		}
	}
	if len(r.Layers) > 0 && (layers || !r.Agrees()) {
		section("layer", r.Layers)
		fmt.Fprintln(table)
	}
	section("output", r.Outputs)
	return table.Flush()
}

func (r Row) label() string {
	if r.Op == "" {
		return r.Name
	}
	return r.Name + " (" + r.Op + ")"
}

// Err returns nil if the models agree, and otherwise reports where they first differ.
func (r *Report) Err() error {
	i := slices.IndexFunc(r.Outputs, func(row Row) bool { return !row.Agrees })
	if i < 0 {
		return r.lackOfEvidence()
	}
	differ := diag.Errorf("the models differ in the output %q: %s", r.Outputs[i].Name, r.Outputs[i].Example)
	if r.FirstDifference == nil {
		return differ.Note("no node that both have by name shows where they first differ")
	}
	return differ.Note("they first differ at %s: %s", r.FirstDifference.label(), r.FirstDifference.Example)
}

func (r *Report) lackOfEvidence() error {
	if len(r.Blind) == 0 {
		return nil
	}
	refusal := diag.Errorf("these inputs cannot show whether the models agree")
	for _, spot := range r.Blind {
		refusal = refusal.Note("the output %q gives no evidence, since %s", spot.Output, spot.Reason)
	}
	return refusal.Fix("give typical inputs with --inputs FILE.npz")
}
