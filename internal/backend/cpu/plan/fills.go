package plan

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/dialect/stablehlo"
)

// fill records that values are a known number wherever a mask is false.
type fill struct {
	mask   *Buffer
	number float64
	// along is the loop that the mask follows, for an expression, or the distance between its steps, for a buffer.
	along int
}

// fills knows which buffers hold a number in place of their padding. A reduction need not visit padding that is
// its identity.
type fills struct {
	isMask   func(*Buffer) bool
	ofBuffer map[*Buffer][]fill
}

func findFills(steps []Step, isMask func(*Buffer) bool) fills {
	f := fills{isMask: isMask, ofBuffer: map[*Buffer][]fill{}}
	for _, step := range steps {
		_, writes := step.buffers()
		for _, buffer := range writes {
			delete(f.ofBuffer, buffer)
		}
		n, ok := step.(*Nest)
		if !ok || !n.Store.covers(n.Dims[:n.Outer]) {
			continue
		}
		for _, filled := range f.of(n, n.Store.Value) {
			filled.along = n.Store.Strides[filled.along]
			f.ofBuffer[n.Store.Buffer] = append(f.ofBuffer[n.Store.Buffer], filled)
		}
	}
	return f
}

// maskOfTerms returns the mask past whose extent the first inner loop of a nest can stop, or nil.
func (f fills) maskOfTerms(n *Nest) *Buffer {
	if n.Term == nil || n.Dims[n.Outer] <= Granule || n.Dims[n.Outer]%Granule != 0 {
		return nil
	}
	identity := dense.Numbers[float64](Identity(n.Combine, n.Term.Type))[0]
	for _, filled := range f.of(n, n.Term) {
		if filled.along == n.Outer && filled.number == identity {
			return filled.mask
		}
	}
	return nil
}

func (f fills) of(n *Nest, e *Expr) []fill {
	isNotZero := func(filled fill) bool { return filled.number != 0 }
	switch {
	case e.Kind == Load:
		return f.ofView(n.Operands[e.Operand], n.Dims)
	case e.Op == stablehlo.Select:
		return f.ofSelect(n, e)
	case e.Op == stablehlo.Convert:
		return slices.DeleteFunc(f.of(n, e.Args[0]), isNotZero)
	case e.Op == stablehlo.Mul && e == n.Term:
		// One zero is not enough, since the other factor may be NaN.
		others := f.of(n, e.Args[1])
		return slices.DeleteFunc(f.of(n, e.Args[0]), func(filled fill) bool {
			return isNotZero(filled) || !slices.Contains(others, filled)
		})
	}
	return nil
}

func (f fills) ofSelect(n *Nest, e *Expr) []fill {
	operand, ok := n.maskOfSelect(e, f.isMask)
	if !ok || e.Args[2].Kind != Literal {
		return nil
	}
	number := dense.Numbers[float64](e.Args[2].Value)[0]
	found := slices.DeleteFunc(f.of(n, e.Args[1]), func(filled fill) bool { return filled.number != number })
	mask := n.Operands[operand]
	if loop, ok := loopAlong(mask, n.Dims, 1, mask.Buffer.Count); ok {
		found = append(found, fill{mask: mask.Buffer, number: number, along: loop})
	}
	return found
}

func (f fills) ofView(v View, dims []int) (found []fill) {
	for _, filled := range f.ofBuffer[v.Buffer] {
		if loop, ok := loopAlong(v, dims, filled.along, filled.mask.Count); ok {
			filled.along = loop
			found = append(found, filled)
		}
	}
	return found
}

// loopAlong returns the loop whose index is that of a view along an axis of its buffer.
func loopAlong(v View, dims []int, stride, size int) (loop int, ok bool) {
	_, strides, ok := withinPeriod(v, dims, stride*size)
	loop = slices.Index(strides, stride)
	// With all of the axis taken by this loop, the others have no room to move along it.
	return loop, ok && loop >= 0 && dims[loop] == size
}

// maskOfSelect returns the operand that is an expression's condition, if it selects by a mask.
func (n *Nest) maskOfSelect(e *Expr, isMask func(*Buffer) bool) (operand int, ok bool) {
	if e.Op != stablehlo.Select || e.Args[0].Kind != Load {
		return 0, false
	}
	operand = e.Args[0].Operand
	return operand, isMask(n.Operands[operand].Buffer)
}
