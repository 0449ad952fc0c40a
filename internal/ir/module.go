package ir

import (
	"iter"
	"slices"
	"strconv"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

// The ops that give a program its structure.
var (
	ModuleOp = Define(Def{Name: "builtin.module", Doc: "Holds functions and variables.", Regions: 1, Traits: Isolated})
	FuncOp   = Define(Def{
		Name:    "func.func",
		Doc:     "A named function.",
		Regions: 1,
		Traits:  Isolated,
		Verify:  verifyFunc,
	})
	Return = Define(Def{Name: "func.return", Doc: "Ends a function.", Ports: "results...", Traits: Terminator})
	Call   = Define(Def{
		Name:   "func.call",
		Doc:    "Calls a function.",
		Ports:  "arguments... -> results...",
		Traits: Calls,
	})
)

// Module is a whole program.
type Module struct{ *Op }

// NewModule returns an empty module.
func NewModule() Module { return Module{NewOp(State{Def: ModuleOp, Regions: []*Block{NewBlock()}})} }

// Body returns the block that holds the functions.
func (m Module) Body() *Block { return m.regions[0] }

// Clone returns a copy that shares nothing that can change. It only reads m.
func (m Module) Clone() Module { return Module{m.Op.Clone(Mapping{})} }

// Funcs yields the functions in order.
func (m Module) Funcs() iter.Seq[Func] {
	return func(yield func(Func) bool) {
		for op := range m.Body().Ops() {
			if op.Is(FuncOp) && !yield(Func{op}) {
				return
			}
		}
	}
}

// Symbols is an index of a module's named ops.
type Symbols map[Symbol]*Op

// Symbols returns an index of the named ops as they are now.
func (m Module) Symbols() Symbols {
	symbols := Symbols{}
	for op := range m.Body().Ops() {
		if name, ok := op.Attrs["sym_name"].(string); ok {
			symbols[Symbol(name)] = op
		}
	}
	return symbols
}

// Func returns the function with this name. It throws if there is none.
func (s Symbols) Func(name Symbol) Func {
	op := s[name]
	diag.Require(op != nil && op.Is(FuncOp), "the model has no function %q", name)
	return Func{op}
}

// Fresh returns a name like base that no op has.
func (s Symbols) Fresh(base string) string {
	name := base
	for n := len(s); s[Symbol(name)] != nil; n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// References returns the symbols that the op's attributes name, ordered by attribute.
func (op *Op) References() []Symbol {
	var names []string
	for name, attr := range op.Attrs {
		if appendSymbols(nil, attr) != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var symbols []Symbol
	for _, name := range names {
		symbols = appendSymbols(symbols, op.Attrs[name])
	}
	return symbols
}

func appendSymbols(symbols []Symbol, attr any) []Symbol {
	switch attr := attr.(type) {
	case Symbol:
		return append(symbols, attr)
	case List:
		for _, item := range attr {
			symbols = appendSymbols(symbols, item)
		}
	}
	return symbols
}

// Func is a function. Its type is that of its block's arguments and its returned values, so a pass
// has no attribute to keep in step. It is private unless it is marked otherwise.
type Func struct{ *Op }

// AddFunc adds a private function with this body.
func (m Module) AddFunc(name string, body *Block) Func {
	attrs := Attrs{"sym_name": name, "sym_visibility": "private"}
	op := NewOp(State{Def: FuncOp, Attrs: attrs, Regions: []*Block{body}, Loc: diag.Node(name)})
	m.Body().Insert(op, nil)
	return Func{op}
}

// Name returns the function's name.
func (f Func) Name() string {
	name, _ := f.Attrs["sym_name"].(string)
	return name
}

// Public reports whether the function can be called from outside the module.
func (f Func) Public() bool { return f.Attrs["sym_visibility"] != "private" }

// Body returns the function's block.
func (f Func) Body() *Block { return f.regions[0] }

// Type returns the function's type. One that is only declared keeps it in an attribute.
func (f Func) Type() *Type {
	if f.Body().last == nil {
		return AttrOf[*Type](f.Op, "function_type")
	}
	return FuncType(Types(f.Body().args), Types(f.Body().Returned()))
}

func verifyFunc(op *Op) {
	name, last := op.Str("sym_name"), op.regions[0].last
	diag.Require(last == nil || last.Is(Return), "function %q does not end with func.return", name)
}

// ModuleOf returns the module that holds an op.
func ModuleOf(op *Op) Module {
	for !op.Is(ModuleOp) && op.Parent() != nil {
		op = op.Parent()
	}
	return Module{op}
}

// Reachable returns roots and the named ops that they refer to, directly or not, each once.
func (s Symbols) Reachable(roots ...*Op) []*Op {
	reached := slices.Clone(roots)
	seen := map[*Op]bool{}
	for _, root := range roots {
		seen[root] = true
	}
	for next := 0; next < len(reached); next++ {
		for op := range reached[next].Walk() {
			for _, name := range op.References() {
				if target := s[name]; target != nil && !seen[target] {
					seen[target] = true
					reached = append(reached, target)
				}
			}
		}
	}
	return reached
}
