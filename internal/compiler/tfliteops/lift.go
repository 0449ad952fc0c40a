package tfliteops

import (
	"cmp"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Lift finds the types of values anew from those of the arguments, so it runs after inlining. It refuses,
// all at once, the builtins that it cannot lift.
var Lift = &ir.Pass{
	Name: "lift-tflite",
	Doc:  "Turns TFLite's builtins into tf ops, with the variables and initializers that they imply.",
	Run:  lift,
}

// HasBuiltins reports whether a module holds any tfl op.
func HasBuiltins(m ir.Module) bool {
	return m.Contains(func(op *ir.Op) bool { return op.Def.Dialect() == tfl.Const.Dialect() })
}

type lifter struct {
	m       ir.Module
	refused causes
	// holds gives the type of each variable.
	holds map[string]*ir.Type
	// operands gives the quantization that the file states for each op's operands, if any has one.
	operands     map[*ir.Op][]*ir.Quant
	initializers []ir.Symbol
	cacheWrites  map[*ir.Op]bool
	guarded      map[cacheWrite]bool
}

func lift(_ *ir.Env, m ir.Module) error {
	if !HasBuiltins(m) {
		return nil
	}
	l := &lifter{
		m:           m,
		holds:       map[string]*ir.Type{},
		operands:    map[*ir.Op][]*ir.Quant{},
		cacheWrites: cacheWrites(m),
		guarded:     map[cacheWrite]bool{},
	}
	l.survey()
	for fn := range m.Funcs() {
		l.storedArgs(fn.Body())
		l.block(fn.Body())
	}
	symbols := m.Symbols()
	for _, name := range l.initializers {
		saved.AddInitializer(m, symbols.Func(name))
	}
	return l.refused.err()
}

// survey notes what lifting would lose sight of, and declares the variables.
func (l *lifter) survey() {
	var names []string
	for op := range l.m.Walk() {
		if quants := quantsOf(op.Operands()); isQuantized(quants) || isQuantized(quantsOf(op.Results())) {
			l.operands[op] = quants
		}
		if op.Is(tfl.Dequantize) {
			op.SetAttr(statedType, op.In(0).Type())
		}
		if !op.Is(tfl.ReadVariable, tfl.AssignVariable) || op.In(0).From(tfl.VarHandle) == nil {
			continue
		}
		name, typ := variableName(op.In(0).Producer()), storedAs(slices.Concat(op.Operands(), op.Results())[1].Type())
		if l.holds[name] == nil {
			names, l.holds[name] = append(names, name), typ
		}
		l.holds[name] = cmp.Or(ir.Join(l.holds[name], typ), typ)
	}
	for _, name := range names {
		saved.AddVariable(l.m, saved.Variable{Name: name, Type: l.holds[name]})
	}
}

func (l *lifter) storedArgs(block *ir.Block) {
	for _, arg := range block.Args() {
		arg.SetType(storedAs(arg.Type()))
	}
}

func (l *lifter) block(block *ir.Block) {
	for op := range block.Ops() {
		err := diag.Try(diag.Location{}, func() { l.op(op) })
		if err == nil {
			continue
		}
		if diag.IsFault(err) {
			diag.Throw(diag.Locate(op.Loc, err))
		}
		cause := "cannot run " + tfl.Describe(op) + ": " + err.Error()
		l.refused.add(op.Loc, cause, "use the model that this file was converted from")
		for _, result := range op.Results() {
			result.SetType(storedAs(result.Type())) // So that its readers are not refused too.
		}
	}
}

// isSharedState reports whether op is a variable tensor that a cell updates, and that something else reads.
func isSharedState(op *ir.Op) bool {
	return op.Attrs[tfl.SharedState] != nil && slices.ContainsFunc(op.Out(0).Uses(), tfl.IsState)
}

func (l *lifter) op(op *ir.Op) {
	switch {
	case len(op.Regions()) > 0 || op.Is(tfl.Yield):
		l.regions(op)
		return
	case op.Is(tfl.Unreadable):
		diag.Throwf("%s", op.Str("reason"))
	case isSharedState(op):
		diag.Throwf("it is a variable tensor that a recurrent cell updates and that is read elsewhere too")
	case op.Is(tfl.NoValue):
		return // It is dead once its readers are lifted.
	case op.Is(tfl.CallOnce):
		if name := ir.AttrOf[ir.Symbol](op, "session_init_function"); !slices.Contains(l.initializers, name) {
			l.initializers = append(l.initializers, name)
		}
		op.Erase()
		return
	case op.Is(tfl.VarHandle):
		op.SetAttr(statedType, cmp.Or(l.holds[variableName(op)], ir.Unranked(ir.F32)))
	case op.Def.Dialect() != tfl.Const.Dialect():
		return
	}
	b := newBuilder(ir.Before(op))
	if l.cacheWrites[op] {
		l.guardCache(b, op)
	}
	var results []*ir.Value
	if operands, ok := l.operands[op]; ok {
		results = quantizedOp{b, op, operands, quantsOf(op.Results())}.lift()
	} else {
		results = b.activated(op)
	}
	for i, result := range results {
		op.Out(i).ReplaceUses(result)
	}
	op.Erase()
}

// activated lifts a builtin with its fused activation.
func (b builder) activated(op *ir.Op) []*ir.Value {
	results := slices.Clone(liftingOf(op)(b, op))
	diag.Require(len(results) == len(op.Results()),
		"it has %d results, where %d are expected", len(op.Results()), len(results))
	for i, result := range results {
		results[i] = b.activate(activationOf(op), result)
	}
	return results
}

// activationOf returns what is applied to an op's results. An LSTM's option is for its cells instead.
func activationOf(op *ir.Op) string {
	if op.Attr(tfl.Activation) == nil || len(tfl.BuiltinOf(op).State) > 0 {
		return "NONE"
	}
	return op.Str(tfl.Activation)
}

func liftingOf(op *ir.Op) recipe {
	t, ok := mappingOfTFL[op.Def]
	diag.Require(ok, "lathe does not know this op")
	if t.lift != nil {
		return t.lift
	}
	return t.liftAlike
}

// regions lifts control flow in place. A loop keeps the ranks of its values, and inference finds the rest.
func (l *lifter) regions(op *ir.Op) {
	lifted := op.Is(tfl.While, tfl.If, tfl.Yield)
	for tfDef, tflDef := range regionCounterparts {
		if op.Is(tflDef) {
			op.Def = tfDef
		}
	}
	for _, region := range op.Regions() {
		for i, arg := range region.Args() {
			if lifted {
				arg.SetType(carriedType(op.In(i).Type(), op.Out(i).Type()))
			}
		}
		l.block(region)
	}
	if !lifted || op.Is(tf.Yield) {
		return
	}
	test := op
	if op.Is(tf.WhileRegion) {
		test = op.Regions()[0].Last()
	}
	test.SetIn(0, newBuilder(ir.Before(test)).ReshapeTo(test.In(0)))
	for i, result := range op.Results() {
		if op.Is(tf.WhileRegion) {
			result.SetType(op.Regions()[1].Args()[i].Type())
		} else {
			joined := ir.Join(op.Regions()[0].Returned()[i].Type(), op.Regions()[1].Returned()[i].Type())
			result.SetType(cmp.Or(joined, result.Type()))
		}
	}
}

func carriedType(initial, final *ir.Type) *ir.Type {
	if !initial.Ranked() || final.Ranked() && final.Rank() != initial.Rank() {
		return ir.Unranked(initial.Elem())
	}
	return initial.WithShape(ir.DynamicShape(initial.Rank())...)
}
