package graphdef

import (
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
)

// Elem returns the IR's element type for TensorFlow's.
func Elem(dtype tfproto.DataType) *ir.Type {
	switch dtype.Base() {
	case tfproto.DataType_DT_INVALID:
		return ir.UnknownElem
	case tfproto.DataType_DT_RESOURCE:
		return ir.Resource()
	case tfproto.DataType_DT_VARIANT:
		return ir.Variant()
	}
	if elem := ir.ElemOf(dtype.DType()); elem != nil {
		return elem
	}
	return ir.Opaque("!tf_type." + dtype.Name())
}

// Shape returns the IR's shape for TensorFlow's. A missing one is unknown.
func Shape(shape *tfproto.Shape) ir.Shape {
	if shape == nil || shape.UnknownRank {
		return ir.Shape{}
	}
	return ir.Shape{Ranked: true, Sizes: shape.Sizes()}
}

func (im *Importer) convertAttr(attr *tfproto.AttrValue) any {
	switch attr := attr.Value.(type) {
	case nil: // An empty list may be written as no value at all.
		return ir.List{}
	case *tfproto.AttrValue_S:
		return string(attr.S)
	case *tfproto.AttrValue_I:
		return int(attr.I)
	case *tfproto.AttrValue_F:
		return attr.F
	case *tfproto.AttrValue_B:
		return attr.B
	case *tfproto.AttrValue_Type:
		return Elem(attr.Type)
	case *tfproto.AttrValue_Shape:
		return Shape(attr.Shape)
	case *tfproto.AttrValue_Tensor:
		return ConstantOf(attr.Tensor)
	case *tfproto.AttrValue_Func:
		return im.functionAttr(attr.Func)
	case *tfproto.AttrValue_List_:
		return im.convertList(attr.List)
	}
	diag.Throw(diag.Unsupported.Errorf("an attribute is a parameter of a function template").
		Fix("export a concrete function"))
	return nil
}

func (im *Importer) functionAttr(name *tfproto.FunctionName) any {
	if name.GetName() == "" {
		return ""
	}
	return im.importFunction(name.Name)
}

func (im *Importer) convertList(source *tfproto.AttrValue_List) ir.List {
	list := appendEach(ir.List{}, source.GetS(), func(s []byte) string { return string(s) })
	list = appendEach(list, source.GetI(), func(i int64) int { return int(i) })
	list = append(list, ir.ListOf(source.GetF()...)...)
	list = append(list, ir.ListOf(source.GetB()...)...)
	list = appendEach(list, source.GetType(), Elem)
	list = appendEach(list, source.GetShape(), Shape)
	list = appendEach(list, source.GetTensor(), ConstantOf)
	return appendEach(list, source.GetFunc(), im.functionAttr)
}

func appendEach[From, To any](list ir.List, items []From, convert func(From) To) ir.List {
	for _, item := range items {
		list = append(list, convert(item))
	}
	return list
}
