package tensor

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Shape lists the sizes of a tensor's dimensions, outermost first. A scalar has none. In a model's
// signature, -1 stands for a dimension that takes any size.
type Shape []int

// String formats the shape as [?,224,224,3].
func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, size := range s {
		sizes[i] = "?"
		if size >= 0 {
			sizes[i] = strconv.Itoa(size)
		}
	}
	return "[" + strings.Join(sizes, ",") + "]"
}

// maxElements keeps byte counts from overflowing and absurd shapes from reaching the allocator.
const maxElements = min(1<<34, math.MaxInt/16)

func (s Shape) elements() (int, error) {
	if slices.ContainsFunc(s, func(size int) bool { return size < 0 }) {
		return 0, fmt.Errorf("shape %v has a negative dimension", []int(s))
	}
	if slices.Contains(s, 0) {
		return 0, nil
	}
	count := 1
	for _, size := range s {
		if count > maxElements/size {
			return 0, fmt.Errorf("shape %v has more than %d elements, the most that a tensor holds", s, maxElements)
		}
		count *= size
	}
	return count, nil
}
