package quantize

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/compare"
	"github.com/tensorlathe/lathe/tensor"
)

// Batches gives calibration data, the same each time that it is ranged over. A batch has an array for each
// input, with any number of samples stacked on its first axis. No array is kept once the next batch is asked for.
type Batches = iter.Seq2[compare.Tensors, error]

// splitter cuts one input's arrays into samples. An array's first axis is the input's own, or else one more.
type splitter struct {
	name string
	typ  *ir.Type
	// rows counts all that it was given, and samples those that it filled.
	rows, samples int
	// partial is a sample that awaits more rows, with the count of the elements that it has.
	partial *tensor.Tensor
	filled  int
}

func (c *splitter) cut(array *tensor.Tensor) (samples []*tensor.Tensor) {
	if array.Rank() == 0 {
		diag.Throw(diag.InvalidInput.Errorf("the calibration data for %q is a scalar, with no axis for the samples",
			c.name).Fix("give one value for each sample"))
	}
	if array.Len() == 0 {
		return nil
	}
	shape := c.sampleShape(array)
	c.rows += array.Dim(0)
	for from := 0; from < array.Len(); {
		if c.partial == nil {
			c.partial, c.filled = dense.Zeros(array.DType(), shape...), 0
		} else if !slices.Equal(c.partial.Shape(), shape) {
			diag.InvalidInput.Throwf("the calibration data for %q changes its shape within sample %d, from %v to %v",
				c.name, c.samples, c.partial.Shape(), tensor.Shape(shape))
		}
		count := min(array.Len()-from, c.partial.Len()-c.filled)
		dense.Copy(c.partial, c.filled, array, from, count)
		if from, c.filled = from+count, c.filled+count; c.filled < c.partial.Len() {
			break
		}
		if !compare.Finite(c.partial) {
			diag.Throw(diag.InvalidInput.Errorf("the calibration data for %q holds a NaN or an infinity, in sample %d",
				c.name, c.samples).Fix("leave that sample out"))
		}
		samples, c.partial, c.samples = append(samples, c.partial), nil, c.samples+1
	}
	return samples
}

func (c *splitter) sampleShape(array *tensor.Tensor) []int {
	shape := array.Shape()
	switch {
	case !c.typ.Ranked():
		shape[0] = 1
	case c.typ.Rank() == array.Rank():
		shape[0] = max(c.typ.Shape()[0], 1)
	default:
		shape = shape[1:]
	}
	if array.DType() != c.typ.DType() || ir.Refine(c.typ, c.typ.WithShape(shape...)) == nil {
		// One batch does not show how many samples there are.
		given := ir.TypeOf(array).WithShape(slices.Concat([]int{ir.Dynamic}, array.Shape()[1:])...)
		diag.Throw(diag.InvalidInput.Errorf("the calibration data for %q is %s, but the model takes %s",
			c.name, given.Describe(), c.typ.Describe()).
			Fix("stack whole samples of that type on the first axis"))
	}
	return shape
}

// feeder makes a signature's inputs of the batches that have them all.
type feeder struct {
	saved.Signature
	splitters []*splitter
	fed       bool
	// misfit is why the data, which has the names of its inputs, cannot serve this signature.
	misfit error
}

func newFeeder(s saved.Signature) *feeder {
	f := &feeder{Signature: s}
	for i, name := range s.Inputs {
		f.splitters = append(f.splitters, &splitter{name: name, typ: s.Func.Body().Args()[i].Type()})
	}
	return f
}

func (f *feeder) missing(batch compare.Tensors) []string {
	return slices.DeleteFunc(slices.Clone(f.Inputs), func(name string) bool { return batch[name] != nil })
}

func (f *feeder) missingInputError(batch compare.Tensors) error {
	name := append(f.missing(batch), "")[0]
	return diag.InvalidInput.Errorf("the calibration data lacks the input %q of %q", name, f.Key).
		Note("it has the arrays %q", slices.Sorted(maps.Keys(batch))).
		Fix("save one array for each of %q, under that name", f.Inputs)
}

func (f *feeder) takes(batch compare.Tensors) bool {
	return len(f.Inputs) > 0 && len(f.missing(batch)) == 0
}

// count returns the number of calls, once the cutters have had all the data.
func (f *feeder) count() int {
	if !f.fed {
		return 0
	}
	first := f.splitters[0]
	for _, c := range f.splitters {
		diag.InvalidInput.Require(c.samples > 0 || c.partial != nil, "the calibration data for %q is empty", c.name)
		diag.InvalidInput.Require(c.samples > 0,
			"the calibration data for %q has %d rows, but the model takes %s", c.name, c.rows, c.typ.Describe())
		diag.InvalidInput.Require(c.samples == first.samples,
			"the calibration data has %d samples of %q, but %d of %q", first.samples, first.name, c.samples, c.name)
	}
	return first.samples
}

// countSamples reads the data through, so that a fault at its end is refused before any work is done. It
// returns how many calls that holds for each signature.
func (q *quantizer) countSamples(signatures []saved.Signature) (counts []int) {
	var feeders []*feeder
	for _, s := range signatures {
		feeders = append(feeders, newFeeder(s))
	}
	for batch, err := range q.Calibration {
		if err = errors.Join(err, q.Context.Err()); err != nil {
			diag.Throw(diag.InvalidInput.Wrap(err))
		}
		var lacks []error
		for _, f := range feeders {
			if !f.takes(batch) {
				lacks = append(lacks, f.missingInputError(batch))
				continue
			}
			f.fed = true
			f.attempt(func() {
				for _, c := range f.splitters {
					c.cut(batch[c.name])
				}
			})
		}
		if len(lacks) == len(feeders) {
			diag.Throw(errors.Join(lacks...))
		}
	}
	diag.InvalidInput.Require(slices.ContainsFunc(feeders, func(f *feeder) bool { return f.fed }),
		"the calibration data is empty")
	counts = make([]int, len(feeders))
	for i, f := range feeders {
		f.attempt(func() { counts[i] = f.count() })
	}
	requireAllUsed(feeders)
	return counts
}

// requireAllUsed refuses data that has an array which fits none of the signatures that take its name.
func requireAllUsed(feeders []*feeder) {
	var used []string
	for _, f := range feeders {
		if f.fed && f.misfit == nil {
			used = append(used, f.Inputs...)
		}
	}
	isUnused := func(name string) bool { return !slices.Contains(used, name) }
	var misfits []error
	for _, f := range feeders {
		if f.misfit != nil && slices.ContainsFunc(f.Inputs, isUnused) {
			misfits = append(misfits, f.misfit)
		}
	}
	if len(misfits) > 0 {
		diag.Throw(errors.Join(misfits...))
	}
}

// attempt notes a step's refusal. A decoder's signatures take inputs of the same names in other shapes, so data that
// does not fit one signature may be meant for another.
func (f *feeder) attempt(step func()) {
	if f.misfit == nil {
		f.misfit = diag.Attempt(diag.Location{}, step)
	}
}

// samplesOf returns the inputs of each call that the data holds for a signature. They are the caller's to keep.
func samplesOf(s saved.Signature, data Batches) iter.Seq[compare.Tensors] {
	return func(yield func(compare.Tensors) bool) {
		f, waiting := newFeeder(s), make([][]*tensor.Tensor, len(s.Inputs))
		for batch, err := range data {
			if !f.takes(diag.Must(batch, err)) {
				continue
			}
			for i, c := range f.splitters {
				waiting[i] = append(waiting[i], c.cut(batch[c.name])...)
			}
			for !slices.ContainsFunc(waiting, func(samples []*tensor.Tensor) bool { return len(samples) == 0 }) {
				inputs := compare.Tensors{}
				for i, name := range s.Inputs {
					inputs[name], waiting[i] = waiting[i][0], waiting[i][1:]
				}
				if !yield(inputs) {
					return
				}
			}
		}
	}
}

// FirstSample returns the inputs of the first call that calibration data holds for a signature, or nil.
func FirstSample(s saved.Signature, data Batches) (inputs compare.Tensors, err error) {
	defer diag.Catch(&err)
	if data != nil {
		for inputs = range samplesOf(s, data) {
			break
		}
	}
	return inputs, nil
}
