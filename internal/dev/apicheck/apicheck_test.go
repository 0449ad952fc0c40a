// Package apicheck holds the list of what lathe exports, and the test that keeps it.
package apicheck

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var update = flag.Bool("update", false, "add what is new to "+listFile)

const (
	module   = "github.com/tensorlathe/lathe"
	listFile = "exported.txt"
)

// Programs rely on each line of the list, so none may go or change.
func TestExportsOnlyGrow(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName}, module+"/...")
	var paths, exported []string
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal") {
			paths = append(paths, p.PkgPath)
		}
	}
	if err == nil {
		loaded, err = packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
	}
	listed, unread := os.ReadFile(listFile)
	if err != nil || unread != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal(err, unread)
	}
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			exported = append(exported, describe(p.Name+"."+name, p.Types.Scope().Lookup(name))...)
		}
	}
	promised := slices.Collect(strings.Lines(strings.ReplaceAll(string(listed), "\r", "")))
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("an incompatible change removes %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(exported, promised...))))
	if *update {
		if err := os.WriteFile(listFile, []byte(strings.Join(all, "")), 0o666); err != nil {
			t.Fatal(err)
		}
	} else if len(all) > len(promised) {
		t.Errorf("%d exports are new; to promise them for good, run go test ./internal/dev/apicheck -update",
			len(all)-len(promised))
	}
}

// describe gives a line for an exported object, and for each of its fields and methods.
func describe(name string, object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %v\n", name, typeString(object.Type()), object.Val())}
	case *types.TypeName:
		kind := typeString(object.Type().Underlying())
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			kind = "struct"
			for field := range fields.Fields() {
				lines = append(lines, describe(name+"."+field.Name(), field)...)
			}
		}
		for method := range types.NewMethodSet(types.NewPointer(types.Unalias(object.Type()))).Methods() {
			lines = append(lines, describe(name+"."+method.Obj().Name(), method.Obj())...)
		}
		return append(lines, fmt.Sprintf("%s type %s\n", name, kind))
	}
	return []string{fmt.Sprintf("%s %s\n", name, typeString(object.Type()))}
}

// typeString leaves out the names of parameters, which may change.
func typeString(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var names []string
		for v := range tuple.Variables() {
			names = append(names, typeString(v.Type()))
		}
		return strings.Join(names, ", ")
	}
	var generic, variadic string
	for parameter := range signature.TypeParams().TypeParams() {
		generic += "[" + typeString(parameter.Constraint()) + "]"
	}
	if signature.Variadic() {
		variadic = "..."
	}
	return fmt.Sprintf("func%s(%s%s) (%s)", generic, list(signature.Params()), variadic, list(signature.Results()))
}
