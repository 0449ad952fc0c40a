package ir

import (
	"slices"
	"sync/atomic"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Pattern is one named rewrite. It changes nothing until it has matched, and then only through the
// Rewriter. It reports whether it changed anything.
type Pattern struct {
	Name string
	// On lists the ops to try it on. If it is empty, the pattern is tried on every op with Traits.
	On      []*Def
	Traits  Trait
	Rewrite func(r *Rewriter, op *Op) bool
}

// Rewriter is a pattern's way to change the IR. Its builder inserts before the matched op, with that
// op's location.
type Rewriter struct {
	*Builder
	Env *Env

	queue  []*Op
	serial int64
}

var rewriterSerial atomic.Int64

// Absorb records that the ops made from now on also do the work of others.
func (r *Rewriter) Absorb(others ...*Op) {
	for _, other := range others {
		r.Loc = r.Loc.With(other.Loc)
	}
}

// Replace gives the readers of op's results other values, erases op, and returns true. It throws if a
// value cannot have its result's type. A nil value stands for a result that nothing reads.
func (r *Rewriter) Replace(op *Op, values ...*Value) bool {
	diag.Require(len(values) == len(op.results),
		"a rewrite gave %d values for the %d results of %s", len(values), len(op.results), op.Name())
	for i, result := range op.results {
		if values[i] != nil || len(result.uses) > 0 {
			r.ReplaceUses(result, values[i])
		}
	}
	return r.Erase(op)
}

// ReplaceUses gives the readers of one value another.
func (r *Rewriter) ReplaceUses(old, value *Value) {
	if Refine(old.typ, value.typ) == nil {
		diag.Throwf("a rewrite gave %s for %s", value.typ.Describe(), old.typ.Describe())
	}
	for _, use := range old.uses {
		r.Revisit(use.Op)
	}
	old.ReplaceUses(value)
	r.Revisit(value.op)
}

// Erase removes an op whose results are unused, and returns true. Producers that it leaves unused go
// at once, so that the next pattern counts only real uses.
func (r *Rewriter) Erase(op *Op) bool {
	for dead := []*Op{op}; len(dead) > 0; {
		op, dead = dead[len(dead)-1], dead[:len(dead)-1]
		read := op.Reads()
		op.Erase()
		for _, value := range read {
			switch producer := value.op; {
			case producer != nil && producer.block != nil && producer.Unused() && producer.Removable():
				dead = append(dead, producer)
			case value.HasOneUse():
				r.Revisit(value.uses[0].Op)
			}
		}
	}
	return true
}

// Update runs change, which edits op in place, and returns true.
func (r *Rewriter) Update(op *Op, change func()) bool {
	before := slices.Clone(op.operands)
	change()
	r.Revisit(op)
	for _, operand := range before {
		r.Revisit(operand.op)
	}
	for _, result := range op.results {
		for _, use := range result.uses {
			r.Revisit(use.Op)
		}
	}
	return true
}

// Revisit has the patterns tried on an op again.
func (r *Rewriter) Revisit(op *Op) {
	if op != nil && op.queuedBy != r.serial {
		op.queuedBy = r.serial
		r.queue = append(r.queue, op)
	}
}

// rewritesPerOp is far above what any set of patterns that ends needs.
const rewritesPerOp = 1000

// Rewrite applies patterns to the ops within root until none matches, and removes dead ops on the way.
func (env *Env) Rewrite(root *Op, patterns ...Pattern) error {
	index := indexPatterns(patterns)
	r := &Rewriter{Env: env, serial: rewriterSerial.Add(1)}
	revisitAll := func(top *Op) {
		for op := range top.Walk() {
			r.Revisit(op)
		}
	}
	revisitAll(root)
	var builder Builder
	for left := rewritesPerOp * (len(r.queue) + 100); len(r.queue) > 0; {
		op := r.queue[0]
		r.queue = r.queue[1:]
		op.queuedBy = 0
		if op.block == nil || op == root {
			continue
		}
		if op.Unused() && op.Removable() {
			r.Erase(op)
			continue
		}
		for _, pattern := range index.matching(op) {
			if !env.Allowed() {
				return nil
			}
			builder, r.Builder = Builder{Loc: op.Loc, block: op.block, before: op, created: revisitAll}, &builder
			changed := false
			if err := diag.Try(op.Loc, func() { changed = pattern.Rewrite(r, op) }); err != nil {
				return err
			}
			if !changed {
				continue
			}
			if left--; left < 0 {
				return diag.Locate(op.Loc, diag.Faultf("the rewrite %s does not end", pattern.Name))
			}
			if err := env.Rewrote(pattern.Name, op.Loc); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

type patternIndex struct {
	patterns []Pattern
	byDef    map[*Def][]Pattern
}

func indexPatterns(patterns []Pattern) patternIndex {
	return patternIndex{patterns, map[*Def][]Pattern{}}
}

func (index patternIndex) matching(op *Op) []Pattern {
	matching, ok := index.byDef[op.Def]
	if !ok {
		for _, pattern := range index.patterns {
			if op.Is(pattern.On...) || len(pattern.On) == 0 && op.Has(pattern.Traits) {
				matching = append(matching, pattern)
			}
		}
		index.byDef[op.Def] = matching
	}
	return matching
}
