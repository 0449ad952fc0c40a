// Package xla is the device that hands programs to XLA, through a plugin's PJRT C API and without cgo.
package xla

import (
	"unsafe"
)

// The structs below mirror pjrt_c_api.h at version 0.67. A handle is the plugin's own pointer. An
// unsafe.Pointer is Go's memory, which the plugin reads or fills only until the call, or its event, ends.

type handle uintptr

// The API's version. Plugins may be newer: they only add functions and fields at the ends.
const (
	majorVersion = 0
	oldestMinor  = 54
)

// function is an entry of the table that GetPjrtApi returns.
type function struct {
	index int
	name  string
}

var (
	errorDestroy      = function{0, "Error_Destroy"}
	errorMessage      = function{1, "Error_Message"}
	pluginInitialize  = function{3, "Plugin_Initialize"}
	eventDestroy      = function{5, "Event_Destroy"}
	eventAwait        = function{8, "Event_Await"}
	clientCreate      = function{10, "Client_Create"}
	clientDestroy     = function{11, "Client_Destroy"}
	clientPlatform    = function{12, "Client_PlatformName"}
	clientDevices     = function{16, "Client_AddressableDevices"}
	clientCompile     = function{20, "Client_Compile"}
	bufferFromHost    = function{22, "Client_BufferFromHostBuffer"}
	descriptionID     = function{23, "DeviceDescription_Id"}
	descriptionKind   = function{26, "DeviceDescription_Kind"}
	deviceDescription = function{29, "Device_GetDescription"}
	executableDestroy = function{50, "LoadedExecutable_Destroy"}
	executableDevices = function{52, "LoadedExecutable_AddressableDevices"}
	executableExecute = function{55, "LoadedExecutable_Execute"}
	bufferDestroy     = function{58, "Buffer_Destroy"}
	bufferToHost      = function{70, "Buffer_ToHostBuffer"}

	needed = []function{
		errorDestroy, errorMessage, pluginInitialize, eventDestroy, eventAwait, clientCreate, clientDestroy,
		clientPlatform, clientDevices,
		clientCompile, bufferFromHost, descriptionID, descriptionKind, deviceDescription, executableDestroy,
		executableDevices,
		executableExecute, bufferDestroy, bufferToHost,
	}
)

// header starts every struct.
type header struct {
	size      uintptr
	extension uintptr
}

type apiHeader struct {
	header
	version      header
	major, minor int32
}

// extensible is a struct with room after it. A newer plugin refuses one that is smaller than its own, and
// takes zeros in the fields that it has added as their defaults.
type extensible[T any] struct {
	header
	fields T
	_      [32]uintptr
}

func extended[T any](fields T) *extensible[T] {
	return &extensible[T]{header: header{size: unsafe.Sizeof(extensible[T]{})}, fields: fields}
}

// span is a pointer and a count.
type span[T any] struct {
	first *T
	count uintptr
}

func spanOf[T any](items []T) span[T] { return span[T]{unsafe.SliceData(items), uintptr(len(items))} }

func (s span[T]) items() []T { return unsafe.Slice(s.first, s.count) }

// listArgs is the form of the calls that ask an object for a string or a list, which stays the object's.
type listArgs[T any] struct {
	object handle
	list   span[T]
}

type valueArgs[T any] struct {
	object handle
	value  T
}

// The kinds of a namedValue.
const (
	stringValue = 0
	int64Value  = 1
	floatValue  = 3
	boolValue   = 4
)

// namedValue stands in arrays, so its size is exact.
type namedValue struct {
	header
	name  span[byte]
	kind  int32
	value uint64
	count uintptr
}

type createArgs struct {
	options span[namedValue]
	_       [4]uintptr // The key-value store of a job on several hosts.
	client  handle
}

type programText struct{ code, format span[byte] }

type compileArgs struct {
	client     handle
	program    *extensible[programText]
	options    span[byte]
	executable handle
}

// onlyDuringCall has the plugin copy the host's data before BufferFromHostBuffer returns.
const onlyDuringCall = 0

type fromHostArgs struct {
	client       handle
	data         unsafe.Pointer
	elem         int32
	dims         span[int64]
	_            span[int64] // No strides: the data is dense.
	semantics    int32
	device       handle
	_            [2]uintptr // The default memory and layout.
	done, buffer handle
}

type toHostArgs struct {
	buffer      handle
	_           uintptr // A vector has only one layout.
	destination span[byte]
	done        handle
}

// executeOptions are all zero: no callbacks, and no donation, since no program aliases an input.
type executeOptions struct{}

type executeArgs struct {
	executable         handle
	options            *extensible[executeOptions]
	arguments          **handle
	devices, perDevice uintptr
	outputs            **handle
	done               *handle
	onlyDevice         handle
}
