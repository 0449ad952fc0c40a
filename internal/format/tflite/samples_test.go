package tflite

import (
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tensorlathe/lathe/internal/base/dense"
)

// The schema's codes of types and ops.
const (
	float32Code, float16Code, int8Code, int4Code = 0, 1, 9, 17
	fullyConnectedCode, negCode, subCode         = 9, 59, 41
)

// sample builds files table by table, as other tools than lathe write them.
type sample struct {
	builder
	codes, buffers, tensors, operators, subgraphs []offset
}

func newSample() *sample {
	s := &sample{builder: builder{flatbuffers.NewBuilder(0)}}
	s.buffers = []offset{s.table(nil)}
	return s
}

func (s *sample) tensor(name string, elem int8, shape []int, data []byte, values slots) int {
	if values == nil {
		values = slots{}
	}
	if data != nil {
		values[tensorBuffer] = len(s.buffers)
		s.buffers = append(s.buffers, s.table(slots{bufferData: s.CreateByteVector(data)}))
	}
	values[tensorName], values[tensorType], values[tensorShape] = s.CreateString(name), elem, s.int32s(shape)
	s.tensors = append(s.tensors, s.table(values))
	return len(s.tensors) - 1
}

func (s *sample) floats(name string, shape ...int) int {
	return s.tensor(name, float32Code, shape, nil, nil)
}

func (s *sample) operator(builtin int, custom string, inputs, outputs []int, values slots) {
	if values == nil {
		values = slots{}
	}
	values[operatorOpcodeIndex] = len(s.codes)
	values[operatorInputs], values[operatorOutputs] = s.int32s(inputs), s.int32s(outputs)
	s.codes = append(s.codes, s.table(slots{codeBuiltinCode: builtin, codeCustomCode: s.CreateString(custom)}))
	s.operators = append(s.operators, s.table(values))
}

func (s *sample) endSubgraph(inputs, outputs []int) {
	s.subgraphs = append(s.subgraphs, s.table(slots{
		subgraphTensors: s.CreateVectorOfTables(s.tensors), subgraphOperators: s.CreateVectorOfTables(s.operators),
		subgraphInputs: s.int32s(inputs), subgraphOutputs: s.int32s(outputs),
	}))
	s.tensors, s.operators = nil, nil
}

func (s *sample) bytes() []byte {
	model := s.table(slots{
		modelVersion: schemaVersion, modelOperatorCodes: s.CreateVectorOfTables(s.codes),
		modelSubgraphs: s.CreateVectorOfTables(s.subgraphs), modelBuffers: s.CreateVectorOfTables(s.buffers),
	})
	s.FinishWithFileIdentifier(model, []byte(identifier))
	return s.FinishedBytes()
}

// layer returns a file that multiplies x, of the shape [1, 4], by the weights [2, 4] that a function adds.
func layer(weights func(s *sample) int, options slots) []byte {
	s := newSample()
	x, y := s.floats("x", 1, 4), s.floats("y", 1, 2)
	values := slots{operatorBuiltinOptionsType: int8(8), operatorBuiltinOptions: s.table(options)}
	s.operator(fullyConnectedCode, "", []int{x, weights(s), -1}, []int{y}, values)
	s.endSubgraph([]int{x}, []int{y})
	return s.bytes()
}

func (s *sample) detailed(tag int8, details slots) slots {
	return slots{tensorQuantization: s.table(slots{quantDetailsType: tag, quantDetails: s.table(details)})}
}

// InBlocks returns layers whose weights all stand for [[0.5, 1, 6, -8], [20, -24, 7, -8]], by their form.
func InBlocks() map[string][]byte {
	shape, scales := []int{2, 4}, dense.Bytes([]float32{0.5, 2, 4, 1})
	return map[string][]byte{
		"int4 with float16 scales": layer(func(s *sample) int {
			bits := dense.Bytes([]uint16{0x3800, 0x4000, 0x4400, 0x3c00})
			halves := s.tensor("scales", float16Code, []int{2, 2}, bits, nil)
			details := slots{detailsScales: halves, detailsZeroPoints: -1, detailsBlockSize: 2}
			return s.tensor("w", int4Code, shape, []byte{0x21, 0xc3, 0xa5, 0x87}, s.detailed(detailsBlockwise, details))
		}, nil),
		"int8 with zero points": layer(func(s *sample) int {
			details := slots{
				detailsScales:     s.tensor("scales", float32Code, []int{4}, scales, nil),
				detailsZeroPoints: s.tensor("zeros", int8Code, []int{4}, []byte{1, 2, 3, 4}, nil), detailsBlockSize: 2,
			}
			integers := dense.Bytes([]int8{2, 3, 5, -2, 8, -3, 11, -4})
			return s.tensor("w", int8Code, shape, integers, s.detailed(detailsBlockwise, details))
		}, nil),
		"zero points left out": layer(func(s *sample) int {
			index := s.tensor("scales", float32Code, []int{2, 2}, scales, nil)
			details := slots{detailsScales: index, detailsBlockSize: 2}
			return s.tensor("w", int4Code, shape, []byte{0x21, 0xc3, 0xa5, 0x87}, s.detailed(detailsBlockwise, details))
		}, nil),
		"multi-axis": layer(func(s *sample) int {
			byColumn := s.tensor("scales", float32Code, []int{4}, dense.Bytes([]float32{0.5, 1, 1, 8}), nil)
			details := slots{detailsScales: byColumn, detailsZeroPoints: -1, detailsBlockShape: s.int32s([]int{1})}
			integers := dense.Bytes([]int8{1, 1, 6, -1, 40, -24, 7, -1})
			return s.tensor("w", int8Code, shape, integers, s.detailed(detailsMultiAxis, details))
		}, nil),
	}
}

// Unsupported returns sound files that lathe cannot run, by the words that must name the cause.
func Unsupported() map[string][]byte {
	weights := func(elem int8, size int, values func(s *sample) slots) func(*sample) int {
		return func(s *sample) int { return s.tensor("w", elem, []int{2, 4}, make([]byte, size), values(s)) }
	}
	plain := func(*sample) slots { return nil }
	single := func(builtin int, custom string, scratch bool) []byte {
		s := newSample()
		x, y := s.floats("x", 1, 4), s.floats("y", 1, 2)
		inputs := []int{x}
		if scratch { // Vela's op works in a tensor that nothing fills.
			inputs = append(inputs, s.tensor("scratch", int8Code, []int{64}, nil, nil))
		}
		s.operator(builtin, custom, inputs, []int{y}, nil)
		s.endSubgraph([]int{x}, []int{y})
		return s.bytes()
	}
	undecomposed := func(index int) []byte {
		s := newSample()
		x, y := s.floats("x", 1, 4), s.floats("y", 1, 2)
		options := s.table(slots{
			compositeName: s.CreateString("app.fused"), compositeDecompositionSubgraphIndex: index,
		})
		values := slots{operatorBuiltinOptions2Type: int8(options2Composite), operatorBuiltinOptions2: options}
		s.operator(builtinStablehloComposite, "", []int{x}, []int{y}, values)
		s.endSubgraph([]int{x}, []int{y})
		return s.bytes()
	}
	return map[string][]byte{
		`composite "app.fused"`: undecomposed(-1),
		"no decomposition":      undecomposed(0),
		"INT2":                  layer(weights(19, 2, plain), nil),
		"UINT4":                 layer(weights(20, 4, plain), nil),
		"FLOAT8_E4M3FN":         layer(weights(21, 8, plain), nil),
		"FLOAT8_E5M2":           layer(weights(22, 8, plain), nil),
		"type 99":               layer(weights(99, 8, plain), nil),
		"external buffer": layer(weights(float32Code, 0, func(*sample) slots {
			return slots{tensorExternalBuffer: 1}
		}), nil),
		"custom quantization":    layer(weights(int8Code, 8, func(s *sample) slots { return s.detailed(1, nil) }), nil),
		"field 12 of a tensor":   layer(weights(float32Code, 32, func(*sample) slots { return slots{12: 1} }), nil),
		"field 9 of its options": layer(weights(float32Code, 32, plain), slots{9: true}),
		"shuffled":               layer(weights(float32Code, 32, plain), slots{1: int8(1)}),
		"Landmarks":              single(builtinCustom, "Landmarks", false),
		"ethos-u":                single(builtinCustom, "ethos-u", true),
		"STABLEHLO_CBRT":         single(208, "", false),
		"BUILTIN_300":            single(300, "", false),
	}
}

// OutOfOrder returns a file with no signature whose ports are not in the order of their names. Its first output is
// zoom - anchors, as a composite, and its second -anchors.
func OutOfOrder() []byte {
	s := newSample()
	zoom, anchors := s.floats("zoom:0", 2), s.floats("anchors:0", 2)
	scores, boxes := s.floats("scores:0", 2), s.floats("boxes:0", 2)
	options := s.table(slots{
		compositeName: s.CreateString("app.difference"), compositeDecompositionSubgraphIndex: 1, compositeVersion: 3,
		compositeAttributes: s.CreateByteVector([]byte("attributes")),
	})
	values := slots{operatorBuiltinOptions2Type: int8(options2Composite), operatorBuiltinOptions2: options}
	s.operator(builtinStablehloComposite, "", []int{zoom, anchors}, []int{scores}, values)
	inner := s.tensor("inner", int8Code, []int{0}, nil, slots{tensorQuantization: s.table(slots{
		quantScale: vectorOf(s.builder, []float32{0.25}, 4, s.PrependFloat32),
	})})
	s.operator(negCode, "", []int{anchors}, []int{boxes}, slots{operatorIntermediates: s.int32s([]int{inner})})
	s.endSubgraph([]int{zoom, anchors}, []int{scores, boxes})

	a, b, difference := s.floats("a", 2), s.floats("b", 2), s.floats("difference", 2)
	s.operator(subCode, "", []int{a, b}, []int{difference}, nil)
	s.endSubgraph([]int{a, b}, []int{difference})
	return s.bytes()
}

// PortNames returns the names of the first subgraph's input tensors and then its outputs', as an app finds them.
func PortNames(data []byte) (names []string) {
	g := rootOf(data).children(modelSubgraphs)[0]
	for _, index := range append(ints[int32](g, subgraphInputs), ints[int32](g, subgraphOutputs)...) {
		names = append(names, g.children(subgraphTensors)[index].text(tensorName))
	}
	return names
}
