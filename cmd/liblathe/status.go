package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"errors"
	"io/fs"
	"unsafe"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

type status struct {
	code    C.TF_Code
	message *C.const_char // Nil if it is empty.
}

var noMessage = cString("")

func (s *status) free() { C.free(unsafe.Pointer(s.message)) }

func (s *status) set(code C.TF_Code, message string) {
	s.free()
	if s.code, s.message = code, nil; code != C.TF_OK {
		s.message = cString(message)
	}
}

// coded is an error whose code is not TF_INVALID_ARGUMENT.
type coded struct {
	error
	code C.TF_Code
}

func codeOf(err error) C.TF_Code {
	switch stated, ok := errors.AsType[coded](err); {
	case ok:
		return stated.code
	case errors.Is(err, fs.ErrNotExist):
		return C.TF_NOT_FOUND
	case errors.Is(err, fs.ErrClosed):
		return C.TF_FAILED_PRECONDITION
	case diag.IsFault(err):
		return C.TF_INTERNAL
	}
	return C.TF_INVALID_ARGUMENT
}

// catch, deferred, ends any panic, and sets a status unless that is NULL.
func catch(into *C.TF_Status) {
	err := diag.Caught(recover())
	if into == nil {
		return
	}
	defer catch(nil)
	if s := unwrap[status](unsafe.Pointer(into)); err == nil {
		s.set(C.TF_OK, "")
	} else {
		s.set(codeOf(err), err.Error())
	}
}

//export lathe_new_status
func lathe_new_status() *C.TF_Status { return (*C.TF_Status)(wrap(&status{})) }

//export TF_DeleteStatus
func TF_DeleteStatus(s *C.TF_Status) { drop(unsafe.Pointer(s)) }

//export TF_SetStatus
func TF_SetStatus(s *C.TF_Status, code C.TF_Code, message *C.const_char) {
	defer catch(nil)
	unwrap[status](unsafe.Pointer(s)).set(code, goString(message))
}

//export lathe_get_code
func lathe_get_code(s *C.const_Status) (code C.TF_Code) {
	defer catch(nil)
	code = C.TF_INVALID_ARGUMENT //nolint:wastedassign // It is the result after a throw.
	return unwrap[status](unsafe.Pointer(s)).code
}

//export lathe_message
func lathe_message(s *C.const_Status) (message *C.const_char) {
	defer catch(nil)
	message = noMessage //nolint:wastedassign // It is the result after a throw.
	return cmp.Or(unwrap[status](unsafe.Pointer(s)).message, noMessage)
}
