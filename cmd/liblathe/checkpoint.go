package main

// #include "exports.h"
import "C"

import (
	"unsafe"

	"github.com/tensorlathe/lathe/checkpoint"
	"github.com/tensorlathe/lathe/internal/base/diag"
)

type reader struct {
	*checkpoint.Reader
	names   []*C.const_char
	entries map[string]checkpoint.Entry
}

func (r *reader) free() {
	r.Close()
	for _, name := range r.names {
		C.free(unsafe.Pointer(name))
	}
}

func readerOf(r *C.TF_CheckpointReader) *reader { return unwrap[reader](unsafe.Pointer(r)) }

func (r *reader) entry(name *C.const_char) checkpoint.Entry {
	entry, ok := r.entries[goString(name)]
	if !ok {
		diag.Throw(coded{diag.Errorf("the checkpoint has no tensor %q", goString(name)), C.TF_NOT_FOUND})
	}
	return entry
}

//export TF_NewCheckpointReader
func TF_NewCheckpointReader(prefix *C.const_char, status *C.TF_Status) *C.TF_CheckpointReader {
	defer catch(status)
	r := &reader{Reader: diag.Must(checkpoint.Open(goString(prefix))), entries: map[string]checkpoint.Entry{}}
	for _, entry := range r.Entries() {
		r.names, r.entries[entry.Name] = append(r.names, cString(entry.Name)), entry
	}
	return (*C.TF_CheckpointReader)(wrap(r))
}

//export TF_DeleteCheckpointReader
func TF_DeleteCheckpointReader(r *C.TF_CheckpointReader) { drop(unsafe.Pointer(r)) }

//export TF_CheckpointReaderSize
func TF_CheckpointReaderSize(r *C.TF_CheckpointReader) C.int {
	defer catch(nil)
	return C.int(len(readerOf(r).names))
}

//export TF_CheckpointReaderGetVariable
func TF_CheckpointReaderGetVariable(r *C.TF_CheckpointReader, index C.int) *C.const_char {
	defer catch(nil)
	return readerOf(r).names[index]
}

//export TF_CheckpointReaderHasTensor
func TF_CheckpointReaderHasTensor(r *C.TF_CheckpointReader, name *C.const_char) C.int {
	defer catch(nil)
	readerOf(r).entry(name)
	return 1
}

//export TF_CheckpointReaderGetVariableDataType
func TF_CheckpointReaderGetVariableDataType(r *C.TF_CheckpointReader, name *C.const_char) C.TF_DataType {
	defer catch(nil)
	return cDType(readerOf(r).entry(name).DType)
}

//export TF_CheckpointReaderGetVariableNumDims
func TF_CheckpointReaderGetVariableNumDims(r *C.TF_CheckpointReader, name *C.const_char) (rank C.int) {
	defer catch(nil)
	rank = -1 //nolint:wastedassign // It is the result after a throw.
	return C.int(len(readerOf(r).entry(name).Shape))
}

//export TF_CheckpointReaderGetVariableShape
func TF_CheckpointReaderGetVariableShape(r *C.TF_CheckpointReader, name *C.const_char, dims *C.int64_t, rank C.int,
	status *C.TF_Status) {
	defer catch(status)
	putShape(dims, rank, readerOf(r).entry(name).Shape)
}

//export TF_CheckpointReaderGetTensor
func TF_CheckpointReaderGetTensor(r *C.TF_CheckpointReader, name *C.const_char, status *C.TF_Status) *C.TF_Tensor {
	defer catch(status)
	return export(diag.Must(readerOf(r).Read(readerOf(r).entry(name).Name)))
}
