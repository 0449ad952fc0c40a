package eager_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/eager"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/passtest"
	"github.com/tensorlathe/lathe/tensor"
)

// The models are from scripts/make_gradient_fixtures.py.

func squared(outputs, _ map[string]*eager.Tensor) *eager.Tensor { return eager.Square(outputs["y"]) }

func (n network) customGradients(t *testing.T, key string, trains func(string) bool) (lathe.Tensors, error) {
	trainer := n.trainer(t, eager.Training{Signature: key, Loss: squared, Optimizer: eager.Adam(1), Trains: trains})
	_, gradients, err := trainer.Gradients(t.Context(), n.inputs, nil)
	return gradients, err
}

func (n network) savedAndLoaded(t *testing.T) network {
	folder := filepath.Join(t.TempDir(), "model")
	if err := n.Save(t.Context(), folder); err != nil {
		t.Fatal(err)
	}
	n.Model = diag.Must(lathe.Load(t.Context(), folder))
	t.Cleanup(func() { n.Close() })
	return n
}

func near(got, want *tensor.Tensor) bool {
	sameShape := got != nil && slices.Equal(got.Shape(), want.Shape())
	return sameShape && passtest.Near(dense.Numbers[float64](got), dense.Numbers[float64](want), 1e-5)
}

func TestCustomGradientsAreTensorFlowsAndSurviveSaving(t *testing.T) {
	for _, folder := range []string{"saved", "v1"} {
		first := loadNetwork(t, filepath.Join("testdata/custom", folder))
		second := first.savedAndLoaded(t)
		for stage, n := range map[string]network{
			"loaded":      first,
			"saved":       second,
			"saved twice": second.savedAndLoaded(t),
		} {
			unrecorded := func(key string) bool { return n.arrays[key+".w"] == nil }
			for _, key := range slices.DeleteFunc(n.Signatures(), unrecorded) {
				t.Run(folder+"/"+stage+"/"+key, func(t *testing.T) {
					t.Parallel()
					gradients, err := n.customGradients(t, key, nil)
					if err != nil || gradients["w"] == nil {
						t.Fatal(slices.Sorted(maps.Keys(gradients)), err)
					}
					for name, got := range gradients {
						if want := n.arrays[key+"."+name]; want == nil || !near(got, want) {
							t.Errorf("the gradient of %s is %v, want %v", name, got, want)
						}
					}
					y := func(n network) *tensor.Tensor {
						return diag.Must(diag.Must(n.Signature(key)).Call(t.Context(), n.inputs))["y"]
					}
					if !near(y(n), y(first)) {
						t.Errorf("the result is %v, want %v", y(n), y(first))
					}
				})
			}
		}
	}
}

var store = flag.String("store", "", "a new folder of testdata/stored, to hold a model in today's form")

// Custom gradients are the one thing that lathe stores in a form of its own. Each folder has a form that a
// release wrote, and is never written again.
func TestStoredCustomGradientsStillOpen(t *testing.T) {
	const stored = "testdata/stored"
	n := loadNetwork(t, "testdata/custom/saved", lathe.WithSignatures("swish", "reversed"))
	if *store != "" {
		diag.Must(0, n.Save(t.Context(), filepath.Join(stored, *store)))
	}
	for _, form := range diag.Must(os.ReadDir(stored)) {
		n.Model = diag.Must(lathe.Load(t.Context(), filepath.Join(stored, form.Name())))
		defer n.Close()
		for _, key := range []string{"swish", "reversed"} {
			if got, want := diag.Must(n.customGradients(t, key, nil))["w"], n.arrays[key+".w"]; !near(got, want) {
				t.Errorf("form %s: %s gives %v, want %v", form.Name(), key, got, want)
			}
		}
	}
}

func TestACustomGradientReadsItsVariable(t *testing.T) {
	n := loadNetwork(t, "testdata/custom/saved")
	n.Model = diag.Must(n.WithVariables(t.Context(), lathe.Tensors{"strength": tensor.Scalar[float32](-0.25)}))
	defer n.Close()
	got, want := diag.Must(n.customGradients(t, "reversed", nil))["w"], n.arrays["reversed.w"].Clone()
	for i := range want.Len() {
		dense.Values[float32](want)[i] *= -1
	}
	if !near(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACustomGradientThatIsMissingIsRefusedIfItIsReached(t *testing.T) {
	for _, c := range []struct{ folder, key, want string }{
		{"unsaved", "swish", "IdentityN: the model does not hold this node's custom gradient"},
		{"v1", "unsaved", "Identity: the model does not hold this node's custom gradient, NotRegistered"},
		{"saved", "out_of_reach", "cond/IdentityN: the custom gradient reads Cos:0"},
	} {
		n := loadNetwork(t, filepath.Join("testdata/custom", c.folder), lathe.WithSignatures(c.key))
		if _, err := n.customGradients(t, c.key, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.key, err, c.want)
		}
		_, err := n.savedAndLoaded(t).customGradients(t, c.key, nil)
		if err == nil || !strings.Contains(err.Error(), "does not hold") {
			t.Errorf("%s gives %v once it is saved", c.key, err)
		}
	}
	n := loadNetwork(t, "testdata/custom/saved")
	if _, err := n.customGradients(t, "out_of_reach", func(name string) bool { return name == "v" }); err != nil {
		t.Errorf("a variable that comes after it gives %v", err)
	}
}
