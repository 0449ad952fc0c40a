package state

import (
	"math"
	"slices"

	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/ir"
)

// estimate is what is known of an integer or a bool, or of a list's length. Only a length is of use
// when it is not exact: then n is an upper bound.
type estimate struct {
	n     int
	exact bool
}

const unbounded = math.MaxInt32

var unknown = estimate{n: unbounded}

func (e estimate) join(other estimate) estimate {
	return estimate{max(e.n, other.n), e == other && e.exact}
}

// counting runs a function on its counters alone, to find how long its lists grow.
type counting struct {
	now   map[*ir.Value]estimate
	lists map[*ir.Value]estimate // Joined over all the times that each list is made.
	left  int                    // The ops that may still run before loops are given up on.
}

// maxCounted lets a loop of a hundred ops be followed for a hundred thousand iterations.
const maxCounted = 10_000_000

// listLengths returns an estimate for each list of a function that is ever made.
func listLengths(fn ir.Func) map[*ir.Value]estimate {
	c := &counting{map[*ir.Value]estimate{}, map[*ir.Value]estimate{}, maxCounted}
	c.block(fn.Body(), nil)
	return c.lists
}

func (c *counting) of(v *ir.Value) estimate {
	if e, ok := c.now[v]; ok {
		return e
	}
	return unknown
}

func (c *counting) all(values []*ir.Value) []estimate {
	estimates := make([]estimate, len(values))
	for i, v := range values {
		estimates[i] = c.of(v)
	}
	return estimates
}

func (c *counting) set(values []*ir.Value, estimates []estimate) {
	for i, e := range estimates {
		if c.now[values[i]] = e; isList(values[i]) {
			if before, ok := c.lists[values[i]]; ok {
				e = e.join(before)
			}
			c.lists[values[i]] = e
		}
	}
}

func joinAll(a, b []estimate) []estimate {
	joined := slices.Clone(b)
	for i := range a {
		joined[i] = a[i].join(b[i])
	}
	return joined
}

func (c *counting) block(block *ir.Block, args []estimate) []estimate {
	c.set(block.Args(), args)
	for op := range block.Ops() {
		switch c.left--; {
		case op.Is(tf.WhileRegion):
			c.set(op.Results(), c.loop(op))
		case op.Is(tf.IfRegion, tf.CaseRegion):
			var results []estimate
			for _, region := range op.Regions() {
				results = joinAll(results, c.block(region, nil))
			}
			c.set(op.Results(), results)
		case len(op.Results()) > 0:
			c.set(op.Results(), []estimate{c.first(op)})
		}
	}
	return c.all(block.Returned())
}

// loop follows a loop for as long as some counter is sure to end it.
func (c *counting) loop(op *ir.Op) (exits []estimate) {
	test, body, carried := op.Regions()[0], op.Regions()[1], c.all(op.Operands())
	for c.left > 0 {
		c.block(test, carried)
		terms := c.all(conjuncts(test.Returned()[0]))
		switch {
		case slices.Contains(terms, estimate{0, true}):
			return joinAll(exits, carried)
		case !slices.Contains(terms, estimate{1, true}):
			return c.endless(op, joinAll(exits, carried))
		case slices.ContainsFunc(terms, func(e estimate) bool { return !e.exact }):
			exits = joinAll(exits, carried)
		}
		carried = c.block(body, carried)
	}
	return c.endless(op, joinAll(exits, carried))
}

// endless returns estimates that hold after any number of iterations.
func (c *counting) endless(op *ir.Op, carried []estimate) []estimate {
	for {
		c.block(op.Regions()[0], carried)
		next := joinAll(carried, c.block(op.Regions()[1], carried))
		if slices.Equal(next, carried) {
			return carried
		}
		for i := range next {
			if next[i].n > carried[i].n {
				next[i] = unknown
			}
		}
		carried = next
	}
}

func conjuncts(condition *ir.Value) []*ir.Value {
	if and := condition.From(tf.LogicalAnd); and != nil {
		return append(conjuncts(and.In(0)), conjuncts(and.In(1))...)
	}
	return []*ir.Value{condition}
}

func truth(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

var counterRules = map[*ir.Def]func(x, y int) int{
	tf.Add:     func(x, y int) int { return x + y },
	tf.AddV2:   func(x, y int) int { return x + y },
	tf.Sub:     func(x, y int) int { return x - y },
	tf.Mul:     func(x, y int) int { return x * y },
	tf.Maximum: func(x, y int) int { return max(x, y) },
	tf.Minimum: func(x, y int) int { return min(x, y) },
	tf.Less:    func(x, y int) int { return truth(x < y) }, tf.LessEqual: func(x, y int) int { return truth(x <= y) },
	tf.Greater:      func(x, y int) int { return truth(x > y) },
	tf.GreaterEqual: func(x, y int) int { return truth(x >= y) },
	tf.Equal:        func(x, y int) int { return truth(x == y) },
	tf.NotEqual:     func(x, y int) int { return truth(x != y) },
}

// first estimates an op's first result.
func (c *counting) first(op *ir.Op) estimate {
	result := op.Out(0)
	if isList(result) {
		return c.length(op)
	}
	e := unknown
	switch rule := counterRules[op.Def]; {
	case result.Type().Count() != 1 || result.Elem() != ir.I1 && result.Elem() != ir.I32 && result.Elem() != ir.I64:
	case result.Constant() != nil:
		e = estimate{result.Constant().Ints()[0], true}
	case op.Is(tf.TensorListLength) || op.Is(tf.Cast) && result.Elem() != ir.I1:
		e = c.of(op.In(0))
	case rule != nil && c.of(op.In(0)).exact && c.of(op.In(1)).exact:
		e = estimate{rule(c.of(op.In(0)).n, c.of(op.In(1)).n), true}
	}
	if !e.exact || e.n >= unbounded || e.n <= -unbounded {
		return unknown
	}
	return e
}

func (c *counting) length(op *ir.Op) estimate {
	switch op.Def {
	case tf.EmptyTensorList:
		return estimate{0, true}
	case tf.TensorListReserve:
		return c.of(op.In(1))
	case tf.TensorListFromTensor:
		if op.In(0).Rank() > 0 && op.In(0).Dim(0) >= 0 {
			return estimate{op.In(0).Dim(0), true}
		}
	case tf.TensorListPushBack, tf.TensorListPopBack:
		if before := c.of(op.In(0)); before.n < unbounded {
			return estimate{max(before.n+2*truth(op.Is(tf.TensorListPushBack))-1, 0), before.exact}
		}
	case tf.TensorListSetItem:
		if before, index := c.of(op.In(0)), c.of(op.In(1)); !grows(op) {
			return before
		} else if index.exact {
			return estimate{max(before.n, index.n+1), before.exact}
		}
	case tf.ZerosLike, tf.AddN:
		return c.of(op.In(0))
	}
	return unknown
}

// grows reports whether an op can make a list longer.
func grows(op *ir.Op) bool {
	return op.Is(tf.TensorListPushBack) || op.Is(tf.TensorListSetItem) && op.Bool("resize_if_index_out_of_bounds")
}
