package ir

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"weak"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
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
	// key identifies the type. It is the text, but for tensors and quantized types: theirs is long, and seldom wanted.
	key     string
	dtype   tensor.DType // If this is exactly its element.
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

// Quant specifies which real numbers the integers of a quantized type stand for.
type Quant struct {
	Storage, Expressed *Type
	Min, Max           int64 // The range of stored values.
	Axis               int   // -1 for one scale over the whole tensor.
	Scales             []float64
	ZeroPoints         []int64
}

var interned = struct {
	sync.Mutex
	byKey map[string]weak.Pointer[Type]
}{byKey: map[string]weak.Pointer[Type]{}}

// These start the keys that are not texts.
const rankedTag, unrankedTag, quantTag = "\x00", "\x01", "\x02"

// find returns the type with a key, or nil. Unlike intern, it allocates nothing.
func find(key []byte) *Type {
	interned.Lock()
	defer interned.Unlock()
	return interned.byKey[string(key)].Value()
}

// intern holds types weakly, so that a server that sees many shapes does not grow.
func intern(candidate Type) *Type {
	interned.Lock()
	defer interned.Unlock()
	if t := interned.byKey[candidate.key].Value(); t != nil {
		return t
	}
	t := new(candidate)
	interned.byKey[t.key] = weak.Make(t)
	runtime.AddCleanup(t, func(key string) {
		interned.Lock()
		defer interned.Unlock()
		if interned.byKey[key].Value() == nil {
			delete(interned.byKey, key)
		}
	}, t.key)
	return t
}

// The common element types, and the types that have no parameters.
var (
	I1          = intern(Type{key: "i1", kind: BoolKind, width: 1})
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
	String      = intern(Type{key: "!tf_type.string", kind: StringKind})
	Token       = Opaque("!stablehlo.token")
	None        = Opaque("none")
	UnknownElem = Opaque("!tf_type.unknown") // What an op with no definition gives.
)

// Signed returns an integer type of any width above 1.
func Signed(width int) *Type {
	return intern(Type{key: "i" + strconv.Itoa(width), kind: SignedKind, width: width})
}

// Unsigned returns an unsigned integer type of any width.
func Unsigned(width int) *Type {
	return intern(Type{key: "ui" + strconv.Itoa(width), kind: UnsignedKind, width: width})
}

// Float returns the float type with this MLIR name, such as f8E4M3FN.
func Float(name string, width int) *Type {
	return intern(Type{key: name, kind: FloatKind, width: width})
}

// Complex returns the type of pairs of a float type.
func Complex(part *Type) *Type {
	return intern(Type{key: "complex<" + part.key + ">", kind: ComplexKind, width: 2 * part.width, elem: part})
}

// Opaque returns a type that lathe keeps but does not look into.
func Opaque(text string) *Type { return intern(Type{key: text}) }

// Resource returns the element type of a handle to state. The contents, if given, are tensor types.
func Resource(contents ...*Type) *Type { return handle("!tf_type.resource", ResourceKind, contents) }

// Variant returns the element type of a list. The contents, if given, are tensor types.
func Variant(contents ...*Type) *Type { return handle("!tf_type.variant", VariantKind, contents) }

func handle(text string, kind Kind, contents []*Type) *Type {
	if len(contents) > 0 {
		text += "<" + joinTypes(contents) + ">"
	}
	return intern(Type{key: text, kind: kind, members: slices.Clone(contents)})
}

// Tuple returns a tuple type.
func Tuple(members ...*Type) *Type {
	return intern(Type{key: "tuple<" + joinTypes(members) + ">", kind: TupleKind, members: slices.Clone(members)})
}

// FuncType returns the type of a function.
func FuncType(inputs, results []*Type) *Type {
	returned := joinTypes(results)
	if len(results) != 1 || results[0].kind == FuncKind {
		returned = "(" + returned + ")"
	}
	text := "(" + joinTypes(inputs) + ") -> " + returned
	return intern(Type{key: text, kind: FuncKind, members: slices.Clone(inputs), results: slices.Clone(results)})
}

// Quantized returns a uniformly quantized element type. It keeps q's slices.
func Quantized(q Quant) *Type {
	key := AppendKey(AppendKey(make([]byte, 0, 128), q.Storage), q.Expressed)
	key = append(key, dense.Bytes([]int64{q.Min, q.Max, int64(max(q.Axis, -1))})...)
	key = append(key, dense.Fingerprint(dense.Bytes(q.Scales))...)
	key = append(key, dense.Fingerprint(dense.Bytes(q.ZeroPoints))...)
	return intern(Type{key: quantTag + dense.Fingerprint(key), kind: QuantKind, width: q.Storage.width, quant: &q})
}

// Tensor returns a tensor type of known rank. Every negative size becomes Dynamic.
func Tensor(elem *Type, shape ...int) *Type { return Bounded(elem, shape, nil) }

// Bounded returns a tensor type whose dynamic dimensions have upper bounds. Dynamic means no bound.
func Bounded(elem *Type, shape, bounds []int) *Type {
	key := append(make([]byte, 0, 96), rankedTag...)
	for _, sizes := range [...][]int{shape, bounds} {
		key = binary.AppendUvarint(key, uint64(len(sizes)))
		for _, size := range sizes {
			key = binary.AppendVarint(key, int64(max(size, Dynamic)))
		}
	}
	key = append(key, elem.key...)
	if t := find(key); t != nil {
		return t
	}
	t := Type{
		key:    string(key),
		kind:   TensorKind,
		elem:   elem,
		ranked: true,
		shape:  make([]int, len(shape)),
		bounds: append([]int(nil), bounds...),
	}
	for i, size := range shape {
		t.shape[i] = max(size, Dynamic)
	}
	return intern(t)
}

// Unranked returns the type of tensors of any shape.
func Unranked(elem *Type) *Type {
	key := append(append(make([]byte, 0, 96), unrankedTag...), elem.key...)
	if t := find(key); t != nil {
		return t
	}
	return intern(Type{key: string(key), kind: TensorKind, elem: elem})
}
