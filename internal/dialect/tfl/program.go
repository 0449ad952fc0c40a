package tfl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Ops that a file holds as tensors, or as the end of a subgraph.
var (
	Const = ir.Define(ir.Def{
		Name:   "tfl.pseudo_const",
		Doc:    "A tensor with a buffer.",
		Ports:  "-> output",
		Traits: ir.Pure | ir.ConstantLike,
		Infer:  func(c *ir.Inference) { c.SetType(0, ir.AttrOf[*ir.Constant](c.Op, "value").Type()) },
	})
	NoValue = ir.Define(ir.Def{
		Name:   "tfl.no_value",
		Doc:    "An optional operand that is left out.",
		Ports:  "-> none",
		Traits: ir.Pure,
	})
	Yield  = ir.Define(ir.Def{Name: "tfl.yield", Doc: "Ends a region.", Ports: "results...", Traits: ir.Terminator})
	Custom = ir.Define(ir.Def{
		Name:  "tfl.custom",
		Doc:   "An op that custom_code names, with the bytes custom_option.",
		Ports: "inputs... -> outputs...",
	})

	Unreadable = ir.Define(ir.Def{
		Name:  "tfl.unreadable",
		Doc:   "An op or a tensor of a sound file, called name, that lathe refuses for a reason.",
		Ports: "inputs... -> outputs...",
	})
)

// The attributes in which ops keep what a file must get back.
const (
	// Composite marks a call that is a STABLEHLO_COMPOSITE, and holds its name, attributes and version.
	Composite = "tfl.composite"
	// Intermediates lists the types of the tensors within an op. An integer LSTM takes scales from them.
	Intermediates = "tfl.intermediates"
	// SharedState marks a constant that stands for a variable tensor which is not the state of just one cell.
	SharedState = "tfl.shared_state"
	// Blocks holds the integers and the scales of a float32 constant that was quantized in blocks.
	Blocks = "tfl.blocks"
	// BlocksVersion is the version that the file states for an op that reads such a constant.
	BlocksVersion = "tfl.blocks_version"
)

// Describe names an op of a file for a message.
func Describe(op *ir.Op) string {
	switch {
	case op.Is(Custom):
		return "the custom op " + op.Str("custom_code")
	case op.Is(Unreadable):
		return cmp.Or(op.Str("name"), "this tensor")
	}
	return op.Def.ShortName()
}

// IsComposite reports whether an op is a call that a file holds as a composite.
func IsComposite(op *ir.Op) bool { return op.Is(ir.Call) && op.Attrs[Composite] != nil }

// IsState reports whether a use is one that the kernel updates in place.
func IsState(use ir.Use) bool {
	builtin := BuiltinOf(use.Op)
	return builtin != nil && slices.Contains(builtin.State, use.Index)
}

// Control flow. Regions may read values from outside, which a file passes as further operands.
var (
	While = pure("while", 119, "inputs... -> outputs...",
		options(93, Field{Kind: Region}, Field{Kind: Region, Index: 1}), kernel{})
	If = pure("if", 118, "cond -> outputs...", options(92, Field{Kind: Region}, Field{Kind: Region, Index: 1}),
		kernel{takes: "i1"})
	CallOnce = define("call_once", 129, "", 0, options(103, Field{Attr: "session_init_function", Kind: Function}),
		kernel{})
)

// Variables and tables, which all subgraphs share by name or by number.
var (
	VarHandle = pure("var_handle", 142, "-> resource", options(111, text("container"), text("shared_name")),
		kernel{})
	ReadVariable   = define("read_variable", 143, "resource -> value", ir.ReadsState, options(112), kernel{})
	AssignVariable = define("assign_variable", 144, "resource, value", ir.WritesState, options(113), kernel{
		takes: ordered + " f64 i1 ui8 i8 i16 c64 c128",
		data:  1,
	})

	// A table maps int64 to strings, or strings to int64.
	Hashtable = pure("hashtable", 136, "-> resource",
		options(107, integer("table_id"), Field{Attr: "key_dtype", Kind: Elem}, Field{Attr: "value_dtype", Kind: Elem}),
		kernel{})
	HashtableFind = define("hashtable_find", 137, "resource, keys, default_value -> values", ir.ReadsState,
		options(108), kernel{takes: "i64 string", data: 1})
	HashtableImport = define("hashtable_import", 138, "resource, keys, values", ir.WritesState, options(109),
		kernel{takes: "i64 string", data: 1})
	HashtableSize = define("hashtable_size", 139, "resource -> size", ir.ReadsState, options(110), kernel{})
)

// Random numbers.
var (
	RandomUniform        = random("random_uniform", 148, "shape -> output")
	RandomStandardNormal = random("random_standard_normal", 146, "shape -> output")
	Multinomial          = define("multinomial", 149, "logits, num_samples -> output", ir.ReadsState, seeds,
		kernel{takes: "f32"})
)

var seeds = options(114, Field{Attr: "seed", Kind: Int64, Default: 0}, Field{Attr: "seed2", Kind: Int64, Default: 0})

func random(name string, code int, ports string) *ir.Def {
	return define(name, code, ports, ir.ReadsState, seeds, kernel{
		takes:   "i32 i64",
		version: func(op *ir.Op) int { return BuiltinOf(op).versionFor(op.Out(0), "f32") },
	})
}

// unsupported names the builtins that have no definition here, for messages.
var unsupported = map[int]string{
	10: "hashtable_lookup", 15: "lsh_projection", 29: "concat_embeddings", 30: "skip_gram", 31: "call",
	33: "embedding_lookup_sparse", 46: "bidirectional_sequence_rnn", 51: "delegate",
	203: "dilate", 205: "reduce_window",
}

const firstStableHLO = 162

// stablehloNames lists the builtins that are named after StableHLO's ops, from the code firstStableHLO on.
var stablehloNames = strings.Fields(`logistic add divide multiply maximum reshape clamp concatenate broadcast_in_dim
	convolution slice custom_call reduce abs and cosine exponential floor log minimum negate or power remainder rsqrt
	select subtract tanh scatter compare convert dynamic_slice dynamic_update_slice pad iota dot_general reduce_window
	sort while gather transpose - rng_bit_generator - composite shift_left cbrt case`)

// NameOf returns the name that TFLite gives a builtin, whether or not it has a definition here.
func NameOf(code int) string {
	switch {
	case byCode[code] != nil:
		return byCode[code].Name()
	case unsupported[code] != "":
		return strings.ToUpper(unsupported[code])
	case code >= firstStableHLO && code < firstStableHLO+len(stablehloNames):
		return "STABLEHLO_" + strings.ToUpper(stablehloNames[code-firstStableHLO])
	}
	return "BUILTIN_" + strconv.Itoa(code)
}

// Constant adds a constant.
func Constant(b *ir.Builder, value *ir.Constant) *ir.Value {
	return b.MakeTyped(Const, value.Type(), ir.Attrs{"value": value})
}

// Vector adds a constant vector of int32.
func Vector(b *ir.Builder, values ...int) *ir.Value {
	return Constant(b, ir.ConstantOf(dense.FromNumbers(tensor.Int32, values, len(values))))
}

// None adds the value that stands for an operand that is left out.
func None(b *ir.Builder) *ir.Value {
	return b.MakeTyped(NoValue, ir.None, ir.Attrs{"value": ir.Unit{}})
}

// Absent reports whether an operand is left out.
func Absent(v *ir.Value) bool { return v.Type() == ir.None }

// PlacementEntry is the entry of the metadata that specifies which device each op is meant for.
const PlacementEntry = "lathe_placement"

// The attributes in which a module keeps what a file holds beside its program. Each maps names to bytes.
const (
	Metadata = "tfl.metadata"
	// Attachments are the files, such as labels, of the zip archive that may end a model.
	Attachments = "tfl.attachments"
)
