package saved

import "github.com/tensorlathe/lathe/internal/ir"

// Optional is an input that a call may leave out. One of its fields is set.
type Optional struct {
	// AliasOf is the input for which this is a second name. The signature's function has only that one.
	AliasOf string
	// Default has one signature, which computes the input from some of the others.
	Default *ir.Module
}

// Optionals holds a signature's optional inputs by name.
type Optionals map[string]Optional
