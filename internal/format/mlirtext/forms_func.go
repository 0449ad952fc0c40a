package mlirtext

import (
	"slices"

	"github.com/tensorlathe/lathe/internal/ir"
)

func init() {
	forms[ir.ModuleOp.Name] = form{parseModule, printModule}
	forms[ir.FuncOp.Name] = form{parseFunc, printFunc}
	forms[ir.Return.Name] = form{parseReturn, printReturn}
	forms[ir.Call.Name] = form{parse: parseCall}
}

func parseModule(p *parser, state *ir.State) {
	if p.peek() == '@' {
		state.Attrs["sym_name"] = p.symbol()
	}
	if p.keyword("attributes") {
		p.dictionary(state.Attrs)
	}
	state.Regions = []*ir.Block{p.region(state.Def, nil)}
}

func printModule(p *printer, op *ir.Op) bool {
	if len(op.Regions()) != 1 {
		return false
	}
	p.write("module")
	if name, ok := op.Attrs["sym_name"].(string); ok {
		p.write(" @", nameText(name))
	}
	p.optionalDictionary(" attributes ", op.Attrs, "sym_name", resourcesAttr)
	p.write(" ")
	p.region(op.Regions()[0], nil)
	return true
}

// portAttrs collects the dictionaries that follow a function's arguments, or its results.
type portAttrs struct {
	list ir.List
	used bool
}

func (a *portAttrs) read(p *parser) {
	attrs := ir.Attrs{}
	p.optionalDictionary(attrs)
	a.list, a.used = append(a.list, attrs), a.used || len(attrs) > 0
}

func (a *portAttrs) store(attrs ir.Attrs, name string) {
	if a.used {
		attrs[name] = a.list
	}
}

func parseFunc(p *parser, state *ir.State) {
	for _, visibility := range []string{"private", "public", "nested"} {
		if p.keyword(visibility) {
			state.Attrs["sym_visibility"] = visibility
		}
	}
	state.Attrs["sym_name"] = p.symbol()
	var args []argument
	var inputs, results []*ir.Type
	var argAttrs, resultAttrs portAttrs
	p.expect("(")
	p.list(")", func() {
		if p.peek() == '%' {
			args = append(args, p.argument())
			inputs = append(inputs, args[len(args)-1].typ)
		} else {
			inputs = append(inputs, p.typ())
		}
		argAttrs.read(p)
		p.optionalLocation()
	})
	if p.accept("->") {
		if p.accept("(") {
			p.list(")", func() {
				results = append(results, p.typ())
				resultAttrs.read(p)
			})
		} else {
			results = append(results, p.typ())
		}
	}
	argAttrs.store(state.Attrs, "arg_attrs")
	resultAttrs.store(state.Attrs, "res_attrs")
	if p.keyword("attributes") {
		p.dictionary(state.Attrs)
	}
	state.Attrs["function_type"] = ir.FuncType(inputs, results)
	state.Regions = []*ir.Block{ir.NewBlock()}
	if p.peek() == '{' {
		state.Regions[0] = p.region(state.Def, args)
	}
}

// settleFuncType checks the stated type of a function against its body, which from then on gives it.
func (p *parser) settleFuncType(op *ir.Op, pos int) {
	stated, _ := op.Attrs["function_type"].(*ir.Type)
	_, named := op.Attrs["sym_name"].(string)
	if !named || stated == nil || stated.Kind() != ir.FuncKind || len(op.Regions()) != 1 {
		p.failAt(pos, "a function needs a sym_name, a function_type and one region")
	}
	fn := ir.Func{Op: op}
	last := fn.Body().Last()
	if last == nil {
		return
	}
	if !last.Is(ir.Return) {
		p.failAt(pos, "function @%s does not end with return", fn.Name())
	}
	if fn.Type() != stated {
		p.failAt(pos, "function @%s is declared as %v, but its body is %v", fn.Name(), stated, fn.Type())
	}
	delete(op.Attrs, "function_type")
}

func printFunc(p *printer, op *ir.Op) bool {
	fn := ir.Func{Op: op}
	typ, defined := fn.Type(), fn.Body().Last() != nil
	p.write("func.func ")
	if visibility, ok := op.Attrs["sym_visibility"].(string); ok {
		p.write(visibility, " ")
	}
	p.write("@", nameText(fn.Name()))
	printPorts(p, typ.Members(), op.Attrs["arg_attrs"], func(i int) {
		if defined {
			p.argument(fn.Body().Args()[i])
		} else {
			p.typ(typ.Members()[i])
		}
	})
	results := typ.Results()
	resultAttrs, _ := op.Attrs["res_attrs"].(ir.List)
	hasAttrs := slices.ContainsFunc(resultAttrs, func(attrs any) bool { return ir.Key(attrs) != ir.Key(ir.Attrs{}) })
	switch {
	case len(results) == 1 && !hasAttrs && results[0].Kind() != ir.FuncKind:
		p.write(" -> ", results[0].String())
	case len(results) > 0:
		p.write(" -> ")
		printPorts(p, results, resultAttrs, func(i int) { p.typ(results[i]) })
	}
	p.optionalDictionary(" attributes ", op.Attrs,
		"sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
	if defined {
		p.write(" ")
		p.region(fn.Body(), nil)
	}
	return true
}

func printPorts(p *printer, types []*ir.Type, portAttrs any, declare func(index int)) {
	list, _ := portAttrs.(ir.List)
	p.write("(")
	for i := range types {
		if i > 0 {
			p.write(", ")
		}
		declare(i)
		if i < len(list) {
			attrs, _ := list[i].(ir.Attrs)
			p.optionalDictionary(" ", attrs)
		}
	}
	p.write(")")
}

// parseReturn reads the form that terminators share: %a, %b : type, type.
func parseReturn(p *parser, state *ir.State) {
	p.optionalDictionary(state.Attrs)
	if p.peek() != '%' {
		return
	}
	p.list(":", func() { state.Operands = append(state.Operands, p.operand()) })
	p.checkOperands(p.here(), state.Operands, p.types())
	p.optionalDictionary(state.Attrs)
}

func printReturn(p *printer, op *ir.Op) bool {
	if op.Parent() == nil || !op.Parent().Is(ir.FuncOp) {
		return false
	}
	p.write("return")
	p.optionalDictionary(" ", op.Attrs)
	if len(op.Operands()) > 0 {
		p.write(" ")
		each(p, op.Operands(), p.operand)
		p.write(" : ")
		each(p, ir.Types(op.Operands()), p.typ)
	}
	return true
}

// parseCall reads @callee(%a) {attributes} : (type) -> type, which ends as the generic form does.
func parseCall(p *parser, state *ir.State) {
	callee := ir.Symbol(p.symbol())
	p.genericOp(state)
	state.Attrs["callee"] = callee
}
