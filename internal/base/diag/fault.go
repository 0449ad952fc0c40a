package diag

import (
	"errors"
	"fmt"
)

// A refusal is about the model, and its catcher may try something else. A fault is a bug in lathe, and must
// reach the user.

// Faultf returns the error for a bug in lathe.
func Faultf(format string, args ...any) Draft {
	return Errorf("%w: %s", Internal, fmt.Sprintf(format, args...)).
		Fix("this is a bug in lathe; please report it with the model")
}

// Assert throws a fault unless ok.
func Assert(ok bool, format string, args ...any) {
	if !ok {
		Throw(Faultf(format, args...))
	}
}

// IsFault reports whether err comes from a bug in lathe.
func IsFault(err error) bool { return errors.Is(err, Internal) }

// Refusal returns err, unless that is a fault, which it throws. Code that carries on after an error passes
// the error through here first.
func Refusal(err error) error {
	if IsFault(err) {
		Throw(err)
	}
	return err
}

// Attempt is Try for work that may not apply: it returns a refusal, and throws a fault.
func Attempt(where Location, f func()) error { return Refusal(Try(where, f)) }
