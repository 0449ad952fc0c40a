package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// size is an integer that follows from a call's numbers. Sizes are interned, and sums are kept in a normal form, so
// that equal formulas are mostly the same pointer.
type size struct {
	index    int // Among all sizes. Those that it is made of come before it.
	kind     kind
	constant int    // Of a sum; or a symbol's place among the call's numbers.
	terms    []term // Of a sum, by index. None is a sum.
	x, y     *size

	example   int // Its value in the example call.
	low, high int // Its range over all calls.
}

type kind uint8

const (
	sum kind = iota
	symbol
	product
	quotient // Rounded down.
	minimum
)

type term struct {
	factor int
	of     *size
}

func (s *size) isConstant() bool { return s.kind == sum && len(s.terms) == 0 }

func (s *size) is(constant int) bool { return s.isConstant() && s.constant == constant }

// linear returns any size as a sum.
func (s *size) linear() (constant int, terms []term) {
	if s.kind == sum {
		return s.constant, s.terms
	}
	return 0, []term{{factor: 1, of: s}}
}

// factors returns a size that is not negative as a constant times other such sizes.
func (s *size) factors() (constant int, others []*size) {
	switch {
	case s.isConstant():
		return s.constant, nil
	case s.kind == sum && s.constant == 0 && len(s.terms) == 1 && s.terms[0].factor > 0:
		constant, others = s.terms[0].of.factors()
		return constant * s.terms[0].factor, others
	case s.kind == product:
		a, left := s.x.factors()
		b, right := s.y.factors()
		return a * b, slices.Concat(left, right)
	}
	return 1, []*size{s}
}

// apply computes a size that is no symbol from the values of its parts.
func (s *size) apply(valueOf func(*size) int) int {
	switch s.kind {
	case product:
		return valueOf(s.x) * valueOf(s.y)
	case quotient:
		return floorDiv(valueOf(s.x), max(valueOf(s.y), 1)) // A condition rejects the divisors below 1.
	case minimum:
		return min(valueOf(s.x), valueOf(s.y))
	}
	total := s.constant
	for _, t := range s.terms {
		total += t.factor * valueOf(t.of)
	}
	return total
}

func floorDiv(x, y int) int {
	if x < 0 {
		return -((-x + y - 1) / y)
	}
	return x / y
}

// sizes holds the formulas and conditions of one function.
type sizes struct {
	all      []*size
	interned map[string]*size
	// nonNegative lists the conditions.
	nonNegative []*size
	// equals leads from a size to an earlier one that a condition makes equal to it.
	equals map[*size]*size
}

func newSizes() *sizes { return &sizes{interned: map[string]*size{}, equals: map[*size]*size{}} }

func (z *sizes) evaluate(values, numbers []int) (_ []int, ok bool) {
	valueOf := func(s *size) int { return values[s.index] }
	for _, s := range z.all {
		if s.kind == symbol {
			values = append(values, numbers[s.constant])
		} else {
			values = append(values, s.apply(valueOf))
		}
	}
	broken := slices.ContainsFunc(z.nonNegative, func(s *size) bool { return valueOf(s) < 0 })
	return values, !broken
}

func (z *sizes) intern(s size) *size {
	key := fmt.Appendf(nil, "%d %d %p %p", s.kind, s.constant, s.x, s.y)
	for _, t := range s.terms {
		key = fmt.Appendf(key, " %d*%d", t.factor, t.of.index)
	}
	if known := z.interned[string(key)]; known != nil {
		return z.canonical(known)
	}
	if s.kind != symbol {
		s.example = s.apply(func(part *size) int { return part.example })
	}
	s.index = len(z.all)
	z.all = append(z.all, &s)
	z.interned[string(key)] = &s
	return &s
}

func (z *sizes) canonical(s *size) *size {
	for z.equals[s] != nil {
		s = z.equals[s]
	}
	return s
}

func (z *sizes) constant(value int) *size {
	return z.intern(size{kind: sum, constant: value, low: value, high: value})
}

func (z *sizes) symbol(place, example, capacity int) *size {
	return z.intern(size{kind: symbol, constant: place, example: example, high: capacity})
}

// small returns a size that arithmetic cannot overflow on.
func small(s *size) *size {
	diag.Require(s.low >= math.MinInt32 && s.high <= math.MaxInt32, "a size may not fit 32 bits")
	return s
}

// combine returns a·x + b·y.
func (z *sizes) combine(a int, x *size, b int, y *size) *size {
	total := size{kind: sum}
	for _, operand := range []term{{factor: a, of: x}, {factor: b, of: y}} {
		constant, terms := small(z.canonical(operand.of)).linear()
		total.constant += operand.factor * constant
		for _, t := range terms {
			i := slices.IndexFunc(total.terms, func(other term) bool { return other.of == t.of })
			if i < 0 {
				i, total.terms = len(total.terms), append(total.terms, term{of: t.of})
			}
			total.terms[i].factor += operand.factor * t.factor
		}
	}
	total.terms = slices.DeleteFunc(total.terms, func(t term) bool { return t.factor == 0 })
	slices.SortFunc(total.terms, func(s, t term) int { return cmp.Compare(s.of.index, t.of.index) })
	if total.constant == 0 && len(total.terms) == 1 && total.terms[0].factor == 1 {
		return total.terms[0].of
	}
	total.low, total.high = total.constant, total.constant
	for _, t := range total.terms {
		total.low += min(t.factor*t.of.low, t.factor*t.of.high)
		total.high += max(t.factor*t.of.low, t.factor*t.of.high)
	}
	return small(z.intern(total))
}

func (z *sizes) add(x, y *size) *size { return z.combine(1, x, 1, y) }

func (z *sizes) sub(x, y *size) *size { return z.combine(1, x, -1, y) }

func (z *sizes) plus(x *size, constant int) *size { return z.add(x, z.constant(constant)) }

func (z *sizes) times(x *size, constant int) *size { return z.combine(constant, x, 0, x) }

func (z *sizes) mul(x, y *size) *size {
	x, y = small(z.canonical(x)), small(z.canonical(y))
	if x.isConstant() || !y.isConstant() && x.index > y.index {
		x, y = y, x
	}
	if y.isConstant() {
		return z.times(x, y.constant)
	}
	corners := []int{x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high}
	return small(z.intern(size{kind: product, x: x, y: y, low: slices.Min(corners), high: slices.Max(corners)}))
}

func (z *sizes) product(factors []*size) *size {
	total := z.constant(1)
	for _, factor := range factors {
		total = z.mul(total, factor)
	}
	return total
}

// div rounds down, and needs a positive divisor.
func (z *sizes) div(x, y *size) *size {
	z.requireAtMost(z.constant(1), y)
	constant, terms := small(x).linear()
	indivisible := func(t term) bool { return t.factor%y.constant != 0 }
	if y.isConstant() && !slices.ContainsFunc(terms, indivisible) {
		total := z.constant(floorDiv(constant, y.constant))
		for _, t := range terms {
			total = z.combine(1, total, t.factor/y.constant, t.of)
		}
		return total
	}
	least, most := max(y.low, 1), y.high
	low := min(floorDiv(x.low, least), floorDiv(x.low, most))
	high := max(floorDiv(x.high, least), floorDiv(x.high, most))
	return z.intern(size{kind: quotient, x: x, y: y, low: low, high: high})
}

func (z *sizes) mod(x, y *size) *size { return z.sub(x, z.mul(z.div(x, y), y)) }

func (z *sizes) ceilDiv(x *size, divisor int) *size {
	return z.div(z.plus(x, divisor-1), z.constant(divisor))
}

func (z *sizes) min(x, y *size) *size {
	switch x, y = z.canonical(x), z.canonical(y); {
	case x == y || x.high <= y.low:
		return x
	case y.high <= x.low:
		return y
	}
	return z.intern(size{kind: minimum, x: x, y: y, low: min(x.low, y.low), high: min(x.high, y.high)})
}

func (z *sizes) max(x, y *size) *size {
	switch {
	case x.low >= y.high:
		return x
	case y.low >= x.high:
		return y
	}
	return z.times(z.min(z.times(x, -1), z.times(y, -1)), -1)
}

// requireAtMost adds the condition x ≤ y, which must hold in the example.
func (z *sizes) requireAtMost(x, y *size) {
	diag.Require(x.example <= y.example, "a size of %d is more than %d", x.example, y.example)
	if x.high <= y.low {
		return
	}
	if gap := z.sub(y, x); gap.low < 0 && !slices.Contains(z.nonNegative, gap) {
		z.nonNegative = append(z.nonNegative, gap)
	}
}

// unify adds the condition x = y, and returns the size that stands for both.
func (z *sizes) unify(x, y *size) *size {
	if x, y = z.canonical(x), z.canonical(y); x == y {
		return x
	}
	z.requireAtMost(x, y)
	z.requireAtMost(y, x)
	if y.isConstant() || !x.isConstant() && y.index < x.index {
		x, y = y, x
	}
	if !x.isConstant() { // A padded axis must stay live, even if it is known to be full.
		z.equals[y] = x
	}
	return x
}

// pin returns a size's value in the example, on the condition that it has no other.
func (z *sizes) pin(s *size) int { return z.unify(s, z.constant(s.example)).constant }

// isNegative answers as in the example, on the condition that the answer is the same.
func (z *sizes) isNegative(s *size) bool {
	if s.example < 0 {
		z.requireAtMost(s, z.constant(-1))
	} else {
		z.requireAtMost(z.constant(0), s)
	}
	return s.example < 0
}
