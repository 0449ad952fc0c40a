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

var exampleKernels = host.Table{
	host.Bind(parseExamples, tf.ParseExample, tf.ParseExampleV2, tf.ParseSingleExample),
}

// examples is a batch of parsed records, or one record with no batch axis.
type examples struct {
	records []map[string]*tfproto.Feature
	batch   []int
}

// featureKeys returns names that the versions of the op have as an attribute, as scalars or as a vector.
func featureKeys(c *host.Call, name string) (keys []string) {
	if !tf.HasOperand(c.Op, name) && c.Op.Attr(name) != nil {
		return ir.ListAttr[string](c.Op, name)
	} else if tf.HasOperand(c.Op, name) {
		for _, t := range c.Port(name) {
			keys = append(keys, dense.Values[string](t)...)
		}
	}
	return keys
}

func parseExamples(c *host.Call) {
	checkBatch(c.In(0))
	e := examples{batch: c.In(0).Shape()}
	for i, text := range c.Texts(0) {
		c.CheckCancelled()
		var example tfproto.Example
		if proto.Unmarshal([]byte(text), &example) != nil {
			diag.Throw(diag.Errorf("item %d is not a serialized tf.train.Example", i).
				Fix("give what the example's SerializeToString returns"))
		}
		e.records = append(e.records, example.GetFeatures().GetFeature())
	}
	e.give(c, "")
}

// featureParser returns a feature's results, which have these dtypes.
type featureParser func(feature int, key string, dtypes []tensor.DType) []*tensor.Tensor

// eachFeature sets the results of each feature of a kind. Their ports are named by the kind and a suffix.
func eachFeature(c *host.Call, kind string, suffixes []string, parse featureParser) {
	keys := featureKeys(c, kind+"_keys")
	ports := dense.Map(suffixes, func(suffix string) []*ir.Value { return c.Op.ResultPort(kind + "_" + suffix) })
	for _, port := range ports {
		diag.Require(len(port) == len(keys), "the feature keys do not match the op's results")
	}
	for i, key := range keys {
		dtypes := dense.Map(ports, func(port []*ir.Value) tensor.DType { return port[i].Type().DType() })
		for port, t := range parse(i, key, dtypes) {
			c.Outputs[ports[port][i].Index()] = t
		}
	}
}

var sparsePorts = []string{"indices", "values", "shapes"}

// give sets the results whose ports have a prefix.
func (e examples) give(c *host.Call, prefix string) {
	eachFeature(c, prefix+"sparse", sparsePorts, func(_ int, key string, dtypes []tensor.DType) []*tensor.Tensor {
		return e.sparse(key, dtypes[1]).Tensors()
	})
	defaults, shapes := c.Port(prefix+"dense_defaults"), ir.ListAttr[ir.Shape](c.Op, prefix+"dense_shapes")
	eachFeature(c, prefix+"dense", []string{"values"}, func(i int, key string, _ []tensor.DType) []*tensor.Tensor {
		return []*tensor.Tensor{e.dense(c, key, shapes[i].Sizes, defaults[i])}
	})
	if tf.HasOperand(c.Op, prefix+"ragged_keys") {
		ports := []string{"values", "row_splits"}
		eachFeature(c, prefix+"ragged", ports, func(_ int, key string, dtypes []tensor.DType) []*tensor.Tensor {
			values, splits := e.ragged(key, dtypes[0])
			return []*tensor.Tensor{values, host.IntVector(dtypes[1], splits)}
		})
	}
}

// values returns a record's feature as a vector, which is empty if the record lacks it.
func (e examples) values(record int, key string, dtype tensor.DType) (values *tensor.Tensor, present bool) {
	switch f := e.records[record][key]; {
	case f.GetFloats() != nil:
		values = dense.Vector(f.GetFloats().GetValue()...)
	case f.GetIntegers() != nil:
		values = dense.Vector(f.GetIntegers().GetValue()...)
	case f.GetStrings() != nil:
		values = dense.Vector(dense.Map(f.GetStrings().GetValue(), func(text []byte) string { return string(text) })...)
	default:
		return dense.Zeros(dtype, 0), false
	}
	if values.DType() != dtype {
		diag.Throwf("feature %q of example %d holds %v, where %v is expected", key, record, values.DType(), dtype)
	}
	return values, true
}

func (e examples) ragged(key string, dtype tensor.DType) (*tensor.Tensor, []int) {
	rows, splits := []*tensor.Tensor{dense.Zeros(dtype, 0)}, []int{0}
	for record := range e.records {
		values, _ := e.values(record, key, dtype)
		rows, splits = append(rows, values), append(splits, splits[record]+values.Len())
	}
	return host.JoinRows(rows...), splits
}

func (e examples) sparse(key string, dtype tensor.DType) sparse.Tensor {
	s := sparse.FromRows(e.ragged(key, dtype))
	if len(e.batch) == 0 {
		for i := range s.Indices {
			s.Indices[i] = s.Indices[i][1:]
		}
		s.Shape = s.Shape[1:]
	}
	return s
}

// dense gives each record's feature a shape. If its first dimension is dynamic, fallback pads the short ones, and
// otherwise it stands for those that are missing.
func (e examples) dense(c *host.Call, key string, shape []int, fallback *tensor.Tensor) *tensor.Tensor {
	open := len(shape) > 0 && shape[0] < 0
	rows, longest := make([]*tensor.Tensor, len(e.records)), 0
	for record := range rows {
		values, present := e.values(record, key, fallback.DType())
		if !present && !open {
			canFill := fallback.Len() > 0 || dense.Count(shape) == 0
			diag.Require(canFill, "example %d lacks the feature %q, which has no default", record, key)
			values = dense.Reshape(fallback, fallback.Len())
		}
		fits := values.Len() == dense.Count(shape)
		if open {
			fits = values.Len()%max(dense.Count(shape[1:]), 1) == 0
		}
		diag.Require(fits, "feature %q of example %d has %d values, which do not fit the shape %v",
			key, record, values.Len(), tensor.Shape(shape))
		rows[record], longest = values, max(longest, values.Len())
	}
	c.CheckElements(fallback.DType(), []int{len(rows), longest})
	if open {
		shape = slices.Concat([]int{longest / max(dense.Count(shape[1:]), 1)}, shape[1:])
		for record, values := range rows {
			rows[record] = host.JoinRows(values, c.BroadcastTo(dense.Reshape(fallback), []int{longest - values.Len()}))
		}
	}
	rows = append(rows, dense.Zeros(fallback.DType(), 0))
	return dense.Reshape(host.JoinRows(rows...), slices.Concat(e.batch, shape)...)
}

func checkBatch(serialized *tensor.Tensor) {
	if serialized.Rank() > 1 {
		diag.Throwf("serialized examples must be a scalar or a vector, but have shape %v", serialized.Shape())
	}
}
