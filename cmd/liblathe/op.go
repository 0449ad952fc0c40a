package main

// #include "exports.h"
import "C"

import (
	"maps"
	"slices"
	"unsafe"

	"github.com/tensorlathe/lathe/eager"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tf/registry"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

type op struct {
	device *eager.Device
	spec   *registry.Op
	name   *C.const_char
	attrs  map[string]any // An error stands for a value that could not be read.
	inputs []*eager.Tensor
	ports  int // How many calls have added inputs.
}

func (o *op) free() { C.free(unsafe.Pointer(o.name)) }

func opOf(o *C.TFE_Op) *op { return unwrap[op](unsafe.Pointer(o)) }

//export TFE_NewOp
func TFE_NewOp(c *C.TFE_Context, name *C.const_char, status *C.TF_Status) *C.TFE_Op {
	defer catch(status)
	device, spec := unwrap[eagerContext](unsafe.Pointer(c)).device, registry.Lookup(goString(name))
	if spec == nil || !ir.Lookup("tf."+spec.Name).Registered() {
		diag.Throw(coded{diag.Errorf("lathe has no op %q", goString(name)), C.TF_NOT_FOUND})
	}
	return (*C.TFE_Op)(wrap(&op{device: device, spec: spec, name: cString(spec.Name), attrs: map[string]any{}}))
}

//export TFE_DeleteOp
func TFE_DeleteOp(o *C.TFE_Op) { drop(unsafe.Pointer(o)) }

//export TFE_OpGetName
func TFE_OpGetName(o *C.const_Op, status *C.TF_Status) *C.const_char {
	defer catch(status)
	return unwrap[op](unsafe.Pointer(o)).name
}

//export TFE_OpSetDevice
func TFE_OpSetDevice(_ *C.TFE_Op, device *C.const_char, status *C.TF_Status) {
	defer catch(status)
	checkDevice(device)
}

func (o *op) add(inputs ...*C.TFE_TensorHandle) {
	for _, input := range inputs {
		o.inputs = append(o.inputs, handleOf(input).CopyTo(o.device))
	}
	o.ports++
}

//export TFE_OpAddInput
func TFE_OpAddInput(o *C.TFE_Op, input *C.TFE_TensorHandle, status *C.TF_Status) {
	defer catch(status)
	opOf(o).add(input)
}

//export TFE_OpAddInputList
func TFE_OpAddInputList(o *C.TFE_Op, inputs **C.TFE_TensorHandle, count C.int, status *C.TF_Status) {
	defer catch(status)
	target := opOf(o)
	diag.Require(target.ports < len(target.spec.Inputs) && target.spec.Inputs[target.ports].IsRun(),
		"input %d of %s is not a list", target.ports, target.spec.Name)
	port, first := target.spec.Inputs[target.ports], len(target.inputs)
	target.add(array(inputs, count)...)
	if dtypes := dense.Map(target.inputs[first:], (*eager.Tensor).DType); !port.IsList {
		target.attrs[port.Count] = len(dtypes)
	} else if !slices.Contains(dtypes, 0) {
		target.attrs[port.Type] = dtypes
	}
}

//export TFE_Execute
func TFE_Execute(o *C.TFE_Op, results **C.TFE_TensorHandle, count *C.int, status *C.TF_Status) {
	defer catch(status)
	target, attrs := opOf(o), eager.Attrs{}
	inputs := target.inputs
	target.inputs, target.ports = nil, 0
	for _, name := range slices.Sorted(maps.Keys(target.attrs)) {
		if err, ok := target.attrs[name].(error); ok {
			diag.Throwf("cannot read the attribute %q: %w", name, err)
		}
		attrs = attrs.With(name, target.attrs[name])
	}
	diag.Require(count != nil, "the count is NULL")
	room := array(results, *count)
	outputs := diag.Must(target.device.Execute(target.spec.Name, attrs, inputs...))
	diag.Require(len(outputs) <= len(room),
		"%s gives %d results, but there is room for %d", target.spec.Name, len(outputs), len(room))
	for i, output := range outputs {
		room[i] = handle{output, target.dtypeOf(output, i)}.wrapped()
	}
	*count = C.int(len(outputs))
}

func (o *op) dtypeOf(output *eager.Tensor, index int) C.TF_DataType {
	switch {
	case output.DType() != 0:
		return cDType(output.DType())
	case o.spec.Outputs[min(index, len(o.spec.Outputs)-1)].Type == "variant":
		return C.TF_VARIANT
	}
	return C.TF_RESOURCE
}

// setAttr keeps a failure for TFE_Execute, since most setters have no status.
func setAttr(o *C.TFE_Op, name *C.const_char, status *C.TF_Status, read func() any) {
	defer catch(status)
	attrs, key := opOf(o).attrs, goString(name)
	if err := diag.Try(diag.Location{}, func() { attrs[key] = read() }); err != nil {
		attrs[key] = err
		diag.Throw(err)
	}
}

//export TFE_OpSetAttrString
func TFE_OpSetAttrString(o *C.TFE_Op, name *C.const_char, value C.const_pointer, size C.size_t) {
	setAttr(o, name, nil, func() any { return string(goBytes(unsafe.Pointer(value), size)) })
}

//export TFE_OpSetAttrInt
func TFE_OpSetAttrInt(o *C.TFE_Op, name *C.const_char, value C.int64_t) {
	setAttr(o, name, nil, func() any { return int(value) })
}

//export TFE_OpSetAttrFloat
func TFE_OpSetAttrFloat(o *C.TFE_Op, name *C.const_char, value C.float) {
	setAttr(o, name, nil, func() any { return float32(value) })
}

//export TFE_OpSetAttrBool
func TFE_OpSetAttrBool(o *C.TFE_Op, name *C.const_char, value C.uchar) {
	setAttr(o, name, nil, func() any { return value != 0 })
}

//export TFE_OpSetAttrType
func TFE_OpSetAttrType(o *C.TFE_Op, name *C.const_char, value C.TF_DataType) {
	setAttr(o, name, nil, func() any { return goDType(value) })
}

func partialShape(dims *C.const_int64, rank C.int) tensor.Shape {
	if rank < 0 {
		return nil
	}
	return goShape(dims, rank)
}

//export TFE_OpSetAttrShape
func TFE_OpSetAttrShape(o *C.TFE_Op, name *C.const_char, dims *C.const_int64, rank C.int, status *C.TF_Status) {
	setAttr(o, name, status, func() any { return partialShape(dims, rank) })
}

//export TFE_OpSetAttrTensor
func TFE_OpSetAttrTensor(o *C.TFE_Op, name *C.const_char, value *C.TF_Tensor, status *C.TF_Status) {
	setAttr(o, name, status, func() any { return tensorOf(unsafe.Pointer(value)).view().Clone() })
}

//export TFE_OpSetAttrStringList
func TFE_OpSetAttrStringList(o *C.TFE_Op, name *C.const_char, values *C.const_pointers, sizes *C.const_size,
	count C.int) {
	setAttr(o, name, nil, func() any {
		texts := make([]string, len(array(values, count)))
		for i, size := range array(sizes, count) {
			texts[i] = string(goBytes(unsafe.Pointer(array(values, count)[i]), C.size_t(size)))
		}
		return texts
	})
}

//export TFE_OpSetAttrIntList
func TFE_OpSetAttrIntList(o *C.TFE_Op, name *C.const_char, values *C.const_int64, count C.int) {
	setAttr(o, name, nil, func() any { return []int(goShape(values, count)) })
}

//export TFE_OpSetAttrFloatList
func TFE_OpSetAttrFloatList(o *C.TFE_Op, name *C.const_char, values *C.const_float, count C.int) {
	setAttr(o, name, nil, func() any {
		return dense.Map(array(values, count), func(v C.const_float) float32 { return float32(v) })
	})
}

//export TFE_OpSetAttrBoolList
func TFE_OpSetAttrBoolList(o *C.TFE_Op, name *C.const_char, values *C.const_uchar, count C.int) {
	isTrue := func(v C.const_uchar) bool { return v != 0 }
	setAttr(o, name, nil, func() any { return dense.Map(array(values, count), isTrue) })
}

//export TFE_OpSetAttrTypeList
func TFE_OpSetAttrTypeList(o *C.TFE_Op, name *C.const_char, values *C.const_DataType, count C.int) {
	setAttr(o, name, nil, func() any {
		toGo := func(v C.const_DataType) tensor.DType { return goDType(C.TF_DataType(v)) }
		return dense.Map(array(values, count), toGo)
	})
}

//export TFE_OpSetAttrShapeList
func TFE_OpSetAttrShapeList(o *C.TFE_Op, name *C.const_char, dims **C.const_int64, ranks *C.const_int, count C.int,
	status *C.TF_Status) {
	setAttr(o, name, status, func() any {
		shapes := make([]tensor.Shape, len(array(dims, count)))
		for i, rank := range array(ranks, count) {
			shapes[i] = partialShape(array(dims, count)[i], C.int(rank))
		}
		return shapes
	})
}
