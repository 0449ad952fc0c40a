// Package tflite reads and writes TFLite's flatbuffers, as modules of the tfl dialect.
//
// The tables of the format are few, and are read and written by the slot numbers in this file. Those of
// each op's options are in its definition.
package tflite

import (
	"encoding/binary"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

const (
	identifier    = "TFL3"
	schemaVersion = 3
	// arenaEntry is the entry of the metadata from which TFLite Micro takes its tensors' offsets.
	arenaEntry       = "OfflineMemoryAllocation"
	compressionEntry = "COMPRESSION_METADATA"
	// customCode is the code of ops that go by a name, and lastShortCode the greatest that the byte-sized
	// field of older readers holds.
	customCode, lastShortCode = 32, 127
	// A composite is a name for a subgraph. Its options have this tag among the later ones.
	compositeCode, compositeTag = 206, 21
	// The tags of the kinds of a quantization's details.
	blockwiseTag, multiAxisTag = 2, 3
)

// Is reports whether a file that starts with head is a TFLite model.
func Is(head []byte) bool { return len(head) >= 8 && string(head[4:8]) == identifier }

// The slots of each table.
const (
	modelVersion, modelCodes, modelSubgraphs, modelDescription, modelBuffers = 0, 1, 2, 3, 4
	modelMetadata, modelSignatures                                           = 6, 7

	codeShort, codeCustom, codeVersion, codeBuiltin = 0, 1, 2, 3

	subgraphTensors, subgraphInputs, subgraphOutputs, subgraphOperators, subgraphName = 0, 1, 2, 3, 4

	tensorShape, tensorType, tensorBuffer, tensorName, tensorQuantization = 0, 1, 2, 3, 4
	tensorIsVariable, tensorSparsity, tensorSignature, tensorHasRank      = 5, 6, 7, 8
	tensorExternalBuffer, tensorSlots                                     = 10, 11

	operatorCode, operatorInputs, operatorOutputs, operatorOptionsTag, operatorOptions, operatorCustom = 0, 1, 2, 3, 4, 5
	operatorIntermediates, operatorCustomOffset, operatorCustomSize                                    = 8, 9, 10
	// The later options are those of the builtins that came once the tags of the first had run out.
	operatorLaterOptionsTag, operatorLaterOptions, operatorSlots = 11, 12, 14

	compositeName, compositeSubgraph, compositeAttributes, compositeFormat, compositeVersion = 0, 1, 2, 3, 4

	bufferData, bufferOffset, bufferSize = 0, 1, 2

	signatureInputs, signatureOutputs, signatureKey, signatureSubgraph = 0, 1, 2, 4

	// A signature's tensors and the model's metadata are both a name and an index.
	entryName, entryIndex = 0, 1

	quantScale, quantZeroPoint, quantDetailsTag, quantDetails, quantAxis, quantSlots = 2, 3, 4, 5, 6, 7

	// The last field of the details is the shape of a block, or the axes that have scales.
	detailsScales, detailsZeroPoints, detailsBlockSize, detailsAxes, detailsSlots = 0, 1, 2, 3, 4

	sparsityOrder, sparsityBlocks, sparsityLevels = 0, 1, 2

	levelFormat, levelSize, levelSegmentsTag, levelIndicesTag = 0, 1, 2, 4
)

// elems lists the element types by their codes.
var elems = []*ir.Type{
	ir.F32, ir.F16, ir.I32, ir.U8, ir.I64, ir.String, ir.I1, ir.I16, ir.C64, ir.I8, ir.F64, ir.C128, ir.U64,
	ir.Resource(), ir.Variant(), ir.U32, ir.U16, ir.Signed(4), ir.BF16,
}

// laterElems goes on from elems with the types that lathe describes, but neither runs nor writes.
var laterElems = []struct {
	name string
	elem *ir.Type
}{
	{"INT2", ir.Signed(2)}, {"UINT4", ir.Unsigned(4)},
	{"FLOAT8_E4M3FN", ir.Float("f8E4M3FN", 8)}, {"FLOAT8_E5M2", ir.Float("f8E5M2", 8)},
}

// elemOf returns the element type with a code, and a refusal if lathe can only describe it.
func elemOf(code uint8) (*ir.Type, error) {
	later := int(code) - len(elems)
	switch {
	case later < 0:
		return elems[code], nil
	case later < len(laterElems):
		known := laterElems[later]
		return known.elem, diag.Errorf("has the type %s, which lathe does not support", known.name)
	}
	return ir.UnknownElem, diag.Errorf("has the type %d, which is newer than lathe", code)
}

func elemCode(t *ir.Type) int8 {
	elem := t.Elem()
	if q := elem.Quant(); q != nil {
		elem = q.Storage
	}
	for code, known := range elems {
		if known == elem || known.Kind() == ir.ResourceKind && elem.Kind() == ir.ResourceKind {
			return int8(code)
		}
	}
	diag.Throwf("TFLite has no tensors of %s", elem.Describe())
	return 0
}

// encodeStrings lays out a count, the offset of each string and of their end, and then the bytes.
func encodeStrings(t *tensor.Tensor) []byte {
	values := dense.Values[string](t)
	data := binary.LittleEndian.AppendUint32(nil, uint32(len(values)))
	offset := 4 * (len(values) + 2)
	for _, value := range values {
		data = binary.LittleEndian.AppendUint32(data, uint32(offset))
		offset += len(value)
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(offset))
	for _, value := range values {
		data = append(data, value...)
	}
	return data
}

func decodeStrings(data []byte, shape []int) *tensor.Tensor {
	word := func(i int) int { return int(binary.LittleEndian.Uint32(data[4*i:])) }
	count := dense.Count(shape)
	if len(data)/4 < count+2 || word(0) != count {
		damagedf("a buffer does not hold its %d strings", count)
	}
	values := make([]string, count)
	for i := range values {
		start, end := word(i+1), word(i+2)
		if start > end || end > len(data) {
			damagedf("a string lies outside its buffer")
		}
		values[i] = string(data[start:end])
	}
	return dense.Of(values, shape...)
}

// storedSize returns the bytes of a dense buffer of numbers.
func storedSize(typ *ir.Type) int64 {
	size := int64(typ.Count()) * int64(typ.DType().Size())
	if typ.Width() == 4 {
		return (size + 1) / 2
	}
	return size
}

// unpackNibbles gives a byte to each signed integer of four bits. The low half of a byte comes first.
func unpackNibbles(data []byte, count int) []byte {
	unpacked := make([]byte, count)
	for i := range unpacked {
		unpacked[i] = byte(int8(data[i/2]<<(4-4*(i%2))) >> 4)
	}
	return unpacked
}

func packNibbles(data []byte) []byte {
	packed := make([]byte, (len(data)+1)/2)
	for i, value := range data {
		packed[i/2] |= value & 0xf << (4 * (i % 2))
	}
	return packed
}
