package diag

import (
	"os"
	"runtime/debug"
)

// Shape rules, lowerings and kernels make many small checks. They bail out with Throw, and whoever
// drives them turns that back into an error with Try. Nothing is thrown across a public call.

type thrown struct{ err error }

// Throw unwinds to the nearest Try, which returns err.
func Throw(err error) { panic(thrown{err}) }

// Throwf throws a formatted error.
func Throwf(format string, args ...any) { Throw(Errorf(format, args...)) }

// Require throws a formatted error unless ok.
func Require(ok bool, format string, args ...any) {
	if !ok {
		Throwf(format, args...)
	}
}

// Must returns value, or throws err.
func Must[T any](value T, err error) T {
	if err != nil {
		Throw(err)
	}
	return value
}

// Try runs f and returns what it threw, placed at where if it had no place.
func Try(where Location, f func()) (err error) {
	defer func() { err = Locate(where, err) }()
	defer Catch(&err)
	f()
	return nil
}

// Catch, deferred, stores what was thrown in *err. Any other panic becomes an error too, since a
// fault in lathe must not end the program that hosts it. LATHE_DEBUG=1 adds the stack.
func Catch(err *error) {
	if caught := recover(); caught != nil {
		*err = Caught(caught)
	}
}

// Caught returns the error that Catch makes of what recover returned.
func Caught(recovered any) error {
	switch caught := recovered.(type) {
	case nil:
		return nil
	case thrown:
		return caught.err
	}
	draft := Faultf("%v", recovered)
	if os.Getenv("LATHE_DEBUG") != "" {
		draft = draft.Note("%s", debug.Stack())
	}
	return draft
}
