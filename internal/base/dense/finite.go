package dense

import "slices"

// AllFinite reports whether zero times each number is zero.
func AllFinite(numbers []float32) bool {
	return !slices.ContainsFunc(numbers, func(x float32) bool { return x*0 != 0 })
}
