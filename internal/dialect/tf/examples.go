package tf

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Ops that parse serialized examples.
var (
	ParseExampleV2 = pureHost(ir.Def{
		Name: "ParseExampleV2",
		Doc:  "Sparse, dense and ragged features of one tf.train.Example, or of a vector of them.",
		Ports: "serialized: string, names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, " +
			"dense_defaults: Tdense... -> " +
			features("num_sparse") + ", ragged_values: ragged_value_types..., ragged_row_splits: ragged_split_types...",
		Infer: withShape(func(c *ir.Inference, batch []int) { inferFeatures(c, "", batch) }),
	})
	ParseSequenceExampleV2 = pureHost(ir.Def{
		Name: "ParseSequenceExampleV2",
		Doc:  "The context and the feature lists of one tf.train.SequenceExample, or of a vector of them.",
		Ports: "serialized: string, debug_name: string, context_sparse_keys: string, context_dense_keys: string, " +
			"context_ragged_keys: string, " +
			"feature_list_sparse_keys: string, feature_list_dense_keys: string, feature_list_ragged_keys: string, " +
			"feature_list_dense_missing_assumed_empty: bool, context_dense_defaults: Tcontext_dense... -> " +
			"context_sparse_indices: Ncontext_sparse*int64, context_sparse_values: context_sparse_types..., " +
			"context_sparse_shapes: Ncontext_sparse*int64, " +
			"context_dense_values: Tcontext_dense..., " +
			"context_ragged_values: context_ragged_value_types..., " +
			"context_ragged_row_splits: context_ragged_split_types..., " +
			"feature_list_sparse_indices: Nfeature_list_sparse*int64, " +
			"feature_list_sparse_values: feature_list_sparse_types..., " +
			"feature_list_sparse_shapes: Nfeature_list_sparse*int64, " +
			"feature_list_dense_values: feature_list_dense_types..., " +
			"feature_list_dense_lengths: Nfeature_list_dense*int64, " +
			"feature_list_ragged_values: feature_list_ragged_value_types..., " +
			"feature_list_ragged_outer_splits: feature_list_ragged_split_types..., " +
			"feature_list_ragged_inner_splits: feature_list_ragged_split_types...",
		Attrs: ir.Attrs{
			"Ncontext_sparse": 0, "context_sparse_types": ir.List{}, "context_dense_shapes": ir.List{},
			"context_ragged_value_types": ir.List{}, "context_ragged_split_types": ir.List{},
			"Nfeature_list_sparse": 0, "Nfeature_list_dense": 0, "feature_list_sparse_types": ir.List{},
			"feature_list_dense_types": ir.List{}, "feature_list_dense_shapes": ir.List{},
			"feature_list_ragged_value_types": ir.List{}, "feature_list_ragged_split_types": ir.List{},
		},
		Infer: withShape(func(c *ir.Inference, batch []int) {
			inferFeatures(c, "context_", batch)
			inferFeatures(c, "feature_list_", append(batch, ir.Dynamic))
			setPort(c, "feature_list_dense_lengths", batch...)
		}),
	})
	ParseExample = pureHost(ir.Def{
		Name: "ParseExample",
		Doc:  "Sparse and dense features of a vector of tf.train.Examples.",
		Ports: "serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: Ndense*string, " +
			"dense_defaults: Tdense... -> " + features("Nsparse"),
		Infer: func(c *ir.Inference) { inferFeatures(c, "", c.ShapeOfRank(0, 1)) },
	})
	ParseSingleExample = pureHost(ir.Def{
		Name:  "ParseSingleExample",
		Doc:   "Sparse and dense features of one tf.train.Example.",
		Ports: "serialized: string, dense_defaults: Tdense... -> " + features("num_sparse"),
		Infer: func(c *ir.Inference) { inferFeatures(c, "", c.ShapeOfRank(0, 0)) },
	})
)

func features(sparse string) string {
	return "sparse_indices: " + sparse + "*int64, sparse_values: sparse_types..., " +
		"sparse_shapes: " + sparse + "*int64, dense_values: Tdense..."
}

// inferFeatures gives shapes to the results whose ports have a prefix.
func inferFeatures(c *ir.Inference, prefix string, batch []int) {
	shapes, values := ir.ListAttr[ir.Shape](c.Op, prefix+"dense_shapes"), c.Op.ResultPort(prefix+"dense_values")
	diag.Require(len(shapes) == len(values), "dense_shapes must have a shape for each dense feature")
	for i, value := range values {
		c.Set(value.Index(), slices.Concat(batch, shapes[i].Sizes)...)
	}
	setPort(c, prefix+"sparse_indices", ir.Dynamic, len(batch)+1)
	setPort(c, prefix+"sparse_values", ir.Dynamic)
	setPort(c, prefix+"sparse_shapes", len(batch)+1)
	for _, port := range c.Op.Def.Outputs() {
		if strings.HasPrefix(port.Name, prefix+"ragged_") {
			setPort(c, port.Name, ir.Dynamic)
		}
	}
}

func setPort(c *ir.Inference, port string, shape ...int) {
	for _, result := range c.Op.ResultPort(port) {
		c.Set(result.Index(), shape...)
	}
}
