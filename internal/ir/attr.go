package ir

import (
	"maps"
	"reflect"
	"slices"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/tensor"
)

// Attrs is an op's attribute dictionary. Values are immutable, and of these Go types:
//
//	bool, string       true, "text"
//	int                1 : i64
//	float32, float64   1.0 : f32, 1.0 : f64
//	Number             a number of any other type
//	[]int, []bool      array<i64: 1, 2>, array<i1: true>
//	List               [1, "two"]
//	Attrs              {name = 1}
//	*Type              f32
//	*Constant          dense<1.0> : tensor<2xf32>
//	Symbol             @main
//	Shape              #tf_type.shape<?x3>
//	Enum               #stablehlo<comparison_direction LT>
//	Record             #stablehlo.dot<lhs_contracting_dimensions = [1]>
//	Unit               a name with no value
//	Verbatim           anything else, as its text
type Attrs map[string]any

type (
	// Number is an integer or a float of a type other than i64, f32 and f64.
	Number struct {
		Type  *Type
		Int   int64
		Float float64
	}
	// List is a list of attributes.
	List []any
	// Symbol names a function or another op of the module.
	Symbol string
	// Shape is a shape that may be partly or wholly unknown.
	Shape struct {
		Ranked bool
		Sizes  []int
	}
	// Enum is a case of a dialect's enumeration.
	Enum struct{ Dialect, Kind, Value string }
	// Record is a dialect's attribute with named fields, which are ints or []int.
	Record struct {
		Name   string
		Fields Attrs
	}
	// Unit is the value of an attribute that only needs to be present.
	Unit struct{}
	// Verbatim is an attribute that lathe keeps but does not look into.
	Verbatim string
)

// ListOf returns a List of values. TensorFlow's ops write lists of ints this way.
func ListOf[T any](values ...T) List {
	list := make(List, len(values))
	for i, value := range values {
		list[i] = value
	}
	return list
}

// Of returns the type of tensors with this shape.
func (s Shape) Of(elem *Type) *Type {
	if !s.Ranked {
		return Unranked(elem)
	}
	return Tensor(elem, s.Sizes...)
}

// Names returns the keys in order, since a map's order must never reach an output.
func (a Attrs) Names() []string { return slices.Sorted(maps.Keys(a)) }

// With returns a copy of a in which name has value.
func (a Attrs) With(name string, value any) Attrs {
	changed := make(Attrs, len(a)+1)
	maps.Copy(changed, a)
	changed[name] = value
	return changed
}

// Attr returns the op's attribute, or its definition's default, or nil.
func (op *Op) Attr(name string) any {
	if value, ok := op.Attrs[name]; ok {
		return value
	}
	return op.Def.Attrs[name]
}

// AttrOf returns an attribute or its default. It throws if there is neither, or if it is not a T.
func AttrOf[T any](op *Op, name string) T { return attrAs[T](op, name, op.Attr(name)) }

// ListAttr returns the items of a List attribute, which must all be of type T.
func ListAttr[T any](op *Op, name string) []T {
	if values, ok := op.Attr(name).([]T); ok {
		return slices.Clone(values)
	}
	list := AttrOf[List](op, name)
	values := make([]T, len(list))
	for i, item := range list {
		values[i] = attrAs[T](op, name, item)
	}
	return values
}

func attrAs[T any](op *Op, name string, attr any) T {
	if value, ok := attr.(T); ok {
		return value
	}
	var value T
	switch target := any(&value).(type) {
	case *int:
		if number, ok := attr.(Number); ok && !number.Type.IsFloat() {
			*target = int(number.Int)
			return value
		}
	case *float64:
		if narrow, ok := attr.(float32); ok {
			*target = float64(narrow)
			return value
		}
	}
	diag.Require(attr != nil, "%s needs the attribute %q", op.Def.ShortName(), name)
	diag.Throwf("attribute %q of %s is %v, where %v is expected", name, op.Def.ShortName(), attr, reflect.TypeFor[T]())
	return value
}

// Bool returns a bool attribute, as AttrOf does.
func (op *Op) Bool(name string) bool { return AttrOf[bool](op, name) }

// Int returns an integer attribute of any width, as AttrOf does.
func (op *Op) Int(name string) int { return AttrOf[int](op, name) }

// Float returns a float32 or float64 attribute, as AttrOf does.
func (op *Op) Float(name string) float64 { return AttrOf[float64](op, name) }

// Str returns a string attribute, as AttrOf does.
func (op *Op) Str(name string) string { return AttrOf[string](op, name) }

// Ints returns a copy of a list of integers, whether it is a List, an array or a constant.
func (op *Op) Ints(name string) []int {
	if constant, ok := op.Attr(name).(*Constant); ok {
		return constant.Ints()
	}
	return ListAttr[int](op, name)
}

// Without returns a copy of a that lacks these names.
func (a Attrs) Without(names ...string) Attrs {
	kept := maps.Clone(a)
	for _, name := range names {
		delete(kept, name)
	}
	return kept
}

// ScalarOf returns a number or a bool attribute as a constant of rank 0.
func ScalarOf(attr any) (*Constant, bool) {
	var value *tensor.Tensor
	switch attr := attr.(type) {
	case bool:
		value = tensor.Scalar(attr)
	case int:
		value = tensor.Scalar(int64(attr))
	case float32:
		value = tensor.Scalar(attr)
	case float64:
		value = tensor.Scalar(attr)
	case Number:
		if value = tensor.Scalar(attr.Int); attr.Type.IsFloat() {
			value = tensor.Scalar(attr.Float)
		}
	default:
		return nil, false
	}
	return ConstantOf(value), true
}
