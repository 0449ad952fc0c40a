package ir

import (
	"errors"
	"iter"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// Verify checks a module's structure and each op against its definition. It reports every op at fault.
func Verify(m Module) error {
	var faults []error
	for _, fault := range Faults(m) {
		faults = append(faults, fault)
	}
	return errors.Join(faults...)
}

// Faults yields each op that Verify finds at fault, with the reason.
func Faults(m Module) iter.Seq2[*Op, error] {
	return func(yield func(*Op, error) bool) { (&verifier{report: yield}).op(m.Op, nil, nil) }
}

type verifier struct {
	report func(*Op, error) bool
	done   bool
}

func (v *verifier) op(op *Op, visible map[*Value]bool, symbols Symbols) {
	err := diag.Try(op.Loc, func() {
		checkStructure(op, visible)
		if op.Def.registered {
			checkDefinition(op, symbols)
		}
	})
	if err != nil && !v.done {
		v.done = !v.report(op, err)
	}
	if op.Has(Isolated) {
		visible = map[*Value]bool{}
	}
	if op.Is(ModuleOp) && len(op.regions) == 1 {
		symbols = Module{op}.Symbols()
	}
	for _, region := range op.regions {
		setAll(visible, region.args, true)
		for nested := range region.Ops() {
			v.op(nested, visible, symbols)
			setAll(visible, nested.results, true)
		}
		setAll(visible, region.args, false)
		for nested := range region.Ops() {
			setAll(visible, nested.results, false)
		}
	}
}

func setAll(set map[*Value]bool, values []*Value, to bool) {
	for _, value := range values {
		set[value] = to
	}
}

func checkStructure(op *Op, visible map[*Value]bool) {
	for i, operand := range op.operands {
		diag.Require(visible[operand], "operand %d of %s is not defined before this use", i, op.Name())
	}
	diag.Require(!op.Has(Terminator) || op.next == nil, "%s must be the last op of its block", op.Name())
}

func checkDefinition(op *Op, symbols Symbols) {
	def := op.Def
	hasRegions := def.Regions == Variadic || def.Regions == len(op.regions)
	diag.Require(hasRegions, "%s needs %d regions, but has %d", def.Name, def.Regions, len(op.regions))
	op.checkPorts()
	if name, ok := op.Attrs["sym_name"].(string); ok && op.Parent() != nil && op.Parent().Is(ModuleOp) {
		diag.Require(symbols[Symbol(name)] == op, "the name %q is defined twice", name)
	}
	references := op.References()
	for _, name := range references {
		diag.Require(symbols[name] != nil, "%s refers to %q, which the model does not define", def.ShortName(), name)
	}
	if _, intoNestedModule := op.Attrs["f"].(Verbatim); op.Has(Calls) && !intoNestedModule {
		diag.Require(len(references) == 1, "%s must name one function", def.ShortName())
		checkCall(op, symbols.Func(references[0]))
	}
	if def.Verify != nil {
		def.Verify(op)
	}
	(*Facts)(nil).infer(op)
}

func checkCall(op *Op, callee Func) {
	have, want := FuncType(Types(op.operands), Types(op.results)), callee.Type()
	fits := func(a, b []*Type) bool {
		for i := range min(len(a), len(b)) {
			if Refine(a[i], b[i]) == nil {
				return false
			}
		}
		return len(a) == len(b)
	}
	matches := fits(have.members, want.members) && fits(have.results, want.results)
	diag.Require(matches, "the call is %v, but function %q is %v", have, callee.Name(), want)
}
