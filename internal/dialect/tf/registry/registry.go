// Package registry holds the interface that TensorFlow itself registers for each op: all its ports and
// attributes, where lathe's definitions name only those that they read. It serves what hands ops to
// TensorFlow, and what takes attributes from users. scripts/make_op_registry.py writes its table.
package registry

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/tensorlathe/lathe/internal/ir"
)

// Op is one op's interface.
type Op struct {
	Name            string
	Inputs, Outputs []ir.Port
	Attrs           []Attr
}

// Attr is an attribute.
type Attr struct {
	Name     string
	Type     string // As in "int" or "list(shape)".
	Optional bool
}

//go:embed ops.txt
var table string

var ops = sync.OnceValue(func() map[string]*Op {
	byName := map[string]*Op{}
	for line := range strings.Lines(table) {
		fields := strings.Split(line, ";")
		op := &Op{Name: fields[0]}
		op.Inputs, op.Outputs = ir.ParsePorts(fields[1])
		for text := range strings.FieldsSeq(fields[2]) {
			text, optional := strings.CutSuffix(text, "?")
			name, typ, _ := strings.Cut(text, ":")
			op.Attrs = append(op.Attrs, Attr{name, typ, optional})
		}
		byName[op.Name] = op
	}
	return byName
})

// Lookup returns the op with a name such as Conv2D, or nil.
func Lookup(name string) *Op { return ops()[name] }

// Attr returns the attribute with this name.
func (op *Op) Attr(name string) (Attr, bool) {
	if i := slices.IndexFunc(op.Attrs, func(attr Attr) bool { return attr.Name == name }); i >= 0 {
		return op.Attrs[i], true
	}
	return Attr{}, false
}

// Implied reports whether an attribute only states the type or the number of some operands.
func (op *Op) Implied(attr string) bool {
	return slices.ContainsFunc(op.Inputs, func(port ir.Port) bool { return port.Type == attr || port.Count == attr })
}
