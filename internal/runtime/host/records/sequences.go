package records

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
	"github.com/tensorlathe/lathe/internal/runtime/host/sparse"
	"github.com/tensorlathe/lathe/tensor"
)

var sequenceKernels = host.Table{
	host.Bind(parseSequences, tf.ParseSequenceExampleV2),
}

// sequences is the feature lists of a batch of parsed records.
type sequences []map[string]*tfproto.SequenceExample_Steps

// steps returns all the steps of a feature list as examples, and where each record's start.
func (s sequences) steps(key string) (all examples, splits []int) {
	splits = []int{0}
	for _, lists := range s {
		for _, step := range lists[key].GetFeature() {
			all.records = append(all.records, map[string]*tfproto.Feature{key: step})
		}
		splits = append(splits, len(all.records))
	}
	return all, splits
}

func parseSequences(c *host.Call) {
	checkBatch(c.In(0))
	context, lists := examples{batch: c.In(0).Shape()}, sequences(nil)
	for i, text := range c.Texts(0) {
		var record tfproto.SequenceExample
		if proto.Unmarshal([]byte(text), &record) != nil {
			diag.Throw(diag.Errorf("item %d is not a serialized tf.train.SequenceExample", i).
				Fix("give what the example's SerializeToString returns"))
		}
		context.records = append(context.records, record.GetContext().GetFeature())
		lists = append(lists, record.GetFeatureLists().GetFeatureList())
	}
	context.give(c, "context_")

	const prefix = "feature_list_"
	eachFeature(c, prefix+"sparse", sparsePorts, func(_ int, key string, dtypes []tensor.DType) []*tensor.Tensor {
		return lists.sparse(key, dtypes[1], len(context.batch)).Tensors()
	})
	shapes := ir.ListAttr[ir.Shape](c.Op, prefix+"dense_shapes")
	optional := dense.Values[bool](c.Port(prefix + "dense_missing_assumed_empty")[0])
	if len(optional) != len(shapes) {
		diag.Throwf("%d flags are given for %d dense feature lists", len(optional), len(shapes))
	}
	densePorts := []string{"values", "lengths"}
	eachFeature(c, prefix+"dense", densePorts, func(i int, key string, dtypes []tensor.DType) []*tensor.Tensor {
		for record := range lists {
			if lists[record][key] == nil && !optional[i] {
				diag.Throw(diag.Errorf("example %d lacks the feature list %q", record, key).
					Fix("add it, or parse it with allow_missing=True"))
			}
		}
		return lists.dense(c, key, dtypes[0], context.batch, staticSizes(shapes[i]))
	})
	raggedPorts := []string{"values", "outer_splits", "inner_splits"}
	eachFeature(c, prefix+"ragged", raggedPorts, func(_ int, key string, dtypes []tensor.DType) []*tensor.Tensor {
		steps, outer := lists.steps(key)
		values, inner := steps.ragged(key, dtypes[0])
		return []*tensor.Tensor{values, host.IntVector(dtypes[1], outer), host.IntVector(dtypes[2], inner)}
	})
}

func (s sequences) sparse(key string, dtype tensor.DType, batchRank int) sparse.Tensor {
	steps, splits := s.steps(key)
	result, records := sparse.FromRows(steps.ragged(key, dtype)), sparse.RowIDs(splits)
	places, longest := sparse.PlacesInRows(records)
	for i, index := range result.Indices {
		result.Indices[i] = []int{records[index[0]], places[index[0]], index[1]}[1-batchRank:]
	}
	result.Shape = []int{len(s), longest, result.Shape[1]}[1-batchRank:]
	return result
}

// dense returns the steps, padded with zeros to the longest list, and the lengths of the lists.
func (s sequences) dense(c *host.Call, key string, dtype tensor.DType, batch, shape []int) []*tensor.Tensor {
	steps, splits := s.steps(key)
	records, lengths, width := sparse.RowIDs(splits), make([]int, len(s)), ir.Product(shape...)
	places, longest := sparse.PlacesInRows(records)
	padded := c.Zeros(dtype, slices.Concat(batch, []int{longest}, shape)...)
	for step, record := range records {
		values, _ := steps.values(step, key, dtype)
		const message = "step %d of the feature list %q of example %d has %d values, which do not fit the shape %v"
		diag.Require(values.Len() == width, message,
			places[step], key, record, values.Len(), tensor.Shape(shape))
		dense.Copy(padded, (record*longest+places[step])*width, values, 0, width)
		lengths[record]++
	}
	return []*tensor.Tensor{padded, dense.FromNumbers(tensor.Int64, lengths, batch...)}
}

func staticSizes(shape ir.Shape) []int {
	isStatic := shape.Ranked && !slices.Contains(shape.Sizes, ir.Dynamic)
	diag.Require(isStatic, "the shape of a dense feature list must be static")
	return shape.Sizes
}
