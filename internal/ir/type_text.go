package ir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/tensor"
)

// String returns the type in MLIR's syntax. Messages to users call Describe instead.
func (t *Type) String() string {
	switch {
	case t.kind == QuantKind:
		return t.quant.text()
	case t.kind != TensorKind:
		return t.key
	case !t.ranked:
		return "tensor<*x" + t.elem.String() + ">"
	}
	text := "tensor<" + strings.Join(append(sizeTexts(t.shape), t.elem.String()), "x")
	if t.bounds != nil {
		text += ", #stablehlo.bounds<" + strings.Join(sizeTexts(t.bounds), ", ") + ">"
	}
	return text + ">"
}

// Describe returns the type in users' terms, such as float32[?,10].
func (t *Type) Describe() string {
	switch {
	case t.kind == TensorKind && t.ranked:
		return t.elem.Describe() + tensor.Shape(t.shape).String()
	case t.kind == TensorKind:
		return t.elem.Describe() + "[...]"
	case t.kind == ResourceKind:
		return "resource"
	case t.kind == VariantKind:
		return "variant"
	case t.dtype != 0:
		return t.dtype.String()
	}
	return t.String()
}

func (q *Quant) text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "!quant.uniform<%s", strings.Replace(q.Storage.String(), "ui", "u", 1))
	if low, high := q.Storage.IntRange(); q.Min != low || uint64(q.Max) != high {
		fmt.Fprintf(&text, "<%d:%d>", q.Min, q.Max)
	}
	pairs := make([]string, len(q.Scales))
	for i, scale := range q.Scales {
		pairs[i] = strconv.FormatFloat(scale, 'e', 16, 64)
		if q.ZeroPoints[i] != 0 {
			pairs[i] += ":" + strconv.FormatInt(q.ZeroPoints[i], 10)
		}
	}
	if q.Axis < 0 {
		fmt.Fprintf(&text, ":%s, %s>", q.Expressed, strings.Join(pairs, ""))
	} else {
		fmt.Fprintf(&text, ":%s:%d, {%s}>", q.Expressed, q.Axis, strings.Join(pairs, ","))
	}
	return text.String()
}

func sizeTexts(sizes []int) []string {
	return dense.Map(sizes, func(size int) string {
		if size < 0 {
			return "?"
		}
		return strconv.Itoa(size)
	})
}

func joinTypes(types []*Type) string { return strings.Join(dense.Map(types, (*Type).String), ", ") }
