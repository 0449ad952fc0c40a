package vec

import (
	"math"
	"sync"
)

// With 16 lanes, one instruction looks up a coefficient for each of 16 intervals. A function is then a polynomial of low
// degree on each, which takes half the multiplications of one formula for its whole range.

const intervals, pieceTerms = 16, 6

// pieces has the coefficients of each interval's polynomial, in the distance from its middle.
type pieces [intervals][pieceTerms]float64

// Both fit the upper tail of the normal distribution. Interval i has its middle at i times the width.
const tailWidth, logTailWidth = 0.5, 1.0

func normalTail(x float64) float64 { return math.Erfc(x/math.Sqrt2) / 2 }

var (
	tailPieces = sync.OnceValue(func() *pieces {
		p := piecewise(normalTail, tailWidth)
		clear(p[12:]) // The tail is below 2⁻²⁷ there, and must end at 0.
		return p
	})
	logTailPieces = sync.OnceValue(func() *pieces {
		return piecewise(func(x float64) float64 { return math.Log2(normalTail(x)) }, logTailWidth)
	})
	exp2Terms = sync.OnceValue(func() [pieceTerms]float64 { return interpolant(math.Exp2, -0.5, 0.5) })
)

func piecewise(f func(float64) float64, width float64) *pieces {
	p := new(pieces)
	for i := range p {
		middle := float64(i) * width
		p[i] = interpolant(func(t float64) float64 { return f(middle + t) }, max(-middle, -width/2), width/2)
	}
	return p
}

// interpolant returns the polynomial that meets f at Chebyshev's nodes, by Newton's divided differences.
func interpolant(f func(float64) float64, low, high float64) (terms [pieceTerms]float64) {
	var nodes [pieceTerms]float64
	for i := range nodes {
		nodes[i] = (low+high)/2 + (high-low)/2*math.Cos(math.Pi*(float64(i)+0.5)/pieceTerms)
		terms[i] = f(nodes[i])
	}
	for order := 1; order < pieceTerms; order++ {
		for i := pieceTerms - 1; i >= order; i-- {
			terms[i] = (terms[i] - terms[i-1]) / (nodes[i] - nodes[i-order])
		}
	}
	for node := pieceTerms - 2; node >= 0; node-- {
		for i := node; i < pieceTerms-1; i++ {
			terms[i] -= nodes[node] * terms[i+1]
		}
	}
	return terms
}

// piecewise evaluates the pieces whose constant terms are a table, at an x that is not negative. Past the middle of the
// last, it gives the value there.
func (b *Builder) piecewise(first Table, width float64, x V) V {
	x = b.AtMost(b.Float((intervals-1)*width), x)
	rounder := b.Float(wholeNumbers * width)
	bits := b.Add(x, rounder)
	distance := b.Sub(x, b.Sub(bits, rounder))
	term := func(power int) V { return b.Binary(OpLookUp, bits, b.table(first+Table(power))) }
	sum := term(pieceTerms - 1)
	for power := pieceTerms - 2; power >= 0; power-- {
		sum = b.MulAdd(sum, distance, term(power))
	}
	return sum
}

// Gelu returns x·Φ(x) on a Masked machine. Like 1 + erf, its Φ is right only to a unit in the last place of 1.
func (b *Builder) Gelu(x V) V { return b.gated(x, b.piecewise(tailTerms, tailWidth, b.Abs(x))) }

// GeluToTheTail is Gelu with a Φ that, like erfc, keeps its digits where it is tiny.
func (b *Builder) GeluToTheTail(x V) V {
	log := b.piecewise(logTailTerms, logTailWidth, b.Abs(x))
	whole, terms := b.Round(log, ToEven), exp2Terms()
	return b.gated(x, b.scaleOrVanish(b.polynomial(b.Sub(log, whole), terms[:]...), whole))
}

// gated returns x·Φ(x), given Φ(-|x|).
func (b *Builder) gated(x, tail V) V {
	isNegative := b.ShiftRight(x, 31)
	return b.Mul(x, b.Select(isNegative, tail, b.Sub(b.Float(1), tail)))
}
