package ir

import "slices"

// Refine returns the type that combines what is known of a and b, or nil if no value has both types.
func Refine(a, b *Type) *Type {
	switch {
	case a == b || b == UnknownElem:
		return a
	case a == UnknownElem:
		return b
	case a.kind != b.kind:
		return nil
	case a.kind == ResourceKind || a.kind == VariantKind:
		return refineHandle(a, b)
	case a.kind != TensorKind:
		return nil
	}
	elem := Refine(a.elem, b.elem)
	switch {
	case elem == nil || a.ranked && b.ranked && len(a.shape) != len(b.shape):
		return nil
	case !b.ranked || slices.Equal(a.shape, b.shape) && a.ranked:
		return a.WithElem(elem)
	case !a.ranked:
		return b.WithElem(elem)
	}
	shape := slices.Clone(a.shape)
	for i, size := range b.shape {
		if size >= 0 && shape[i] >= 0 && size != shape[i] {
			return nil
		}
		shape[i] = max(shape[i], size)
	}
	return Tensor(elem, shape...)
}

func refineHandle(a, b *Type) *Type {
	switch {
	case len(a.members) == 0:
		return b
	case len(a.members) != 1 || len(b.members) != 1:
		return a
	}
	if contents := Refine(a.members[0], b.members[0]); contents != nil {
		return a.withContents(contents)
	}
	return nil
}

func (t *Type) withContents(contents ...*Type) *Type {
	if t.kind == ResourceKind {
		return Resource(contents...)
	}
	return Variant(contents...)
}

// Join returns the most exact type that covers the values of both a and b, or nil if there is none.
func Join(a, b *Type) *Type {
	switch {
	case a == b:
		return a
	case a.kind != b.kind:
		return nil
	case a.kind == ResourceKind || a.kind == VariantKind:
		if len(a.members) == 1 && len(b.members) == 1 {
			if contents := Join(a.members[0], b.members[0]); contents != nil {
				return a.withContents(contents)
			}
		}
		return a.withContents()
	case a.kind != TensorKind:
		return nil
	}
	elem := Join(a.elem, b.elem)
	if elem == nil {
		return nil
	}
	if !a.ranked || a.Rank() != b.Rank() {
		return Unranked(elem)
	}
	shape := slices.Clone(a.shape)
	for i, size := range b.shape {
		if size != shape[i] {
			shape[i] = Dynamic
		}
	}
	return Tensor(elem, shape...)
}
