// Package saved describes a module's face to its callers, in the terms of TensorFlow's tf_saved_model
// dialect: signatures with named inputs and outputs, variables, and functions that run once at load.
package saved

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/ir"
)

// The ops that stand beside a module's functions.
var (
	GlobalTensor = ir.Define(ir.Def{
		Name: "tf_saved_model.global_tensor",
		Doc:  "A variable and its saved value. A VarHandleOp names it by its shared_name.",
	})
	SessionInitializer = ir.Define(ir.Def{
		Name: "tf_saved_model.session_initializer",
		Doc:  "Lists the functions that run once, in order, after the variables are restored.",
	})
)

const (
	exportedNames = "tf_saved_model.exported_names"
	indexPath     = "tf_saved_model.index_path"
	trainable     = "tf.trainable"
)

// Signature is a function that callers reach by a key, with names for its arguments and results.
type Signature struct {
	Key             string
	Func            ir.Func
	Inputs, Outputs []string
}

// Export makes a function public under the signature's key and names.
func Export(s Signature) {
	attrs := s.Func.Attrs.With(exportedNames, ir.ListOf(s.Key))
	attrs["arg_attrs"], attrs["res_attrs"] = indexPaths(s.Inputs), indexPaths(s.Outputs)
	delete(attrs, "sym_visibility")
	s.Func.Attrs = attrs
}

func indexPaths(names []string) ir.List {
	list := make(ir.List, len(names))
	for i, name := range names {
		list[i] = ir.Attrs{indexPath: ir.ListOf(name)}
	}
	return list
}

// Unexport makes a function private.
func Unexport(fn ir.Func) {
	attrs := fn.Attrs.With("sym_visibility", "private")
	maps.DeleteFunc(attrs, func(name string, _ any) bool { return name == exportedNames })
	fn.Attrs = attrs
}

// Signatures returns a module's public functions, ordered by key. One that was not exported has its
// own name as its key, inputs arg0, arg1, ... and outputs result0, result1, ...
func Signatures(m ir.Module) []Signature {
	var signatures []Signature
	initializers := Initializers(m)
	for fn := range m.Funcs() {
		if !fn.Public() || fn.Body().Last() == nil || slices.Contains(initializers, fn) {
			continue
		}
		keys, _ := fn.Attrs[exportedNames].(ir.List)
		if len(keys) == 0 {
			keys = ir.ListOf(fn.Name())
		}
		for _, key := range keys {
			if key, ok := key.(string); ok {
				inputs := portNames(fn.Attrs["arg_attrs"], "arg", len(fn.Body().Args()))
				outputs := portNames(fn.Attrs["res_attrs"], "result", len(fn.Body().Returned()))
				signatures = append(signatures, Signature{key, fn, inputs, outputs})
			}
		}
	}
	slices.SortStableFunc(signatures, func(a, b Signature) int { return strings.Compare(a.Key, b.Key) })
	return signatures
}

func portNames(attr any, prefix string, count int) []string {
	list, _ := attr.(ir.List)
	names := make([]string, count)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
		if i >= len(list) {
			continue
		}
		attrs, _ := list[i].(ir.Attrs)
		if path, _ := attrs[indexPath].(ir.List); len(path) == 1 {
			if name, ok := path[0].(string); ok {
				names[i] = name
			}
		}
	}
	return names
}

// Variable is a named tensor that outlives a call.
type Variable struct {
	Name  string
	Type  *ir.Type     // What it may hold, which can be less exact than Value's type.
	Value *ir.Constant // Nil if it has no value until it is assigned.
	Fixed bool         // Whether training must leave it alone, as it does a moving average.
}

// AddVariable declares a variable.
func AddVariable(m ir.Module, v Variable) {
	attrs := ir.Attrs{"sym_name": v.Name, "type": v.Type, "is_mutable": ir.Unit{}}
	if v.Value != nil {
		attrs["value"] = v.Value
	}
	if v.Fixed {
		attrs[trainable] = false
	}
	m.Body().Insert(ir.NewOp(ir.State{Def: GlobalTensor, Attrs: attrs}), nil)
}

// Variables returns a module's variables in the order of their declaration.
func Variables(m ir.Module) []Variable {
	var variables []Variable
	for op := range m.Body().Ops() {
		if op.Is(GlobalTensor) {
			value, _ := op.Attrs["value"].(*ir.Constant)
			variables = append(variables, Variable{
				Name:  op.Str("sym_name"),
				Type:  ir.AttrOf[*ir.Type](op, "type"),
				Value: value,
				Fixed: op.Attrs[trainable] == false,
			})
		}
	}
	return variables
}

// SetValues changes the saved values of the variables that values names. A nil takes one away.
func SetValues(m ir.Module, values map[string]*ir.Constant) {
	for op := range m.Body().Ops() {
		if !op.Is(GlobalTensor) {
			continue
		}
		if value, named := values[op.Str("sym_name")]; named {
			if op.SetAttr("value", value); value == nil {
				delete(op.Attrs, "value")
			}
		}
	}
}

// AddInitializer has a function of no arguments run once, when the model is loaded.
func AddInitializer(m ir.Module, fn ir.Func) {
	attrs := ir.Attrs{"initializers": ir.ListOf(ir.Symbol(fn.Name()))}
	m.Body().Insert(ir.NewOp(ir.State{Def: SessionInitializer, Attrs: attrs}), nil)
}

// RemoveInitializers leaves a module with nothing to run when it is loaded.
func RemoveInitializers(m ir.Module) {
	for op := range m.Body().Ops() {
		if op.Is(SessionInitializer) {
			op.Erase()
		}
	}
}

// Initializers returns the functions that run when the model is loaded, in order.
func Initializers(m ir.Module) []ir.Func {
	var funcs []ir.Func
	for op := range m.Body().Ops() {
		if op.Is(SessionInitializer) {
			symbols := m.Symbols()
			for _, name := range op.References() {
				funcs = append(funcs, symbols.Func(name))
			}
		}
	}
	return funcs
}

// Declare marks a module as a SavedModel's. TensorFlow then wants every public function exported, the
// initializers too, and one list of those.
func Declare(m ir.Module) {
	m.SetAttr("tf_saved_model.semantics", ir.Unit{})
	for _, signature := range Signatures(m) {
		if signature.Func.Attrs[exportedNames] == nil {
			Export(signature)
		}
	}
	var names ir.List
	for _, fn := range Initializers(m) {
		Export(Signature{Key: "__tf_saved_model_session_initializer_" + fn.Name(), Func: fn})
		names = append(names, ir.Symbol(fn.Name()))
	}
	for op := range m.Body().Ops() {
		if op.Is(SessionInitializer) && names == nil {
			op.Erase()
		} else if op.Is(SessionInitializer) {
			op.SetAttr("initializers", names)
			names = nil
		}
	}
}
