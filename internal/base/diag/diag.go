// Package diag builds errors that speak of the user's model: where, why, and what to do next.
package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Location says where in the user's model an op came from.
type Location struct {
	Node   string   // The node's name in the source graph.
	Fused  []string // Other nodes whose work the op took over.
	File   string   // For text sources.
	Line   int
	Column int
}

// Node returns the location of a named node.
func Node(name string) Location { return Location{Node: name} }

// String gives the node, or else the place in the file.
func (l Location) String() string {
	if l.Node != "" || l.Line == 0 {
		return l.Node
	}
	return fmt.Sprintf("%s:%d:%d", l.File, l.Line, l.Column)
}

// maxFused keeps a long chain of fusions from costing quadratic time.
const maxFused = 16

// With returns l, remembering the nodes of other too.
func (l Location) With(other Location) Location {
	for _, node := range slices.Concat([]string{other.Node}, other.Fused) {
		if node != "" && node != l.Node && len(l.Fused) < maxFused && !slices.Contains(l.Fused, node) {
			l.Fused = append(slices.Clip(l.Fused), node)
		}
	}
	return l
}

// Error is a refusal or a failure, with its place in the model.
type Error struct {
	Where   string   // The node's name, or file:line:column. It may be empty.
	Message string   // The cause.
	Notes   []string // Further facts.
	Fix     string   // The next step. It may be empty.
	cause   error
}

// Error formats the place and the cause on one line, with the notes and the fix below.
func (e *Error) Error() string {
	var text strings.Builder
	if e.Where != "" {
		text.WriteString(e.Where + ": ")
	}
	text.WriteString(e.Message)
	for _, note := range e.Notes {
		text.WriteString("\n  note: " + note)
	}
	if e.Fix != "" {
		text.WriteString("\n  fix:  " + e.Fix)
	}
	return text.String()
}

// Unwrap returns the error that caused this one, if any.
func (e *Error) Unwrap() error { return e.cause }

// Draft is an error that can still take notes and a fix. The methods that add them live here so that
// Error, which users see, has none.
type Draft struct {
	err  *Error
	kind Kind
}

// At returns an error about a place in the model. The format may wrap another error with %w.
func At(where Location, format string, args ...any) Draft {
	formatted := fmt.Errorf(format, plainArgs(args)...)
	return Draft{err: &Error{Where: where.String(), Message: formatted.Error(), cause: errors.Unwrap(formatted)}}
}

// Errorf returns an error about no place in particular.
func Errorf(format string, args ...any) Draft { return At(Location{}, format, args...) }

// Note adds a further fact.
func (d Draft) Note(format string, args ...any) Draft {
	d.err.Notes = append(d.err.Notes, fmt.Sprintf(format, args...))
	return d
}

// Fix says what the user can do next.
func (d Draft) Fix(format string, args ...any) Draft {
	d.err.Fix = fmt.Sprintf(format, args...)
	return d
}

func (d Draft) Error() string { return d.err.Error() }

func (d Draft) Is(target error) bool { return target == d.kind }

func (d Draft) Unwrap() error { return d.err }

// Locate gives err a place, unless it has one.
func Locate(where Location, err error) error {
	if err == nil {
		return nil
	}
	located, ok := errors.AsType[*Error](err)
	if ok && located.Where != "" {
		return err
	}
	if ok && located.Error() == err.Error() {
		placed := *located
		placed.Where = where.String()
		return KindOf(err).Wrap(&placed)
	}
	return At(where, "%w", err)
}
