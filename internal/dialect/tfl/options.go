package tfl

import "github.com/tensorlathe/lathe/internal/ir"

// Options is the layout of a builtin's table of options.
type Options struct {
	Tag    int     // The table's number in the BuiltinOptions union; 0 if there is none.
	Fields []Field // In the order of their slots.
}

// Field is a slot of an options table, and the attribute that it holds.
type Field struct {
	Attr string
	Kind FieldKind
	// Default is the attribute's value if the slot is empty.
	Default any
	// Cases names the values of an enumeration, from 0.
	Cases []string
	// Index is the region, operand or result that a field of such a kind refers to.
	Index int
}

// FieldKind specifies how a slot is stored, and where in an op its value lies.
type FieldKind int

// The kinds of field.
const (
	Unused       FieldKind = iota
	Bool                   // A bool attribute.
	Int32                  // An i32 attribute.
	Int64                  // An i64 attribute.
	Float32                // An f32 attribute.
	Enum                   // A string attribute, stored as a byte.
	Text                   // A string attribute.
	Int32s                 // A list of integers.
	Float32s               // A list of f32.
	Elem                   // A type attribute, stored as a byte.
	OperandElem            // An operand's element type, stored as a byte.
	ResultElem             // A result's element type, stored as a byte.
	Region                 // A region, stored as the index of a subgraph.
	OptionalByte           // An i32 attribute, stored as a byte. The op lacks it if the slot is 0.
	Refused                // A field that lathe does not honour. Attr is its name, for the refusal.
	Function               // A symbol attribute, stored as the index of a subgraph.
)

// I32 returns an integer as tfl's attributes hold it.
func I32(value int) ir.Number { return ir.Number{Type: ir.I32, Int: int64(value)} }

func options(tag int, fields ...Field) Options { return Options{tag, fields} }

func (o Options) defaults() ir.Attrs {
	attrs := ir.Attrs{}
	for _, field := range o.Fields {
		if field.Attr != "" && field.Default != nil {
			attrs[field.Attr] = field.Default
		}
	}
	return attrs
}

func (o Options) regions() (count int) {
	for _, field := range o.Fields {
		if field.Kind == Region {
			count++
		}
	}
	return count
}

func flag(attr string) Field    { return Field{Attr: attr, Kind: Bool, Default: false} }
func integer(attr string) Field { return Field{Attr: attr, Kind: Int32, Default: I32(0)} }
func factor(attr string) Field  { return Field{Attr: attr, Kind: Int32, Default: I32(1)} }
func float(attr string) Field   { return Field{Attr: attr, Kind: Float32, Default: float32(0)} }
func text(attr string) Field    { return Field{Attr: attr, Kind: Text, Default: ""} }

func enum(attr string, cases ...string) Field {
	return Field{Attr: attr, Kind: Enum, Default: cases[0], Cases: cases}
}

// Activation is the attribute that names the function that an op applies to its result.
const Activation = "fused_activation_function"

var (
	none       = Options{}
	activation = enum(Activation, "NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")
	padding    = enum("padding", "SAME", "VALID")
	asymmetric = flag("asymmetric_quantize_inputs")
	// powersOfTwo lets an int16 kernel take a narrower path if all its scales are such.
	powersOfTwo = Field{Attr: "pot_scale_int16", Kind: Bool, Default: true}
	resultElem  = Field{Kind: ResultElem}
	// biasType is the code of the type in which an int16 kernel sums, if that is not int64.
	biasType = Field{Attr: "quantized_bias_type", Kind: OptionalByte}
)
