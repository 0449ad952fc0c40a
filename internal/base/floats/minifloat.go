package floats

import (
	"math"
	"slices"
	"sort"
	"sync"
)

// specials specifies what a format does with its highest codes and with its negative zero.
type specials int

const (
	ieee         specials = iota // The highest exponent holds infinity and NaN.
	oneNaN                       // The highest code is NaN, and there is no infinity.
	negativeZero                 // What would be -0 is NaN, and there is no infinity.
	onlyNumbers
)

type layout struct {
	exponent, mantissa, bias int
	specials                 specials
	unsigned                 bool // There is no sign, and no zero either.
}

var layouts = map[string]layout{
	"f4E2M1FN":      {2, 1, 1, onlyNumbers, false},
	"f6E2M3FN":      {2, 3, 1, onlyNumbers, false},
	"f6E3M2FN":      {3, 2, 3, onlyNumbers, false},
	"f8E3M4":        {3, 4, 3, ieee, false},
	"f8E4M3":        {4, 3, 7, ieee, false},
	"f8E5M2":        {5, 2, 15, ieee, false},
	"f8E4M3FN":      {4, 3, 7, oneNaN, false},
	"f8E8M0FNU":     {8, 0, 127, oneNaN, true},
	"f8E4M3FNUZ":    {4, 3, 8, negativeZero, false},
	"f8E4M3B11FNUZ": {4, 3, 11, negativeZero, false},
	"f8E5M2FNUZ":    {5, 2, 16, negativeZero, false},
}

// Format is a float type of up to 8 bits, which is small enough to be a table. A code
// is the bits of one of its values.
type Format struct {
	Values []float64 // By code.
	// A magnitude takes the code that counts the Limits below it. Ties go to the even code.
	Limits []float64
	// Overflow is the code of a magnitude above all the limits, and NegativeZero that of -0.
	Overflow, NaN, NegativeZero uint8
	// Sign is the bit that a negative number sets. If it is 0, negative numbers are NaN.
	Sign uint8
}

var formats = sync.OnceValue(func() map[string]*Format {
	formats := map[string]*Format{}
	for name, l := range layouts {
		formats[name] = l.format()
	}
	return formats
})

// Named returns the format with this MLIR name, or nil.
func Named(name string) *Format { return formats()[name] }

func (l layout) magnitude(code int) float64 {
	exponent, fraction := code>>l.mantissa, math.Ldexp(float64(code&(1<<l.mantissa-1)), -l.mantissa)
	if exponent == 0 && !l.unsigned {
		return math.Ldexp(fraction, 1-l.bias)
	}
	return math.Ldexp(1+fraction, exponent-l.bias)
}

func (l layout) format() *Format {
	codes := 1 << (l.exponent + l.mantissa)
	finite := codes - [...]int{ieee: 1 << l.mantissa, oneNaN: 1, onlyNumbers: 0}[l.specials]
	f := &Format{Values: slices.Repeat([]float64{math.NaN()}, codes), Overflow: uint8(finite), NaN: uint8(codes - 1)}
	for code := range finite {
		limit := (l.magnitude(code) + l.magnitude(code+1)) / 2
		if code%2 == 1 || l.mantissa == 0 {
			limit = math.Nextafter(limit, 0)
		}
		f.Values[code], f.Limits = l.magnitude(code), append(f.Limits, limit)
	}
	if l.unsigned {
		f.NegativeZero = f.NaN
		return f
	}
	f.Sign, f.NegativeZero = uint8(codes), uint8(codes)
	if l.specials == ieee {
		f.Values[finite] = math.Inf(1)
	}
	for _, value := range f.Values {
		f.Values = append(f.Values, -value)
	}
	switch l.specials {
	case negativeZero:
		f.Values[f.Sign], f.NaN, f.Overflow, f.NegativeZero = math.NaN(), f.Sign, f.Sign, 0
	case onlyNumbers:
		f.Overflow, f.NaN = uint8(finite-1), f.Sign
	}
	return f
}

// Code returns the code of the nearest value.
func (f *Format) Code(x float64) uint8 {
	code, negative := uint8(sort.SearchFloat64s(f.Limits, math.Abs(x))), math.Signbit(x)
	if math.Abs(x) > f.Limits[len(f.Limits)-1] {
		code = f.Overflow
	}
	switch {
	case math.IsNaN(x) || negative && f.Sign == 0:
		return f.NaN
	case negative && code == 0:
		return f.NegativeZero
	case negative:
		return code | f.Sign
	}
	return code
}
