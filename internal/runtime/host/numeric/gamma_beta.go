package numeric

import (
	"math"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/runtime/host"
)

// The incomplete gamma and beta functions, whose number of terms depends on the arguments.
var gammaBetaKernels = host.Table{
	host.Bind(perElement(lowerGamma), tf.Igamma),
	host.Bind(perElement(upperGamma), tf.Igammac),
	host.Bind(perElement(func(v []float64) float64 { return incompleteBeta(v[0], v[1], v[2]) }), tf.Betainc),
}

// perElement is the kernel of a function of floats that broadcast.
func perElement(f func(arguments []float64) float64) host.Kernel {
	return func(c *host.Call) {
		var shape []int
		for i := range c.Inputs {
			shape = ir.Broadcast(shape, c.In(i).Shape())
		}
		operands, arguments := make([][]float64, len(c.Inputs)), make([]float64, len(c.Inputs))
		for i := range operands {
			operands[i] = dense.Numbers[float64](c.BroadcastTo(c.In(i), shape))
		}
		for at := range operands[0] {
			c.CheckCancelled()
			for i, operand := range operands {
				arguments[i] = operand[at]
			}
			operands[0][at] = f(arguments)
		}
		c.Return(dense.FromNumbers(c.DType(0), operands[0], shape...))
	}
}

// mostTerms is enough for arguments up to about 1e9, since the terms needed grow as their square root.
const mostTerms = 1 << 19

// continuedFraction evaluates first + a(1)/(b(1) + a(2)/(b(2) + ...)) by Lentz's method.
func continuedFraction(first float64, term func(n float64) (a, b float64)) float64 {
	nonzero := func(x float64) float64 { return math.Copysign(max(math.Abs(x), 1e-300), x) }
	value := nonzero(first)
	above, below := value, 0.0
	for n := 1.0; n < mostTerms; n++ {
		a, b := term(n)
		above, below = nonzero(b+a/above), 1/nonzero(b+a*below)
		if value *= above * below; !(math.Abs(above*below-1) > 1e-15) {
			return value
		}
	}
	return math.NaN()
}

func logGamma(x float64) float64 {
	value, _ := math.Lgamma(x)
	return value
}

func incompleteGamma(a, x float64) (lower, upper float64) {
	switch {
	case !(a > 0 && x >= 0):
		return math.NaN(), math.NaN()
	case math.IsInf(x, 1):
		return 1, 0
	}
	scale := math.Exp(a*math.Log(x) - x - logGamma(a))
	if x > a+1 {
		term := func(n float64) (float64, float64) { return n * (a - n), x + 2*n + 1 - a }
		upper = scale / continuedFraction(x+1-a, term)
		return 1 - upper, upper
	}
	for n, term := 1.0, scale/a; term > 1e-17*lower; n++ {
		if n > mostTerms {
			return math.NaN(), math.NaN()
		}
		lower, term = lower+term, term*x/(a+n)
	}
	return lower, 1 - lower
}

func incompleteBeta(a, b, x float64) float64 {
	if !(a > 0 && b > 0 && x >= 0 && x <= 1) {
		return math.NaN()
	}
	flipped := x > (a+1)/(a+b+2) // The fraction converges fast only below the mean.
	if flipped {
		a, b, x = b, a, 1-x
	}
	scale := math.Exp(a*math.Log(x)+b*math.Log1p(-x)+logGamma(a+b)-logGamma(a)-logGamma(b)) / a
	value := scale / continuedFraction(1, func(n float64) (float64, float64) {
		m := math.Floor(n / 2)
		if n == 2*m {
			return m * (b - m) * x / ((a + n - 1) * (a + n)), 1
		}
		return -(a + m) * (a + b + m) * x / ((a + n - 1) * (a + n)), 1
	})
	if flipped {
		return 1 - value
	}
	return value
}

func lowerGamma(operands []float64) float64 {
	lower, _ := incompleteGamma(operands[0], operands[1])
	return lower
}

func upperGamma(operands []float64) float64 {
	_, upper := incompleteGamma(operands[0], operands[1])
	return upper
}
