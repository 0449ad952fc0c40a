package tf

import (
	"maps"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Einsum is the general product.
var Einsum = pure(ir.Def{
	Name:  "Einsum",
	Doc:   "Sums products of one or two tensors by an equation, with an ellipsis and repeated labels.",
	Ports: "inputs: N*T -> output: T",
	Infer: inferEinsum,
	Flops: func(op *ir.Op) int64 {
		sizes := EquationOf(op).sizes(func(operand int) []int { return op.In(operand).Shape() })
		return ir.ProductFlops(slices.Collect(maps.Values(sizes)))
	},
})

// Equation is an Einsum's equation with a label for every axis. A letter is its own label. The axes of an
// ellipsis have negative labels, which end with -1; only they broadcast.
type Equation struct {
	Inputs [][]int
	Output []int
}

// EquationOf parses the equation of an Einsum whose operands are ranked.
func EquationOf(op *ir.Op) Equation {
	text := strings.ReplaceAll(op.Str("equation"), " ", "")
	inputs, output, explicit := strings.Cut(text, "->")
	terms := strings.Split(inputs, ",")
	fits := explicit && len(terms) == len(op.Operands()) && len(terms) <= 2
	diag.Require(fits, "the equation %q does not fit %d operands", text, len(op.Operands()))
	var e Equation
	broadcast := 0
	for i, term := range terms {
		hidden := op.In(i).Rank() - len(strings.Replace(term, "...", "", 1))
		termFits := hidden == 0 || hidden > 0 && strings.Contains(term, "...")
		diag.Require(termFits, "%q of the equation %q does not fit %s", term, text, op.In(i).Type().Describe())
		e.Inputs, broadcast = append(e.Inputs, labels(term, hidden)), max(broadcast, hidden)
	}
	hasPlace := broadcast == 0 || strings.Contains(output, "...")
	diag.Require(hasPlace, "the output of the equation %q needs an ellipsis", text)
	e.Output = labels(output, broadcast)
	for _, label := range e.Output {
		diag.Require(slices.Contains(slices.Concat(e.Inputs...), label),
			"the output of the equation %q has a label that no input has", text)
	}
	return e
}

func labels(term string, hidden int) []int {
	before, after, hasEllipsis := strings.Cut(term, "...")
	diag.Require(!strings.Contains(before+after, "."), "%q has a dot outside its one ellipsis", term)
	labels := []int{}
	for _, letter := range []byte(before) {
		labels = append(labels, int(letter))
	}
	for label := -hidden; hasEllipsis && label < 0; label++ {
		labels = append(labels, label)
	}
	for _, letter := range []byte(after) {
		labels = append(labels, int(letter))
	}
	return labels
}

func (e Equation) sizes(shapeOf func(operand int) []int) map[int]int {
	sizes := map[int]int{}
	for operand, labels := range e.Inputs {
		for axis, size := range shapeOf(operand) {
			if other, seen := sizes[labels[axis]]; seen && labels[axis] < 0 {
				size = ir.Broadcast([]int{other}, []int{size})[0]
			} else if seen {
				size = ir.SameSize(other, size)
			}
			sizes[labels[axis]] = size
		}
	}
	return sizes
}

func inferEinsum(c *ir.Inference) {
	if slices.ContainsFunc(c.Op.Operands(), func(v *ir.Value) bool { return v.Rank() < 0 }) {
		return
	}
	e := EquationOf(c.Op)
	sizes := e.sizes(func(operand int) []int { return c.ShapeOfRank(operand, len(e.Inputs[operand])) })
	shape := make([]int, len(e.Output))
	for axis, label := range e.Output {
		shape[axis] = sizes[label]
	}
	c.Set(0, shape...)
}
