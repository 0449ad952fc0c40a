package floats

import (
	"math"

	"github.com/x448/float16"
)

// FromFloat16 returns the value of IEEE binary16 bits.
func FromFloat16(bits uint16) float32 { return float16.Frombits(bits).Float32() }

// FromBFloat16 returns the value of bfloat16 bits.
func FromBFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// Float16 returns the bits of the nearest binary16 value, ties to even.
func Float16(x float64) uint16 { return float16.Fromfloat32(roundToOdd(x)).Bits() }

// BFloat16 returns the bits of the nearest bfloat16 value, ties to even.
func BFloat16(x float64) uint16 {
	bits := math.Float32bits(roundToOdd(x))
	if math.IsNaN(x) {
		return uint16(bits>>16) | 0x40
	}
	return uint16((bits + 0x7fff + (bits>>16)&1) >> 16)
}

// roundToOdd narrows x so that a second rounding gives what rounding x directly would.
func roundToOdd(x float64) float32 {
	nearest := float32(x)
	bits := math.Float32bits(nearest)
	if float64(nearest) == x || math.IsNaN(x) || bits&1 == 1 {
		return nearest
	}
	if math.Abs(float64(nearest)) > math.Abs(x) {
		return math.Float32frombits(bits - 1)
	}
	return math.Float32frombits(bits + 1)
}
