package quantize

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// form is how an op is quantized. Each form errs more than the one before it.
type form int

const (
	asFloat   form = iota
	asHalf         // Its constants are float16.
	asStored       // Its weights are int8, and are dequantized before it runs.
	asHybrid       // It multiplies int8 weights by data that it quantizes as it runs.
	asNibbles      // The same, with weights of four bits.
	asInteger      // All its tensors are integers.
)

// plan says how to quantize a study's model.
type plan struct {
	forms map[*ir.Op]form
	// whole keeps every number that calibration saw within its tensor's range.
	whole bool
}

// Below these many elements, weights save less than their scales and their extra op cost.
const fewestWeights, fewestHalves = 1024, 256

// askedPlan gives each op the form that the options ask for, if it has a kernel for that.
func (s *study) askedPlan() plan {
	p, kept := plan{forms: map[*ir.Op]form{}}, s.keptFloat()
	for fn := range s.m.Funcs() {
		for op := range fn.Body().Walk() {
			switch storage := s.activations(); {
			case kept[op] && !op.Is(tfl.FakeQuant):
			case s.Mode == Float16:
				p.forms[op] = asHalf
			case storage != nil && op.Block() == fn.Body() && hasIntegerKernel(op, storage):
				p.forms[op] = asInteger
			default:
				p.forms[op] = asHybrid
			}
		}
	}
	return p
}

// firstPlan is the asked one, less what is unsafe by rule.
func (s *study) firstPlan() plan {
	p := s.askedPlan()
	s.guard = s.newGuard()
	for op, ceiling := range s.guard.ceilings {
		p.forms[op] = min(p.forms[op], ceiling)
	}
	if s.Mode == Int4 {
		s.chooseNibbles(p)
	}
	return p
}

// keptFloat returns the ops of which a node's name has a part that fits a pattern, where * stands for any text.
func (s *study) keptFloat() map[*ir.Op]bool {
	kept := map[*ir.Op]bool{}
	for _, pattern := range s.KeepFloat {
		fits, found := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "*")), `\*`, ".*")), false
		for op := range s.m.Walk() {
			if tfl.BuiltinOf(op) != nil && slices.ContainsFunc(append([]string{op.Loc.Node}, op.Loc.Fused...), fits.MatchString) {
				kept[op], found = true, true
			}
		}
		if !found {
			diag.Throw(diag.InvalidInput.Errorf("no node's name fits %q, so none would be kept in float", pattern).Fix("see the names with lathe report"))
		}
	}
	return kept
}

// chooseNibbles gives four bits to the largest weights, until half of all have them. Each layer that has
// them adds about as much error, whatever its size. A least SQNR decides by measuring instead.
func (s *study) chooseNibbles(p plan) {
	var able []*ir.Op
	left, counted := 0, map[string]bool{}
	for op := range s.m.Walk() {
		if op.Has(ir.ConstantLike) && op.Out(0).Rank() > 1 && op.Out(0).Type().Count() >= fewestWeights && !counted[op.Out(0).Constant().ID()] {
			counted[op.Out(0).Constant().ID()], left = true, left+op.Out(0).Type().Count()
		}
		if p.forms[op] == asHybrid && takesNibbles(op) {
			able = append(able, op)
		}
	}
	of := func(op *ir.Op) *ir.Constant { return op.In(weightsOf(op)[0].operand).Constant() }
	slices.SortStableFunc(able, func(a, b *ir.Op) int { return cmp.Compare(of(b).Type().Count(), of(a).Type().Count()) })
	for _, op := range able {
		if id := of(op).ID(); !counted[id] || left >= 0 || s.MinSQNR != nil {
			if p.forms[op] = asNibbles; counted[id] {
				counted[id], left = false, left-2*of(op).Type().Count()
			}
		}
	}
	if left > 0 && s.KeepFloat == nil {
		s.warnings = append(s.warnings, diag.Errorf("most weights stay int8, since TFLite has four-bit kernels only for dense layers and embeddings"))
	}
}

// takesNibbles reports whether an op has a kernel for weights of four bits, whose rows must fill whole bytes.
func takesNibbles(op *ir.Op) bool {
	found := weightsOf(op)
	if len(found) != 1 || !op.Is(tfl.FullyConnected) && !isEmbedding(op) {
		return false
	}
	matrix := op.In(found[0].operand).Type()
	return matrix.Count() >= fewestWeights && matrix.Shape()[1]%2 == 0
}
