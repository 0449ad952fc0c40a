package stablehlocore

import (
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	hlo "github.com/tensorlathe/lathe/internal/dialect/stablehlo"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/mlirbytecode"
	"github.com/tensorlathe/lathe/internal/format/mlirtext"
	"github.com/tensorlathe/lathe/internal/ir"
)

// UnpackCallModules is how a JAX model comes out of the SavedModel that jax2tf or Keras put it in.
var UnpackCallModules = &ir.Pass{
	Name: "unpack-call-modules", Aliases: []string{"tf-xla-call-module-deserialization"},
	Doc: "Replaces each XlaCallModule by a call of the StableHLO functions that it carries.",
	Run: func(_ *ir.Env, m ir.Module) error {
		symbols := m.Symbols()
		for _, op := range slices.Collect(m.Walk()) {
			if !op.Is(tf.XlaCallModule) {
				continue
			}
			if err := diag.Try(op.Loc, func() { callMain(op, adopt(m, symbols, op)) }); err != nil {
				return err
			}
		}
		return nil
	},
}

func carried(call *ir.Op) (ir.Module, error) {
	if data := []byte(call.Str("module")); !mlirbytecode.Is(data) {
		return mlirtext.Read("its text", data)
	}
	return mlirbytecode.Read([]byte(call.Str("module")))
}

// adopt moves the functions that an op carries into m, under names that are free, and returns the main one.
func adopt(m ir.Module, symbols ir.Symbols, call *ir.Op) ir.Func {
	if entry, ok := call.Attr("_entry_function").(ir.Symbol); ok && call.Str("module") == "" {
		return symbols.Func(entry) // TensorFlow's pass of this name has been here.
	}
	inner, err := carried(call)
	if err != nil {
		diag.Throwf("cannot read the module that XlaCallModule carries: %w", err)
	}
	main, renamed := inner.Symbols().Func("main"), map[ir.Symbol]ir.Symbol{}
	for fn := range inner.Funcs() {
		name := symbols.Fresh(fn.Name())
		renamed[ir.Symbol(fn.Name())], symbols[ir.Symbol(name)] = ir.Symbol(name), fn.Op
		fn.Attrs = fn.Attrs.With("sym_name", name).With("sym_visibility", "private")
	}
	for op := range inner.Body().Walk() {
		for _, name := range op.Attrs.Names() {
			op.Attrs[name] = rename(op.Attrs[name], renamed)
		}
		if op.Loc.Node != "" {
			op.Loc.Node = "/" + op.Loc.Node
		}
		op.Loc = diag.Node(call.Loc.String() + op.Loc.Node)
		if op.Is(hlo.CustomCall) && op.Str("call_target_name") == "tf.call_tf_function" {
			callBack(op, call)
		}
	}
	for fn := range inner.Funcs() {
		m.Body().Insert(fn.Op, nil)
	}
	return main
}

func rename(attr any, renamed map[ir.Symbol]ir.Symbol) any {
	switch attr := attr.(type) {
	case ir.Symbol:
		if name, ok := renamed[attr]; ok {
			return name
		}
	case ir.List:
		return ir.List(dense.Map(attr, func(item any) any { return rename(item, renamed) }))
	}
	return attr
}

// callBack makes a plain call of a custom call into one of the TensorFlow functions that call lists.
func callBack(op, call *ir.Op) {
	config, functions := ir.AttrOf[ir.Attrs](op, "tf.backend_config"), ir.ListAttr[ir.Symbol](call, "function_list")
	index, ok := ir.ScalarOf(config["called_index"])
	diag.Require(ok && index.Ints()[0] >= 0 && index.Ints()[0] < len(functions),
		"tf.call_tf_function names none of the %d functions in function_list", len(functions))
	operands, results := op.Operands(), op.Results()
	if config["has_token_input_output"] == true && len(operands) > 0 && len(results) > 0 {
		results[0].ReplaceUses(operands[0])
		operands, results = operands[1:], results[1:]
	}
	attrs := ir.Attrs{"callee": functions[index.Ints()[0]]}
	state := ir.State{Def: ir.Call, Attrs: attrs, Operands: operands, Results: ir.Types(results), Loc: op.Loc}
	for i, result := range ir.Before(op).Insert(ir.NewOp(state)).Results() {
		results[i].ReplaceUses(result)
	}
	op.Erase()
}

// callMain supplies what main takes before the op's operands: the platform's index if it was made for
// several, and tokens. Code for another platform is StableHLO all the same, and runs if its ops are known.
func callMain(op *ir.Op, main ir.Func) {
	b, params := before(op), main.Body().Args()
	diag.Unsupported.Require(len(ir.ListAttr[string](op, "dim_args_spec")) == 0,
		"XlaCallModule's dim_args_spec, which TensorFlow itself has dropped, is not supported; export the model again")
	var args []*ir.Value
	if platforms := ir.ListAttr[string](op, "platforms"); len(platforms) > 1 && len(params) > 0 {
		cpu := slices.IndexFunc(platforms, func(name string) bool { return strings.EqualFold(name, "CPU") })
		args = append(args, b.Scalar(params[0].Elem(), float64(max(cpu, 0))))
	}
	for len(args) < len(params) && params[len(args)].Type() == ir.Token {
		args = append(args, b.Make(hlo.CreateToken, nil))
	}
	args = append(args, op.Operands()...)
	diag.Require(len(args) == len(params),
		"XlaCallModule gives %d arguments to a module that takes %d", len(args), len(params))
	for i, arg := range args {
		diag.Require(ir.Refine(arg.Type(), params[i].Type()) != nil,
			"XlaCallModule gives %s to a module that takes %s", arg.Type().Describe(), params[i].Type().Describe())
		if !params[i].Type().Ranked() || ir.Refine(arg.Type(), params[i].Type()) == arg.Type() {
			continue
		}
		// StableHLO's ops rely on the ranks and sizes that they state.
		refined := ir.Refine(arg.Type(), params[i].Type())
		attrs := ir.Attrs{"shape": ir.Shape{Ranked: true, Sizes: params[i].Shape()}}
		args[i] = b.MakeTyped(tf.EnsureShape, refined, attrs, arg)
	}
	attrs := ir.Attrs{"callee": ir.Symbol(main.Name())}
	state := ir.State{Def: ir.Call, Attrs: attrs, Operands: args, Results: main.Type().Results(), Loc: op.Loc}
	call := b.Insert(ir.NewOp(state))
	results := slices.DeleteFunc(slices.Clone(call.Results()), func(v *ir.Value) bool { return v.Type() == ir.Token })
	diag.Require(len(results) == len(op.Results()),
		"XlaCallModule expects %d results of a module that gives %d", len(op.Results()), len(results))
	for i, result := range op.Results() {
		diag.Require(ir.Refine(result.Type(), results[i].Type()) != nil,
			"XlaCallModule expects %s of a module that gives %s",
			result.Type().Describe(), results[i].Type().Describe())
		result.ReplaceUses(results[i])
	}
	op.Erase()
}
