package export

import (
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf/registry"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// DataType returns TensorFlow's type for an element type.
func DataType(elem *ir.Type) tfproto.DataType {
	switch elem.Kind() {
	case ir.ResourceKind:
		return tfproto.DataType_DT_RESOURCE
	case ir.VariantKind:
		return tfproto.DataType_DT_VARIANT
	}
	diag.Require(ir.ElemOf(elem.DType()) == elem, "TensorFlow has no tensors of %s", elem.Describe())
	return tfproto.DataTypeOf(elem.DType())
}

// Shape returns the message for a type's shape.
func Shape(typ *ir.Type) *tfproto.Shape { return shapeProto(shapeOf(typ)) }

func shapeOf(typ *ir.Type) ir.Shape { return ir.Shape{Ranked: typ.Ranked(), Sizes: typ.Shape()} }

func shapeProto(shape ir.Shape) *tfproto.Shape {
	if !shape.Ranked {
		return &tfproto.Shape{UnknownRank: true}
	}
	return tfproto.ShapeOf(shape.Sizes)
}

func elems(values []*ir.Value) ir.List {
	list := ir.List{}
	for _, v := range values {
		list = append(list, v.Elem())
	}
	return list
}

func shapes(values []*ir.Value) ir.List {
	list := ir.List{}
	for _, v := range values {
		list = append(list, shapeOf(v.Type()))
	}
	return list
}

// attrsOf returns the attributes that TensorFlow knows, with those that follow from the op's values.
func attrsOf(op *ir.Op, spec *registry.Op) ir.Attrs {
	implied := ir.Attrs{}
	imply := func(port ir.Port, values []*ir.Value) {
		if implied[port.Count] = len(values); port.IsList {
			implied[port.Type] = elems(values)
		} else if len(values) > 0 {
			implied[port.Type] = values[0].Elem()
		}
	}
	for i, port := range op.Def.Inputs() {
		imply(spec.Inputs[i], op.Port(port.Name))
	}
	for i, port := range op.Def.Outputs() {
		imply(spec.Outputs[i], op.ResultPort(port.Name))
	}
	if attr, ok := spec.Attr("output_shapes"); ok && !attr.Optional { // The importer drops it, as a hint.
		implied[attr.Name] = shapes(op.Results())
	}
	attrs := ir.Attrs{}
	for _, attr := range spec.Attrs {
		value, isImplied := implied[attr.Name]
		if !isImplied {
			value = op.Attr(attr.Name)
		}
		givesList := len(op.Results()) > 0 && len(op.Out(0).Elem().Members()) == 1
		if value == nil && attr.Name == "element_dtype" && givesList {
			value = op.Out(0).Elem().Members()[0].Elem()
		}
		diag.Require(value != nil || attr.Optional, "%s needs the attribute %q", spec.Name, attr.Name)
		if value != nil {
			attrs[attr.Name] = value
		}
	}
	return attrs
}

func attrValue(attr any) *tfproto.AttrValue {
	switch attr := attr.(type) {
	case string:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_S{S: []byte(attr)}}
	case bool:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_B{B: attr}}
	case int:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_I{I: int64(attr)}}
	case float32:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_F{F: attr}}
	case float64:
		return attrValue(float32(attr))
	case ir.Number:
		if attr.Type.IsFloat() {
			return attrValue(attr.Float)
		}
		return attrValue(int(attr.Int))
	case *ir.Type:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_Type{Type: DataType(attr)}}
	case ir.Shape:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_Shape{Shape: shapeProto(attr)}}
	case *ir.Constant:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_Tensor{Tensor: tensorProto(attr)}}
	case ir.Symbol:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_Func{Func: &tfproto.FunctionName{Name: string(attr)}}}
	case []int:
		return attrValue(ir.ListOf(attr...))
	case ir.List:
		return &tfproto.AttrValue{Value: &tfproto.AttrValue_List_{List: listProto(attr)}}
	}
	diag.Throwf("a GraphDef cannot hold the attribute %v", attr)
	return nil
}

func listProto(items ir.List) *tfproto.AttrValue_List {
	list := &tfproto.AttrValue_List{}
	for _, item := range items {
		switch value := attrValue(item).Value.(type) {
		case *tfproto.AttrValue_S:
			list.S = append(list.S, value.S)
		case *tfproto.AttrValue_B:
			list.B = append(list.B, value.B)
		case *tfproto.AttrValue_I:
			list.I = append(list.I, value.I)
		case *tfproto.AttrValue_F:
			list.F = append(list.F, value.F)
		case *tfproto.AttrValue_Type:
			list.Type = append(list.Type, value.Type)
		case *tfproto.AttrValue_Shape:
			list.Shape = append(list.Shape, value.Shape)
		case *tfproto.AttrValue_Func:
			list.Func = append(list.Func, value.Func)
		default:
			diag.Throwf("a GraphDef cannot hold a list of %v", item)
		}
	}
	return list
}

func tensorProto(value *ir.Constant) *tfproto.Tensor {
	message := &tfproto.Tensor{Dtype: DataType(value.Type().Elem()), TensorShape: Shape(value.Type())}
	contents := value.Must()
	if message.TensorContent = contents.Bytes(); contents.DType() == tensor.String {
		for _, text := range dense.Values[string](contents) {
			message.StringVal = append(message.StringVal, []byte(text))
		}
	}
	return message
}
