package eager

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf/registry"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Attrs is an immutable set of an op's attributes, by TensorFlow's names. Those that it lacks have their
// defaults, and the zero value is empty. Its key for the cache of compiled ops is made as it is built, so one
// that is kept costs nothing to use again.
type Attrs struct {
	last *attr
	key  string
}

type attr struct {
	name    string
	value   any
	earlier *attr
}

// Attr returns a set of one attribute. See [Attrs.With].
func Attr(name string, value any) Attrs { return Attrs{}.With(name, value) }

// With returns the set with one more attribute, or with another value for one. A value is a bool, an int, a
// float32 or a float64, a string, a [tensor.DType], a [tensor.Shape] (nil for an unknown rank), or a slice of
// one of these. An op refuses a name that it does not have, and a value of the wrong type.
func (a Attrs) With(name string, value any) Attrs {
	var buffer [96]byte
	key, value := appendValue(appendText(append(buffer[:0], a.key...), name), value)
	return Attrs{&attr{name, value, a.last}, string(key)}
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// appendValue also returns a copy of the value, with any slice as an ir.List.
func appendValue(key []byte, value any) ([]byte, any) {
	switch v := value.(type) {
	case bool, int, float32, string:
		return ir.AppendKey(key, value), value
	case float64:
		return appendValue(key, float32(v))
	case tensor.DType:
		return append(key, 't', byte(v)), value
	case tensor.Shape:
		key, _ = appendValue(key, v != nil)
		key, _ = appendList(append(key, 'S'), v)
		return key, slices.Clone(v)
	case *tensor.Tensor:
		if v != nil && v.DType() != 0 {
			constant := ir.ConstantOf(v)
			return ir.AppendKey(key, constant), constant
		}
	case []bool:
		return appendList(key, v)
	case []int:
		return appendList(key, v)
	case []float32:
		return appendList(key, v)
	case []float64:
		return appendList(key, v)
	case []string:
		return appendList(key, v)
	case []tensor.DType:
		return appendList(key, v)
	case []tensor.Shape:
		return appendList(key, v)
	}
	return append(key, '?'), value
}

func appendList[T any](key []byte, items []T) ([]byte, any) {
	key = append(key, '[')
	list := make(ir.List, len(items))
	for i, item := range items {
		key, list[i] = appendValue(key, item)
	}
	return append(key, ']'), list
}

// merged returns a with the attributes of the other sets.
func (a Attrs) merged(others []Attrs) Attrs {
	for _, other := range others {
		if a.last == nil {
			a = other
		} else if other.last != nil {
			a = Attrs{other.last.after(a.last), a.key + other.key}
		}
	}
	return a
}

func (a *attr) after(others *attr) *attr {
	if a == nil {
		return others
	}
	return &attr{a.name, a.value, a.earlier.after(others)}
}

// resolve returns the attributes as the IR has them. It throws unless they are what the op takes.
func (a Attrs) resolve(op *registry.Op) ir.Attrs {
	attrs := ir.Attrs{}
	for item := a.last; item != nil; item = item.earlier {
		spec, known := op.Attr(item.name)
		if !known {
			diag.Throw(diag.Errorf("there is no attribute %q", item.name).Note("the attributes are %q", attrNames(op)))
		}
		if attrs[item.name] == nil {
			attrs[item.name] = converted(item.value, spec.Type)
			diag.Require(attrs[item.name] != nil, "the attribute %q must be of type %s, but is given %s",
				item.name, spec.Type, fmt.Sprintf("%T %[1]v", item.value))
		}
	}
	for _, spec := range op.Attrs {
		diag.Require(attrs[spec.Name] != nil || spec.Optional || op.Implied(spec.Name),
			"the attribute %q is needed", spec.Name)
	}
	return attrs
}

func attrNames(op *registry.Op) (names []string) {
	for _, spec := range op.Attrs {
		names = append(names, spec.Name)
	}
	return names
}

// converted returns a value as an attribute of one of TensorFlow's types, or nil if it is none.
func converted(value any, typ string) any {
	switch v := value.(type) {
	case bool, string, float32, *ir.Constant:
		attrTypes := map[string]string{"bool": "bool", "string": "string", "float32": "float", "*ir.Constant": "tensor"}
		if typ == attrTypes[fmt.Sprintf("%T", v)] {
			return v
		}
	case int:
		return map[string]any{"int": v, "float": float32(v)}[typ]
	case tensor.DType:
		if typ == "type" && ir.ElemOf(v) != nil {
			return ir.ElemOf(v)
		}
	case tensor.Shape:
		if typ == "shape" {
			return ir.Shape{Ranked: v != nil, Sizes: v}
		}
	case ir.List:
		item, isList := strings.CutPrefix(typ, "list(")
		list := make(ir.List, len(v))
		for i := range v {
			list[i] = converted(v[i], strings.TrimSuffix(item, ")"))
		}
		if isList && !slices.ContainsFunc(list, func(item any) bool { return item == nil }) {
			return list
		}
	}
	return nil
}
