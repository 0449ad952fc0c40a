// Package lists runs ops on lists, arrays, stacks, tapes and other values that hold tensors.
package lists

import "slices"

// Kernels binds the ops of this family.
var Kernels = slices.Concat(
	arrayKernels,
	listKernels,
	raggedVariantKernels,
	tapeKernels,
	variantKernels,
)
