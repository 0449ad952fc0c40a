package mlirbytecode

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dtypes"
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

// simpleTypes holds VHLO's types that have no parameters.
var simpleTypes = func() map[uint64]*ir.Type {
	types := map[uint64]*ir.Type{9: index, 22: ir.Token, 33: ir.None, 34: ir.Opaque("tf32")}
	for _, info := range dtypes.All() {
		if info.VHLO != dtypes.None {
			types[uint64(info.VHLO)] = ir.ElemFor(info)
		}
	}
	return types
}()

var index = ir.Opaque("index")

// dynamicSize is how MLIR writes a size that is not known.
const dynamicSize = math.MinInt64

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
