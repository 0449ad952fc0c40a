package lathe_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
)

func endpoints(c fixture.OpCase, pinned bool) []lathe.Option {
	fetches := slices.Collect(maps.Keys(c.Outputs))
	if len(fetches) == 0 {
		fetches = []string{"out0"}
	}
	options := []lathe.Option{lathe.WithFeeds(slices.Collect(maps.Keys(c.Inputs))...), lathe.WithFetches(fetches...)}
	for name, input := range c.Inputs {
		if pinned {
			options = append(options, lathe.WithShape(name, input.Shape()...))
		}
	}
	return options
}

func TestOpsGiveTensorFlowsResults(t *testing.T) {
	ways := []struct {
		device lathe.Device
		pinned bool
	}{{lathe.CPU(), false}, {lathe.Portable(), true}, {lathe.Reference(), false}}
	for _, c := range fixture.OpCases(t, "testdata/ops.tar.gz") {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			for _, way := range ways {
				label := fmt.Sprintf("on %v", way.device)
				var got lathe.Tensors
				options := append(endpoints(c, way.pinned), lathe.WithDevice(way.device), lathe.WithThreads(1))
				model, err := lathe.LoadFS(t.Context(), c.FS(), fixture.OpFile, options...)
				if err == nil {
					got, err = model.Call(t.Context(), c.Inputs)
					model.Close()
				}
				switch fault, ok := errors.AsType[*lathe.Error](err); {
				case len(c.Outputs) > 0 && err != nil:
					t.Fatalf("%s: %v", label, err)
				case len(c.Outputs) == 0 && (!ok || fault.Where == "" || strings.Contains(fault.Message, "internal error")):
					t.Errorf("%s: got %v and the error %v, want a failure that names a node", label, got, err)
				}
				fixture.Compare(t, label, got, c.Outputs)
			}
		})
	}
}
