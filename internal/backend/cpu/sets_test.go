package cpu

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestInstructionSetCeiling(t *testing.T) {
	for _, misspelt := range []string{"avx3", "AVX2", "avx2 ", "sse"} {
		if _, err := bestUpTo(misspelt); err == nil || !strings.Contains(err.Error(), "portable") {
			t.Errorf("%q gives %v, want a list of the names", misspelt, err)
		}
	}
	if set, err := bestUpTo("portable"); set != nil || err != nil {
		t.Errorf("portable gives %v, %v", set, err)
	}
	names := setNames[runtime.GOARCH]
	for i, name := range names {
		set, err := bestUpTo(name)
		if err != nil || set != nil && !slices.Contains(names[i:], set.name) {
			t.Errorf("%s gives %v, %v", name, set, err)
		}
	}
}
