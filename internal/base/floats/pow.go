package floats

import "math"

// Pow is math.Pow to within about two units in the last place. That one loses a unit for every few
// of the exponent, since it multiplies out the whole part in plain floats.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	whole, fraction := math.Modf(math.Abs(y))
	if whole < 3 || whole > 1<<53 || !isRoomy(rough) {
		return rough
	}
	base, power := pair{math.Abs(x), 0}, pair{math.Pow(math.Abs(x), fraction), 0}
	for n := uint64(whole); n > 0; n, base = n>>1, base.times(base) {
		if n&1 == 1 {
			power = power.times(base)
		}
	}
	if y < 0 {
		return math.Copysign(1/power.high, rough)
	}
	return math.Copysign(power.high, rough)
}

// isRoomy reports whether a number and its reciprocal are far enough from the ends of the range for pairs.
func isRoomy(x float64) bool { return math.Abs(x) > 1e-290 && math.Abs(x) < 1e290 }

// pair is a number with twice the precision of a float.
type pair struct{ high, low float64 }

func (a pair) times(b pair) pair {
	product := float64(a.high * b.high)
	rest := math.FMA(a.high, b.high, -product) + (a.high*b.low + a.low*b.high)
	sum := product + rest
	return pair{sum, rest - (sum - product)}
}
