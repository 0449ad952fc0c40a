package mlirbytecode

import (
	"math"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Each entry of the tables of attributes and types starts with a code, which its dialect assigns.

// VHLO's attributes, apart from its enumerations.
const (
	listAttr       = 1
	boolAttr       = 2
	apiVersionAttr = 5
	dictionaryAttr = 6
	floatAttr      = 8
	integerAttr    = 9
	aliasAttr      = 10
	stringAttr     = 14
	tensorAttr     = 15
	typeAttr       = 17
	boundsAttr     = 18
	accuracyAttr   = 20
)

// enumeration lists its cases by number.
type enumeration struct {
	kind  string
	cases []string
}

var enumerations = map[uint64]enumeration{
	3:  {"comparison_direction", []string{"EQ", "NE", "GE", "GT", "LE", "LT"}},
	4:  {"comparison_type", []string{"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
	7:  {"fft_type", []string{"FFT", "IFFT", "RFFT", "IRFFT"}},
	11: {"precision", []string{"DEFAULT", "HIGH", "HIGHEST"}},
	12: {"rng_algorithm", []string{"DEFAULT", "THREE_FRY", "PHILOX"}},
	13: {"rng_distribution", []string{1: "UNIFORM", 2: "NORMAL"}},
	16: {"transpose", []string{"TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
	19: {"result_accuracy_mode", []string{"DEFAULT", "HIGHEST", "TOLERANCE"}},
}

// VHLO's types that have parameters.
const (
	complexType  = 1
	functionType = 8
	rankedType   = 20
	boundedType  = 21
	tupleType    = 23
	quantType    = 24
	unrankedType = 25
	perAxisType  = 30
)

var simpleTypes = map[uint64]*ir.Type{
	0: ir.I1, 2: ir.BF16, 3: ir.F16, 4: ir.F32, 5: ir.F64, 9: index, 22: ir.Token, 33: ir.None, 34: ir.Opaque("tf32"),
	31: ir.Signed(2), 10: ir.Signed(4), 11: ir.I8, 12: ir.I16, 13: ir.I32, 14: ir.I64,
	32: ir.Unsigned(2), 15: ir.Unsigned(4), 16: ir.U8, 17: ir.U16, 18: ir.U32, 19: ir.U64,
	37: ir.Float("f4E2M1FN", 4), 38: ir.Float("f6E2M3FN", 6), 39: ir.Float("f6E3M2FN", 6),
	36: ir.Float("f8E3M4", 8), 35: ir.Float("f8E4M3", 8), 6: ir.Float("f8E4M3FN", 8), 7: ir.Float("f8E5M2", 8),
	27: ir.Float("f8E4M3FNUZ", 8), 28: ir.Float("f8E5M2FNUZ", 8), 29: ir.Float("f8E4M3B11FNUZ", 8), 40: ir.Float("f8E8M0FNU", 8),
}

var index = ir.Opaque("index")

// openSize is how MLIR writes a size that is not known.
const openSize = math.MinInt64

// The builtin attributes that stay in an artifact: those of the module and of other dialects, and locations.
const (
	builtinList       = 0
	builtinDictionary = 1
	builtinString     = 2
	builtinSymbol     = 4
	builtinType       = 6
	builtinUnit       = 7
	builtinInteger    = 8
	builtinFloat      = 9
	callSiteLocation  = 10
	fileLocation      = 11
	fusedLocation     = 12
	annotatedLocation = 13
	nameLocation      = 14
	unknownLocation   = 15
	builtinTensor     = 18
)

// The builtin types that go with them.
const (
	builtinIntegerType = 0
	builtinComplexType = 9
	builtinRankedType  = 13
)

var builtinSimpleTypes = map[uint64]*ir.Type{1: index, 3: ir.BF16, 4: ir.F16, 5: ir.F32, 6: ir.F64, 12: ir.None}
