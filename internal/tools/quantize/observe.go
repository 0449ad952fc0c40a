package quantize

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/cores"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

// calibratedModel is a float model, with what calibration has shown of it. Its module never changes.
type calibratedModel struct {
	*quantizer
	m          ir.Module
	histograms map[*ir.Value]*histogram
	// channels holds the greatest magnitude in each channel of a layer's result.
	channels map[*ir.Op]*channelMagnitudes
	// floors holds the logits below which a softmax gives next to nothing.
	floors    map[*ir.Op]*float64
	patches   map[*ir.Op]*patches
	roundings map[roundingKey]*rounding
	readers   map[string][]*ir.Op // Of each constant of weights.
	guard     *guard              // Of the first plan.
}

// observer records a tensor's contents in each sample.
type observer struct {
	value  *ir.Value
	record func(t *tensor.Tensor, sample int)
}

func (q *quantizer) newCalibratedModel(m ir.Module) *calibratedModel {
	return &calibratedModel{
		quantizer: q, m: m, histograms: map[*ir.Value]*histogram{}, channels: map[*ir.Op]*channelMagnitudes{},
		floors: map[*ir.Op]*float64{}, patches: map[*ir.Op]*patches{}, roundings: map[roundingKey]*rounding{},
		readers: readersByWeights(m),
	}
}

// observe runs the calibration data one sample at a time, and keeps the statistics that are still missing.
func (s *calibratedModel) observe(stage string) {
	for _, own := range s.evalSets {
		if own.calibrated {
			s.observeSet(own, stage)
		}
	}
	var distinct []*patches
	for op, p := range s.patches {
		if p.layer == op {
			distinct = append(distinct, p)
		}
	}
	inParallel(distinct, (*patches).centre)
}

func (s *calibratedModel) observeSet(own *evalSet, stage string) {
	signature := compare.SignatureOf(s.m, own.Key)
	observers := s.observersFor(signature.Func.Body(), own.count)
	values, taps := []*ir.Value{}, map[*ir.Value]string{}
	for _, w := range observers {
		if taps[w.value] == "" {
			taps[w.value], values = compare.TapName(len(values)), append(values, w.value)
		}
	}
	model := diag.Must(compare.Load(s.Context, compare.Tap(s.m, signature, values), s.Files))
	defer model.Close()
	seen, last := compare.Tensors{}, compare.Tensors{}
	for i, inputs := range own.first(own.count) {
		s.Progress(stage, int64(i), int64(own.count))
		// The last sample's tensors take the next one's, unless its shapes turn out to differ.
		into := func() error { return model.CallInto(s.Context, model.Signature(own.Key), inputs, seen) }
		if !maps.EqualFunc(inputs, last, sameShape) || into() != nil {
			clear(seen)
			if err := into(); err != nil {
				diag.Throw(diag.Errorf("the model fails on sample %d of the calibration data: %w", i, err))
			}
		}
		inParallel(observers, func(w observer) { w.record(seen[taps[w.value]], i) })
		if last = inputs; s.m == s.source {
			own.keep(i, seen)
		}
	}
}

func sameShape(a, b *tensor.Tensor) bool { return slices.Equal(a.Shape(), b.Shape()) }

func inParallel[T any](items []T, do func(T)) {
	diag.Must(0, cores.Each(context.Background(), cores.Count(), len(items), func(_, i int) error {
		return diag.Try(diag.Location{}, func() { do(items[i]) })
	}))
}

func (s *calibratedModel) observersFor(body *ir.Block, samples int) (observers []observer) {
	add := func(v *ir.Value, record func(values []float32, width int)) {
		observers = append(observers, observer{v, func(t *tensor.Tensor, _ int) {
			if t.Len() > 0 {
				record(dense.Values[float32](t), append([]int{1}, t.Shape()...)[t.Rank()])
			}
		}})
	}
	count := func(values []*ir.Value) {
		for _, v := range floatsAmong(values) {
			if op := v.Producer(); op != nil && op.Is(views...) && op.In(0).Constant() == nil {
				s.histograms[v] = s.histograms[op.In(0)]
			} else if v.Constant() == nil && s.histograms[v] == nil {
				h := newHistogram()
				s.histograms[v] = h
				add(v, func(values []float32, _ int) { h.add(values) })
			}
		}
	}
	if s.Mode != Float16 {
		observers = s.patchObservers(body, samples)
	}
	if s.activations() == nil || s.trainedOnly {
		return observers
	}
	count(body.Args())
	for op := range body.Ops() {
		count(op.Results())
		if isLayer(op) && s.mayEqualize() {
			s.channels[op] = &channelMagnitudes{}
			add(op.Out(0), s.channels[op].add)
		} else if op.Is(tfl.Softmax) && isFloat(op.In(0)) && op.Float("beta") > 0 {
			floor, bits, beta := new(math.Inf(1)), s.activations().Width(), op.Float("beta")
			s.floors[op] = floor
			add(op.In(0), func(values []float32, width int) {
				*floor = min(*floor, leastPeak(values, width)-(float64(bits+1)*math.Ln2+math.Log(float64(width)))/beta)
			})
		}
	}
	return observers
}

// patchObservers samples what each layer multiplies. Dense layers with the same input share their patches.
func (s *calibratedModel) patchObservers(body *ir.Block, samples int) (observers []observer) {
	type denseInput struct {
		value *ir.Value
		width int
	}
	byInput := map[denseInput]*patches{}
	var widths []int
	for op := range body.Ops() {
		if !isLayer(op) || op.Is(tfl.TransposeConv) || s.patches[op] != nil {
			continue
		}
		input, isDense := denseInput{dataOf(op), op.In(1).Dim(1)}, op.Is(tfl.FullyConnected)
		if isDense && byInput[input] != nil {
			s.patches[op] = byInput[input]
			continue
		}
		s.patches[op] = &patches{layer: op, samples: samples}
		observers = append(observers, observer{dataOf(op), s.patches[op].add})
		if isDense {
			byInput[input], widths = s.patches[op], append(widths, input.width)
		}
	}
	if s.activations() == nil { // Only then are the weights the main source of noise.
		span := spanFor(widths, maxMomentBytes/len(s.calibratedSets()))
		for _, p := range byInput {
			p.span = span
		}
	}
	return observers
}

// masked is above the numbers by which models hide logits, and below any real logit.
const masked = -1e3

// leastPeak returns the least of the rows' greatest numbers, leaving out rows that are all masked.
func leastPeak(values []float32, width int) float64 {
	least := math.Inf(1)
	for row := range slices.Chunk(values, width) {
		if peak := float64(slices.Max(row)); peak > masked {
			least = min(least, peak)
		}
	}
	return least
}

type channelMagnitudes struct {
	greatest []float32
	rows     int
}

func (c *channelMagnitudes) add(values []float32, width int) {
	if c.greatest == nil {
		c.greatest = make([]float32, width)
	}
	for row := range slices.Chunk(values, width) {
		c.rows++
		for i, x := range row {
			if size := math.Float32frombits(math.Float32bits(x) &^ signBit); size > c.greatest[i] {
				c.greatest[i] = size
			}
		}
	}
}

// extent returns the least and the greatest of a float tensor's numbers, or everything if they are not known.
func (s *calibratedModel) extent(v *ir.Value) interval {
	if c := v.Constant(); c != nil && c.Type().Count() > 0 {
		if _, known := s.extents[c.ID()]; !known {
			s.extents[c.ID()] = extentIn(c)
		}
		return s.extents[c.ID()]
	}
	if h := s.histograms[v]; h != nil && h.count > 0 {
		return interval{float64(h.low), float64(h.high)}
	}
	return everything
}
