package tflite

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// level is one dimension of a sparse tensor, in the order in which its values are stored. A dense level
// has every index; a compressed one has indices[segments[p]:segments[p+1]] under position p of the
// level above.
type level struct {
	size, stride      int
	compressed        bool
	segments, indices []int
}

// densified returns a sparse tensor with its zeros filled in.
func densified(typ *ir.Type, data []byte, sparsity table) *ir.Constant {
	size := typ.DType().Size()
	diag.Require(size > 0, "a sparse tensor holds %s", typ.Elem().Describe())
	levels := levelsOf(typ.Shape(), sparsity)
	return ir.Lazy(typ, func() (result *tensor.Tensor, err error) {
		defer diag.Catch(&err)
		result = dense.Zeros(typ.DType(), typ.Shape()...)
		values := data
		var visit func(levels []level, position, offset int)
		visit = func(levels []level, position, offset int) {
			if len(levels) == 0 {
				diag.Require(len(values) >= size, "a sparse tensor has fewer values than indices")
				values = values[copy(result.Bytes()[offset*size:][:size], values):]
				return
			}
			l := levels[0]
			if !l.compressed {
				for i := range l.size {
					visit(levels[1:], position*l.size+i, offset+i*l.stride)
				}
				return
			}
			start := item(l.segments, position, "sparse segment")
			end := item(l.segments, position+1, "sparse segment")
			for p := start; p < end; p++ {
				i := item(l.indices, p, "sparse index")
				diag.Require(i >= 0 && i < l.size, "a sparse tensor has the index %d on an axis of size %d", i, l.size)
				visit(levels[1:], p, offset+i*l.stride)
			}
		}
		visit(levels, 0, 0)
		return result, nil
	})
}

// levelsOf reads the levels. Axes past the tensor's own are those within the blocks that some are cut into.
func levelsOf(shape []int, sparsity table) []level {
	order := ints[int32](sparsity, sparsityTraversalOrder)
	blocked := ints[int32](sparsity, sparsityBlockMap)
	tables := sparsity.children(sparsityDimMetadata)
	sortedOrder := slices.Sorted(slices.Values(order))
	isPermutation := slices.Equal(sortedOrder, dense.Iota(len(shape)+len(blocked)))
	complete := len(order) <= maxRank && len(tables) == len(order) && isPermutation
	diag.Require(complete, "a sparse tensor of rank %d is stored in the order %v", len(shape), order)
	sizes, strides := slices.Clone(shape), dense.Strides(shape)
	for i, axis := range blocked {
		block := int(scalar[int32](tables[slices.Index(order, len(shape)+i)], levelDenseSize, 0))
		fills := block > 0 && item(sizes, axis, "axis")%block == 0
		diag.Require(fills, "blocks of %d do not fill an axis of a sparse tensor", block)
		sizes, strides = append(sizes, block), append(strides, strides[axis])
		sizes[axis] /= block
		strides[axis] *= block
	}
	levels := make([]level, len(order))
	for i, t := range tables {
		levels[i] = level{
			size:       sizes[order[i]],
			stride:     strides[order[i]],
			compressed: scalar[int8](t, levelFormat, 0) != 0,
			segments:   indexVector(t, levelArraySegmentsType),
			indices:    indexVector(t, levelArrayIndicesType),
		}
	}
	return levels
}

// indexVector reads a union of vectors of three widths, whose value follows its tag.
func indexVector(t table, tag int) []int {
	switch vector := t.child(tag + 1); scalar[uint8](t, tag, 0) {
	case 1:
		return ints[int32](vector, 0)
	case 2:
		return ints[uint16](vector, 0)
	default:
		return ints[uint8](vector, 0)
	}
}
