package ir

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"weak"
)

// Kind classifies types.
type Kind uint8

// The kinds of type.
const (
	OpaqueKind Kind = iota // Known only by its text.
	BoolKind
	SignedKind // MLIR's signless integers, which every dialect here reads as signed.
	UnsignedKind
	FloatKind
	ComplexKind
	QuantKind
	StringKind
	ResourceKind
	VariantKind
	TensorKind
	TupleKind
	FuncKind
)

// Dynamic is the size of a dimension that is not known.
const Dynamic = -1

// Type is interned and immutable: equal types are the same pointer, and the slices that its methods
// return must not be changed.
type Type struct {
	text    string
	kind    Kind
	width   int
	elem    *Type
	ranked  bool
	shape   []int
	bounds  []int
	members []*Type
	results []*Type
	quant   *Quant
}

// Quant says which real numbers the integers of a quantized type stand for.
type Quant struct {
	Storage, Expressed *Type
	Min, Max           int64 // The range of stored values.
	Axis               int   // -1 for one scale over the whole tensor.
	Scales             []float64
	ZeroPoints         []int64
}

var interned = struct {
	sync.Mutex
	byText map[string]weak.Pointer[Type]
}{byText: map[string]weak.Pointer[Type]{}}

// intern holds types weakly, so that a server that sees many shapes does not grow.
func intern(candidate Type) *Type {
	interned.Lock()
	defer interned.Unlock()
	if t := interned.byText[candidate.text].Value(); t != nil {
		return t
	}
	t := new(candidate)
	interned.byText[t.text] = weak.Make(t)
	runtime.AddCleanup(t, func(text string) {
		interned.Lock()
		defer interned.Unlock()
		if interned.byText[text].Value() == nil {
			delete(interned.byText, text)
		}
	}, t.text)
	return t
}

// The common element types, and the types that have no parameters.
var (
	I1          = intern(Type{text: "i1", kind: BoolKind, width: 1})
	I8          = Signed(8)
	I16         = Signed(16)
	I32         = Signed(32)
	I64         = Signed(64)
	U8          = Unsigned(8)
	U16         = Unsigned(16)
	U32         = Unsigned(32)
	U64         = Unsigned(64)
	F16         = Float("f16", 16)
	BF16        = Float("bf16", 16)
	F32         = Float("f32", 32)
	F64         = Float("f64", 64)
	C64         = Complex(F32)
	C128        = Complex(F64)
	String      = intern(Type{text: "!tf_type.string", kind: StringKind})
	Token       = Opaque("!stablehlo.token")
	None        = Opaque("none")
	UnknownElem = Opaque("!tf_type.unknown") // What an op with no definition gives.
)

// Signed returns an integer type of any width above 1.
func Signed(width int) *Type {
	return intern(Type{text: "i" + strconv.Itoa(width), kind: SignedKind, width: width})
}

// Unsigned returns an unsigned integer type of any width.
func Unsigned(width int) *Type {
	return intern(Type{text: "ui" + strconv.Itoa(width), kind: UnsignedKind, width: width})
}

// Float returns the float type with this MLIR name, such as f8E4M3FN.
func Float(name string, width int) *Type {
	return intern(Type{text: name, kind: FloatKind, width: width})
}

// Complex returns the type of pairs of a float type.
func Complex(part *Type) *Type {
	return intern(Type{text: "complex<" + part.text + ">", kind: ComplexKind, width: 2 * part.width, elem: part})
}

// Opaque returns a type that lathe keeps but does not look into.
func Opaque(text string) *Type { return intern(Type{text: text}) }

// Resource returns the element type of a handle to state. The contents, if given, are tensor types.
func Resource(contents ...*Type) *Type { return handle("!tf_type.resource", ResourceKind, contents) }

// Variant returns the element type of a list. The contents, if given, are tensor types.
func Variant(contents ...*Type) *Type { return handle("!tf_type.variant", VariantKind, contents) }

func handle(text string, kind Kind, contents []*Type) *Type {
	if len(contents) > 0 {
		text += "<" + joinTypes(contents) + ">"
	}
	return intern(Type{text: text, kind: kind, members: slices.Clone(contents)})
}

// Tuple returns a tuple type.
func Tuple(members ...*Type) *Type {
	return intern(Type{text: "tuple<" + joinTypes(members) + ">", kind: TupleKind, members: slices.Clone(members)})
}

// FuncType returns the type of a function.
func FuncType(inputs, results []*Type) *Type {
	returned := joinTypes(results)
	if len(results) != 1 || results[0].kind == FuncKind {
		returned = "(" + returned + ")"
	}
	text := "(" + joinTypes(inputs) + ") -> " + returned
	return intern(Type{text: text, kind: FuncKind, members: slices.Clone(inputs), results: slices.Clone(results)})
}

// Quantized returns a uniformly quantized element type. It keeps q's slices.
func Quantized(q Quant) *Type {
	var text strings.Builder
	fmt.Fprintf(&text, "!quant.uniform<%s", strings.Replace(q.Storage.text, "ui", "u", 1))
	if low, high := q.Storage.IntRange(); q.Min != low || uint64(q.Max) != high {
		fmt.Fprintf(&text, "<%d:%d>", q.Min, q.Max)
	}
	pairs := make([]string, len(q.Scales))
	for i, scale := range q.Scales {
		pairs[i] = strconv.FormatFloat(scale, 'e', 16, 64)
		if q.ZeroPoints[i] != 0 {
			pairs[i] += ":" + strconv.FormatInt(q.ZeroPoints[i], 10)
		}
	}
	if q.Axis < 0 {
		fmt.Fprintf(&text, ":%s, %s>", q.Expressed, strings.Join(pairs, ""))
	} else {
		fmt.Fprintf(&text, ":%s:%d, {%s}>", q.Expressed, q.Axis, strings.Join(pairs, ","))
	}
	return intern(Type{text: text.String(), kind: QuantKind, width: q.Storage.width, quant: &q})
}

// Tensor returns a tensor type of known rank. Every negative size becomes Dynamic.
func Tensor(elem *Type, shape ...int) *Type { return Bounded(elem, shape, nil) }

// Bounded returns a tensor type whose dynamic dimensions have upper bounds. Dynamic means no bound.
func Bounded(elem *Type, shape, bounds []int) *Type {
	t := Type{kind: TensorKind, elem: elem, ranked: true, shape: make([]int, len(shape)), bounds: slices.Clone(bounds)}
	text := append(make([]byte, 0, 64), "tensor<"...)
	for i, size := range shape {
		t.shape[i] = max(size, Dynamic)
		text = append(append(text, sizeText(size)...), 'x')
	}
	text = append(text, elem.text...)
	if bounds != nil {
		texts := make([]string, len(bounds))
		for i, bound := range bounds {
			texts[i] = sizeText(bound)
		}
		text = append(text, ", #stablehlo.bounds<"+strings.Join(texts, ", ")+">"...)
	}
	t.text = string(append(text, '>'))
	return intern(t)
}

// Unranked returns the type of tensors of any shape.
func Unranked(elem *Type) *Type {
	return intern(Type{text: "tensor<*x" + elem.text + ">", kind: TensorKind, elem: elem})
}

func sizeText(size int) string {
	if size < 0 {
		return "?"
	}
	return strconv.Itoa(size)
}

func joinTypes(types []*Type) string {
	texts := make([]string, len(types))
	for i, t := range types {
		texts[i] = t.text
	}
	return strings.Join(texts, ", ")
}
