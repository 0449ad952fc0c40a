package pjrt_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/pjrt"
)

const graphs = "../internal/compiler/tpu/testdata/"

func plugin(t *testing.T) string {
	t.Helper()
	path := os.Getenv("LATHE_PJRT_PLUGIN")
	if path == "" {
		t.Skip("LATHE_PJRT_PLUGIN names no plugin; .ci/pjrt builds one")
	}
	return path
}

func TestLoadReportsWhatIsNoPlugin(t *testing.T) {
	for want, device := range map[string]lathe.Device{
		"there is no PJRT plugin at": pjrt.Device(filepath.Join(t.TempDir(), "missing.so")),
		"cannot load":                pjrt.Device("pjrt.go"),
		"1 to 1024 replicas, not 0":  pjrt.Device("pjrt.go", pjrt.WithReplicas(0)),
	} {
		_, err := lathe.Load(t.Context(), graphs+"loop/model.pb", lathe.WithFetches("y"), lathe.WithDevice(device))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestList(t *testing.T) {
	devices, err := pjrt.List(plugin(t))
	if err != nil || len(devices) == 0 || devices[0].Platform == "" || devices[0].Kind == "" {
		t.Errorf("got %v, %v", devices, err)
	}
	_, err = pjrt.List(plugin(t), pjrt.WithClientOption("no_such_option", "x"))
	if err == nil || !strings.Contains(err.Error(), "PJRT_Client_Create") {
		t.Errorf("an unknown option gives %v", err)
	}
}

func TestModelsWithHostOpsAndLoops(t *testing.T) {
	for _, name := range []string{"loop", "outside", "bounded"} {
		for _, replicas := range []int{1, 2} {
			device := pjrt.Device(plugin(t), pjrt.WithReplicas(replicas))
			model, err := lathe.Load(t.Context(), graphs+name+"/model.pb", lathe.WithFetches("y"), lathe.WithDevice(device))
			if err != nil {
				t.Fatal(err)
			}
			fixture.Replay(t, graphs+name, func(_ string, inputs lathe.Tensors) (lathe.Tensors, error) {
				return model.Call(t.Context(), inputs)
			})
			if err := model.Close(); err != nil {
				t.Error(err)
			}
		}
	}
}
