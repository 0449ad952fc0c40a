package mlirbytecode

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/ir"
)

// A VHLO op is a StableHLO op with a version. It has every attribute, defaults too, and the fields of
// StableHLO's records are attributes of their own.

const (
	collective = "channel_id replica_groups "
	globalIDs  = "use_global_device_ids "
	channel    = "channel_id channel_type is_host_transfer "
	dotAxes    = "lhs_batching_dimensions lhs_contracting_dimensions rhs_batching_dimensions " +
		"rhs_contracting_dimensions "
	algorithm = "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count rhs_component_count " +
		"num_primitive_operations allow_imprecise_accumulation "
	gatherAxes   = "collapsed_slice_dims index_vector_dim offset_dims start_index_map "
	gatherBatch  = "operand_batching_dims start_indices_batching_dims "
	scatterAxes  = "index_vector_dim inserted_window_dims scatter_dims_to_operand_dims update_window_dims "
	scatterBatch = "input_batching_dims scatter_indices_batching_dims "
	convAxes     = "input_batch_dimension input_feature_dimension input_spatial_dimensions " +
		"kernel_input_feature_dimension kernel_output_feature_dimension " +
		"kernel_spatial_dimensions output_batch_dimension output_feature_dimension output_spatial_dimensions "
	convolution = convAxes + "batch_group_count feature_group_count lhs_dilation precision_config rhs_dilation " +
		"window_reversal window_strides "
	customCall = "api_version backend_config call_target_name called_computations has_side_effect " +
		"operand_layouts output_operand_aliases result_layouts "
	window = "padding window_dimensions window_strides "
)

// attrsOf gives the attributes of each version of some ops, from version 1 on.
var attrsOf = map[string][]string{
	`abs add after_all and atan2 bitcast_convert case ceil clamp complex convert count_leading_zeros
	create_token divide dynamic_pad dynamic_reshape dynamic_update_slice floor if imag is_finite maximum
	minimum multiply negate not optimization_barrier or partition_id popcnt power real real_dynamic_slice
	remainder replica_id reshape return round_nearest_afz round_nearest_even select shift_left
	shift_right_arithmetic shift_right_logical sign subtract tuple uniform_dequantize uniform_quantize while
	xor`: {""},
	"cbrt cosine exponential exponential_minus_one log log_plus_one logistic rsqrt sine sqrt tan tanh": {
		"", "result_accuracy",
	},

	"all_gather":           twice(collective + globalIDs + "all_gather_dim"),
	"all_reduce":           twice(collective + globalIDs),
	"all_to_all":           twice(collective + "concat_dimension split_count split_dimension"),
	"reduce_scatter":       {collective + globalIDs + "scatter_dimension"},
	"collective_broadcast": {collective},
	"collective_permute":   {"channel_id source_target_pairs"},
	"cross-replica-sum":    {"replica_groups"},
	"send recv":            {channel, channel + "source_target_pairs"},
	"infeed":               {"infeed_config layout"},
	"outfeed":              {"outfeed_config"},

	"func":        {"arg_attrs function_type res_attrs sym_name sym_visibility"},
	"call":        {"callee"},
	"composite":   twice("composite_attributes decomposition name version"),
	"custom_call": {customCall, customCall + "result_tilings"},

	"dot":          {"precision_config"},
	"dot_general":  {dotAxes + "precision_config", dotAxes + algorithm + "precision_config"},
	"convolution":  {convolution + "padding"},
	"dynamic_conv": {convolution + "padding", convolution},
	"gather": {
		gatherAxes + "indices_are_sorted slice_sizes",
		gatherAxes + gatherBatch + "indices_are_sorted slice_sizes",
	},
	"dynamic_gather": {gatherAxes + "indices_are_sorted", gatherAxes + gatherBatch + "indices_are_sorted"},
	"scatter": {
		scatterAxes + "indices_are_sorted unique_indices",
		scatterAxes + scatterBatch + "indices_are_sorted unique_indices",
	},
	"reduce_window":      {window + "base_dilations window_dilations"},
	"select_and_scatter": {window},

	"batch_norm_grad batch_norm_inference batch_norm_training": {"epsilon feature_index"},
	"concatenate get_dimension_size set_dimension_size":        {"dimension"},
	"map reduce reverse":       {"dimensions"},
	"iota dynamic_iota":        {"iota_dimension"},
	"einsum unary_einsum":      {"einsum_config"},
	"broadcast":                {"broadcast_sizes"},
	"broadcast_in_dim":         {"broadcast_dimensions"},
	"dynamic_broadcast_in_dim": {"broadcast_dimensions known_expanding_dimensions known_nonexpanding_dimensions"},
	"cholesky":                 {"lower"},
	"compare":                  {"compare_type comparison_direction"},
	"constant":                 {"value"},
	"dynamic_slice":            {"slice_sizes"},
	"fft":                      {"fft_length fft_type"},
	"get_tuple_element":        {"index"},
	"pad":                      {"edge_padding_high edge_padding_low interior_padding"},
	"reduce_precision":         {"exponent_bits mantissa_bits"},
	"rng":                      {"rng_distribution"},
	"rng_bit_generator":        {"rng_algorithm"},
	"slice":                    {"limit_indices start_indices strides"},
	"sort":                     {"dimension is_stable"},
	"torch_index_select":       {"batch_dims dim"},
	"transpose":                {"permutation"},
	"triangular_solve":         {"left_side lower transpose_a unit_diagonal"},
}

func twice(attrs string) []string { return []string{attrs, attrs} }

// Artifacts are written for StableHLO 1.8, the first to have every element type. These ops were then at
// their second version.
const producer = "StableHLO_v1.8.0"

var writtenAsSecond = strings.Fields("all_gather all_reduce all_to_all dot_general dynamic_conv dynamic_gather " +
	"gather scatter")

// version is one version of an op.
type version struct {
	base  string
	attrs []string // In order.
}

var versions = func() map[string]version {
	all := map[string]version{}
	for names, history := range attrsOf {
		for base := range strings.FieldsSeq(names) {
			for i, attrs := range history {
				all["vhlo."+base+"_v"+string(rune('1'+i))] = version{base, slices.Sorted(strings.FieldsSeq(attrs))}
			}
		}
	}
	return all
}()

func versionNamed(name string) (version, bool) {
	v, ok := versions[name]
	return v, ok
}

// record is a StableHLO attribute whose fields VHLO spreads out.
type record struct{ attr, name, fields string }

var records = map[string]record{
	"dot_general":  {"dot_dimension_numbers", "stablehlo.dot", dotAxes},
	"convolution":  {"dimension_numbers", "stablehlo.conv", convAxes},
	"dynamic_conv": {"dimension_numbers", "stablehlo.conv", convAxes},
	"gather": {
		"dimension_numbers",
		"stablehlo.gather", gatherAxes + gatherBatch,
	},
	"dynamic_gather": {"dimension_numbers", "stablehlo.gather", gatherAxes + gatherBatch},
	"scatter": {
		"scatter_dimension_numbers",
		"stablehlo.scatter", scatterAxes + scatterBatch,
	},
}

// defaults holds VHLO's value for an attribute that StableHLO leaves out, apart from those of windows.
var defaults = ir.Attrs{
	"arg_attrs":                     ir.List{},
	"res_attrs":                     ir.List{},
	"sym_visibility":                "",
	"channel_id":                    0,
	"use_global_device_ids":         false,
	"is_host_transfer":              false,
	"infeed_config":                 "",
	"outfeed_config":                "",
	"layout":                        ir.List{},
	"composite_attributes":          ir.Attrs{},
	"version":                       0,
	"api_version":                   ir.Number{Type: ir.I32, Int: 1},
	"backend_config":                "",
	"called_computations":           ir.List{},
	"has_side_effect":               false,
	"operand_layouts":               ir.List{},
	"result_layouts":                ir.List{},
	"output_operand_aliases":        ir.List{},
	"indices_are_sorted":            false,
	"unique_indices":                false,
	"known_expanding_dimensions":    []int{},
	"known_nonexpanding_dimensions": []int{},
	"precision_config":              ir.ListOf(usualPrecision, usualPrecision),
	"result_accuracy":               accuracy(0, 0, 0, "DEFAULT"),
	"compare_type":                  ir.Enum{Dialect: "stablehlo", Kind: "comparison_type", Value: "NOTYPE"},
}

var usualPrecision = ir.Enum{Dialect: "stablehlo", Kind: "precision", Value: "DEFAULT"}

var funcOps = map[string]*ir.Def{"func": ir.FuncOp, "call": ir.Call}

func (v version) def() *ir.Def {
	if def := funcOps[v.base]; def != nil {
		return def
	}
	return ir.Lookup(stablehlo.Constant.Dialect() + "." + v.base)
}
