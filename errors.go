package lathe

import "github.com/tensorlathe/lathe/internal/base/diag"

// Error is a refusal or a failure. Its fields are Where, the name of the model's node if one is at fault;
// Message, the cause; Notes, further facts; and Fix, the next step.
type Error = diag.Error

// The kinds of error, for [errors.Is]. They serve packages eager and checkpoint too. An error of the context or of
// the file system has none of them, and wraps its own cause instead.
var (
	// ErrInvalidInput means that the caller's tensors, names or options do not fit the model. That includes values
	// on which one of its ops or assertions fails. Other calls may succeed.
	ErrInvalidInput error = diag.InvalidInput
	// ErrUnsupported means that the model needs an op, a type or a format that lathe or the output's format lacks.
	ErrUnsupported error = diag.Unsupported
	// ErrDamaged means that a file is cut short, corrupted, or not valid in its format.
	ErrDamaged error = diag.Damaged
	// ErrLimit means that the model or the call needs more than [Limits], a memory budget or a fixed bound allows.
	ErrLimit error = diag.Limit
	// ErrInternal means a bug in lathe. Please report it.
	ErrInternal error = diag.Internal
)
