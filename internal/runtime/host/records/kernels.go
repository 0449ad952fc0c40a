// Package records runs ops that parse and serialize records.
package records

import "slices"

// Kernels binds the ops of this family.
var Kernels = slices.Concat(
	exampleKernels,
	recordKernels,
	sequenceKernels,
	serializedKernels,
)
