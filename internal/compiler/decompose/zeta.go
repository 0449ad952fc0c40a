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

func (e expansion) isWhole(x *ir.Value) *ir.Value { return e.eq(x, e.floor(x)) }

// alternating returns (-1)ⁿ for a whole n.
func (e expansion) alternating(n *ir.Value) *ir.Value {
	return e.where(e.isWhole(e.mul(n, 0.5)), e.like(n, 1), -1)
}

// zetaOfPositive adds the first terms, and the rest by the formula of Euler and Maclaurin.
func (e expansion) zetaOfPositive(s, q *ir.Value) *ir.Value {
	far := e.add(q, asymptotic)
	last := e.do(tf.Pow, far, e.neg(s))
	sum := e.mul(last, e.add(e.div(far, e.sub(s, 1)), 0.5))
	term := e.div(e.mul(last, s), e.mul(far, 2))
	for k, number := range bernoulli {
		sum = e.add(sum, e.mul(term, number))
		term = e.div(e.mul(e.div(e.mul(term, e.add(s, 2*k+1)), far), e.add(s, 2*k+2)), e.mul(far, (2*k+3)*(2*k+4)))
	}
	for k := asymptotic - 1; k >= 0; k-- {
		sum = e.add(sum, e.do(tf.Pow, e.add(q, k), e.neg(s)))
	}
	return sum
}

func zeta(e expansion, s, q *ir.Value) *ir.Value {
	positive := e.lt(0, q)
	fraction := e.sub(q, e.floor(q))
	sum := e.zetaOfPositive(s, e.where(positive, q, fraction))
	// The terms below zero are a difference of two sums over their magnitudes.
	below := e.sub(e.zetaOfPositive(s, e.sub(1, fraction)), e.zetaOfPositive(s, e.sub(1, q)))
	reflected := e.where(e.isWhole(s), e.add(sum, e.mul(e.alternating(s), below)), math.NaN())
	pole := e.where(e.isWhole(e.mul(s, 0.5)), e.like(s, math.Inf(1)), math.NaN())
	sum = e.where(positive, sum, e.where(e.isWhole(q), pole, reflected))
	return e.where(e.eq(s, 1), math.Inf(1), e.where(e.lt(s, 1), math.NaN(), sum))
}

func polygamma(e expansion, n, x *ir.Value) *ir.Value {
	next := e.add(n, 1)
	derivative := e.mul(e.mul(e.alternating(next), e.exp(lgamma(e, next))), zeta(e, next, x))
	return e.where(e.and(e.isWhole(n), e.le(0, n)), e.where(e.eq(n, 0), digamma(e, x), derivative), math.NaN())
}
