// Package state runs ops on variables and tables, and random ops.
package state

import "slices"

// Kernels binds the ops of this family.
var Kernels = slices.Concat(
	randomKernels,
	tableKernels,
	variableKernels,
	vocabularyKernels,
)
