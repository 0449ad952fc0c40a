package quantize

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/compiler/tfbuild"
	"github.com/tensorlathe/lathe/internal/compiler/tfliteops"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// The precisions in which an op computes floats from smaller weights.

// narrowRows are the rows of a table that are shorter than a scale of their own is worth.
const narrowRows = 32

// isEmbedding reports whether EMBEDDING_LOOKUP can do an op's work, with a scale for each row.
func isEmbedding(op *ir.Op) bool {
	if !op.Is(tfl.Gather) {
		return op.Is(tfl.EmbeddingLookup) && op.In(1).Rank() == 2
	}
	table, ids := op.In(0), op.In(1)
	gathersRows := op.Int("axis") == 0 && op.Int("batch_dims") == 0
	return gathersRows && ids.Type().Ranked() && table.Rank() == 2 && table.Dim(1) >= narrowRows
}

// keysFor lists the roundings that an op needs in a precision.
func (s *calibratedModel) keysFor(f precision, op *ir.Op) (keys []roundingKey) {
	for _, w := range weightsOf(op) {
		key := roundingKey{op: op, weights: w, bits: 8}
		if f == asInt4 {
			key.bits, key.inBlocks = 4, s.inBlocks && op.In(w.operand).Dim(1)%blockSize == 0
		}
		if op.Is(tfl.Gather) && !isEmbedding(op) {
			key.axis = oneScale
		}
		isIntegerLayer := f == asInteger && isLayer(op)
		weightsOnly := f >= asWeightOnly && f < asInteger
		isLarge := op.In(w.operand).Type().Count() >= minWeights
		isRounded := isIntegerLayer || weightsOnly && isLarge
		if !isRounded {
			continue
		}
		if leader, _ := s.leader(op); leader != op {
			key.op, key.operand = leader, weightsOf(leader)[0].operand
		}
		keys = append(keys, key)
	}
	return keys
}

// roundAll makes the roundings that the plan needs and that are still missing.
func (e *emitter) roundAll() {
	var missing []*roundingKey
	for op := range e.m.Walk() {
		for _, key := range e.keysFor(e.precisions[op], op) {
			if e.roundings[key] == nil {
				e.roundings[key] = &rounding{}
				missing = append(missing, &key)
			}
		}
	}
	for i, batch := range slices.Collect(slices.Chunk(missing, roundedTogether)) {
		e.Progress("rounding", int64(i*roundedTogether), int64(len(missing)))
		inParallel(batch, func(key *roundingKey) {
			if e.Context.Err() == nil {
				*e.roundings[*key] = *e.round(*key, nil)
			}
		})
		if err := e.Context.Err(); err != nil {
			diag.Throw(err)
		}
	}
}

const roundedTogether = 16

// withWeightsAs rewrites the copy of an op in a precision that gives floats.
func (e *emitter) withWeightsAs(f precision, source, op *ir.Op) {
	if f == asFloat16 {
		e.storeAsFloat16(op)
	}
	for _, key := range e.keysFor(f, source) {
		r, b := e.roundings[key], ir.Before(op)
		if r.shifts != nil && isLayer(source) {
			op.SetIn(len(op.Operands())-1, floats(b, biasOf(source, r.shifts), len(r.shifts)))
		}
		if r.blockScales != nil {
			readBlocks(op, tflite.Blockwise(b, r.stored, r.blockScales))
			continue
		}
		switch stored := tfl.Constant(b, r.stored); {
		case isEmbedding(source):
			lookUp(op, stored)
		case op.Is(tfl.Gather):
			op.SetIn(0, stored)
			retypeAsQuantized(after(op), op.Out(0), stored.Elem())
		case f >= asHybrid && op.Is(tfl.FullyConnected):
			op.SetIn(1, stored)
			op.SetAttr("asymmetric_quantize_inputs", true)
		case f >= asHybrid && op.Is(tfl.Conv2D) && op.In(0).Rank() == 4 && op.In(0).Dim(3) == stored.Dim(3):
			op.SetIn(1, stored)
		default: // Delegates dequantize these once, and the float kernels are faster than the hybrid ones.
			op.SetIn(key.operand, e.once(op, stored, ir.F32, func(b *ir.Builder) *ir.Value {
				return b.MakeTyped(tfl.Dequantize, stored.Type().WithElem(ir.F32), nil, stored)
			}))
		}
	}
}

// readBlocks gives weights in blocks to a dense layer or to a lookup.
func readBlocks(op *ir.Op, weights *ir.Value) {
	if op.Is(tfl.FullyConnected) {
		op.SetIn(1, weights)
		op.SetAttr("asymmetric_quantize_inputs", true)
	} else {
		op = lookUp(op, weights)
	}
	op.SetAttr(tfl.BlocksVersion, tfl.VersionForBlocks[op.Def])
}

// lookUp makes an op read its rows from a quantized table, and returns the builtin that does it. That takes only a
// vector of int32.
func lookUp(op *ir.Op, table *ir.Value) *ir.Op {
	if op.Is(tfl.EmbeddingLookup) {
		op.SetIn(1, table)
		return op
	}
	b, ids := ir.Before(op), op.In(1)
	if ids.Elem() != ir.I32 {
		ids = tfliteops.NarrowedIndices(b, ids)
	}
	if ids.Rank() == 1 {
		op.Def, op.Attrs = tfl.EmbeddingLookup, nil
		op.SetOperands([]*ir.Value{ids, table})
		return op
	}
	count, shape := ids.Type().Count(), shapeOfRows(b, ids, table.Dim(1))
	ids = b.MakeTyped(tfl.Reshape, ir.Tensor(ir.I32, count), tfl.Reshape.Attrs, ids, tfl.Vector(b, count))
	rows := b.MakeTyped(tfl.EmbeddingLookup, ir.Tensor(ir.F32, count, table.Dim(1)), nil, ids, table)
	op.Def, op.Attrs = tfl.Reshape, tfl.Reshape.Attrs
	op.SetOperands([]*ir.Value{rows, shape})
	return rows.Producer()
}

// shapeOfRows returns the sizes of what a table gives for these indices.
func shapeOfRows(b *ir.Builder, ids *ir.Value, width int) *ir.Value {
	if sizes, known := tfbuild.ConstantShape(ids.Type()); known {
		return tfl.Vector(b, slices.Concat(sizes, []int{width})...)
	}
	sizes := b.MakeTyped(tfl.Shape, ir.Tensor(ir.I32, ids.Rank()), tfl.Shape.Attrs, ids)
	attrs := tfl.Concatenation.Attrs.With("axis", tfl.I32(0))
	return b.MakeTyped(tfl.Concatenation, ir.Tensor(ir.I32, ids.Rank()+1), attrs, sizes, tfl.Vector(b, width))
}

// float16Operands lists the constants of an op to store in float16: all or none, since the default delegate misreads
// a float32 bias beside float16 weights.
func (s *calibratedModel) float16Operands(op *ir.Op) (operands []int) {
	const maxFloat16 = 65504
	builtin, worthwhile := tfl.BuiltinOf(op), false
	for i, v := range op.Operands() {
		if builtin == nil || v.Constant() == nil || !isFloat(v) || slices.Contains(builtin.State, i) {
			continue
		}
		if greatest, _ := magnitudesIn(v.Constant()); !(greatest <= maxFloat16) {
			return nil
		}
		operands, worthwhile = append(operands, i), worthwhile || v.Type().Count() >= minFloat16Elements
	}
	if !worthwhile {
		return nil
	}
	return operands
}

func (e *emitter) storeAsFloat16(op *ir.Op) {
	for _, i := range e.float16Operands(op) {
		v := op.In(i)
		op.SetIn(i, e.once(op, v, ir.F16, func(b *ir.Builder) *ir.Value {
			half := v.Constant().Piecewise(v.Type().WithElem(ir.F16), "float16", 1, toFloat16)
			return b.MakeTyped(tfl.Dequantize, v.Type(), nil, tfl.Constant(b, half))
		}))
	}
}

func toFloat16(_ int, dst, src *tensor.Tensor) {
	copy(dst.Bytes(), dense.FromNumbers(tensor.Float16, dense.Values[float32](src), src.Len()).Bytes())
}
