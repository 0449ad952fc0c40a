package diag

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// Kind tells a caller what to do about an error, which errors.Is matches with it.
//
// The first kind that an error gets is the one it keeps. So a boundary gives a default to all that passes it, and
// only a check that means something else names its own.
type Kind string

// The kinds. Package lathe exports and describes them.
const (
	InvalidInput Kind = "invalid input"
	Unsupported  Kind = "unsupported"
	Damaged      Kind = "damaged file"
	Limit        Kind = "limit exceeded"
	Internal     Kind = "internal error"
)

func (k Kind) Error() string { return string(k) }

// KindOf returns the kind of err, or "".
func KindOf(err error) Kind {
	for _, kind := range []Kind{Internal, Limit, Damaged, Unsupported, InvalidInput} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return ""
}

// isExternal reports whether err comes from the caller's context or from the system, and so needs no kind.
func isExternal(err error) bool {
	is := func(target error) bool { return errors.Is(err, target) }
	ofContext := is(context.Canceled) || is(context.DeadlineExceeded)
	ofFile := is(fs.ErrNotExist) || is(fs.ErrExist) || is(fs.ErrPermission) || is(fs.ErrClosed)
	ofSystem := errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError))
	return ofContext || ofFile || ofSystem
}

type classified struct {
	error
	kind Kind
}

func (c classified) Is(target error) bool { return target == c.kind }

func (c classified) Unwrap() error { return c.error }

// Wrap gives err this kind, unless it is nil, has a kind, or comes from the context or the system.
func (k Kind) Wrap(err error) error {
	if err == nil || k == "" || KindOf(err) != "" || isExternal(err) {
		return err
	}
	return classified{error: err, kind: k}
}

// Catch is the function Catch for a boundary. It also wraps the error that is returned.
func (k Kind) Catch(err *error) {
	if caught := recover(); caught != nil {
		*err = Caught(caught)
	}
	*err = k.Wrap(*err)
}

// Try is the function Try for a boundary.
func (k Kind) Try(where Location, f func()) error { return k.Wrap(Try(where, f)) }

// At is the function At for an error of this kind.
func (k Kind) At(where Location, format string, args ...any) Draft {
	draft := At(where, format, args...)
	draft.kind = KindOf(k.Wrap(draft))
	return draft
}

// Errorf is the function Errorf for an error of this kind.
func (k Kind) Errorf(format string, args ...any) Draft { return k.At(Location{}, format, args...) }

// Throwf throws a formatted error of this kind.
func (k Kind) Throwf(format string, args ...any) { Throw(k.Errorf(format, args...)) }

// Require throws a formatted error of this kind unless ok.
func (k Kind) Require(ok bool, format string, args ...any) {
	if !ok {
		k.Throwf(format, args...)
	}
}
