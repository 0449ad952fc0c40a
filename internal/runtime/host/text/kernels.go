// Package text runs ops on strings.
package text

import "slices"

// Kernels binds the ops of this family.
var Kernels = slices.Concat(
	hashingKernels,
	joiningKernels,
	numeralKernels,
	regexKernels,
	sparseCrossKernels,
	splittingKernels,
	stringLayoutKernels,
	stringKernels,
	unicodeKernels,
)
