package decompose

import (
	"math"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

var zetaRules = rules{tf.Zeta: onRealPairs(zeta), tf.Polygamma: onRealPairs(polygamma)}

// onRealPairs is onReals for two operands.
func onRealPairs(f func(e expansion, x, y *ir.Value) *ir.Value) rule {
	return onReals(func(e expansion, x *ir.Value) *ir.Value { return f(e, x, e.widened(e.in(1))) })
}

func (e expansion) isWhole(x *ir.Value) *ir.Value { return e.Equal(x, e.Floor(x)) }

// alternating returns (-1)ⁿ for a whole n.
func (e expansion) alternating(n *ir.Value) *ir.Value {
	return e.Select(e.isWhole(e.Mul(n, 0.5)), e.ScalarLike(n, 1), -1)
}

// zetaOfPositive adds the first terms, and the rest by the formula of Euler and Maclaurin.
func (e expansion) zetaOfPositive(s, q *ir.Value) *ir.Value {
	far := e.Add(q, asymptotic)
	last := e.Op(tf.Pow, far, e.Neg(s))
	sum := e.Mul(last, e.Add(e.RealDiv(far, e.Sub(s, 1)), 0.5))
	term := e.RealDiv(e.Mul(last, s), e.Mul(far, 2))
	for k, number := range bernoulli {
		sum = e.Add(sum, e.Mul(term, number))
		halfway := e.RealDiv(e.Mul(term, e.Add(s, 2*k+1)), far)
		term = e.RealDiv(e.Mul(halfway, e.Add(s, 2*k+2)), e.Mul(far, (2*k+3)*(2*k+4)))
	}
	for k := asymptotic - 1; k >= 0; k-- {
		sum = e.Add(sum, e.Op(tf.Pow, e.Add(q, k), e.Neg(s)))
	}
	return sum
}

func zeta(e expansion, s, q *ir.Value) *ir.Value {
	positive := e.Less(0, q)
	fraction := e.Sub(q, e.Floor(q))
	sum := e.zetaOfPositive(s, e.Select(positive, q, fraction))
	// The terms below zero are a difference of two sums over their magnitudes.
	below := e.Sub(e.zetaOfPositive(s, e.Sub(1, fraction)), e.zetaOfPositive(s, e.Sub(1, q)))
	reflected := e.Select(e.isWhole(s), e.Add(sum, e.Mul(e.alternating(s), below)), math.NaN())
	pole := e.Select(e.isWhole(e.Mul(s, 0.5)), e.ScalarLike(s, math.Inf(1)), math.NaN())
	sum = e.Select(positive, sum, e.Select(e.isWhole(q), pole, reflected))
	return e.Select(e.Equal(s, 1), math.Inf(1), e.Select(e.Less(s, 1), math.NaN(), sum))
}

func polygamma(e expansion, n, x *ir.Value) *ir.Value {
	next := e.Add(n, 1)
	derivative := e.Mul(e.Mul(e.alternating(next), e.Exp(lgamma(e, next))), zeta(e, next, x))
	isNatural := e.And(e.isWhole(n), e.LessEqual(0, n))
	return e.Select(isNatural, e.Select(e.Equal(n, 0), digamma(e, x), derivative), math.NaN())
}
