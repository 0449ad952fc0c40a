package session_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dev/fixture"
	"github.com/tensorlathe/lathe/internal/format/savedmodel"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/runtime/session"
	"github.com/tensorlathe/lathe/tensor"
)

type tensors = map[string]*tensor.Tensor

// product has the nodes Placeholder, matmul (with the variable w), Tanh and w/Assign.
const product = "../../../eager/testdata/custom/v1"

var identity = dense.Of([]float32{1, 0, 0, 0, 1, 0, 0, 0, 1}, 3, 3)

func open(t *testing.T, folder string) *session.Session {
	s := diag.Must(session.Open(t.Context(), folder, nil, 1))
	t.Cleanup(func() { s.Close() })
	return s
}

func TestSignaturesRunByTheirTensorsNames(t *testing.T) {
	folders := diag.Must(filepath.Glob("../../../testdata/models/*/saved_model.pb"))
	if len(folders) == 0 {
		t.Fatal("there are no models")
	}
	for _, file := range folders {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var source tfproto.SavedModel
			if err := proto.Unmarshal(diag.Must(os.ReadFile(file)), &source); err != nil {
				t.Fatal(err)
			}
			s := open(t, filepath.Dir(file))
			fixture.Replay(t, filepath.Dir(file), func(key string, inputs tensors) (tensors, error) {
				signature, feeds, fetches := source.MetaGraphs[0].SignatureDef[key], tensors{}, []string(nil)
				for name, info := range savedmodel.Flatten(signature.Inputs) {
					feeds[info.Name] = inputs[name]
				}
				outputs := savedmodel.Flatten(signature.Outputs)
				for _, info := range outputs {
					fetches = append(fetches, info.Name)
				}
				fetched, err := s.Run(t.Context(), feeds, fetches, nil)
				results := tensors{}
				for name, info := range outputs {
					results[name] = fetched[info.Name]
				}
				return results, err
			})
		})
	}
}

func TestPartsShareVariablesThatNoSignatureWrites(t *testing.T) {
	s := open(t, product)
	fetch := func(feeds tensors, name string) *tensor.Tensor {
		return diag.Must(s.Run(t.Context(), feeds, []string{name, name}, nil))[name]
	}
	saved := fetch(nil, "w:0")
	for _, want := range []*tensor.Tensor{saved, dense.Of([]float32{1, 2, 3, 4, 5, 6, 7, 8, 9}, 3, 3), identity} {
		if want != saved {
			diag.Must(s.Run(t.Context(), tensors{"w/initial_value:0": want}, nil, []string{"w/Assign"}))
		}
		var readers sync.WaitGroup
		for _, name := range []string{"matmul:0", "w/read:0", "matmul:0"} {
			readers.Go(func() {
				if got := fetch(tensors{"Placeholder:0": identity}, name); !got.Equal(want) {
					t.Errorf("%s is %v, want %v", name, got, want)
				}
			})
		}
		readers.Wait()
	}
	inner := tensors{"matmul:0": dense.Vector[float32](0, 50)}
	if got := dense.Values[float32](fetch(inner, "Tanh:0")); !slices.Equal(got, []float32{0, 1}) {
		t.Errorf("a tensor fed within the graph gives %v", got)
	}
}

func TestWrongRunsAreRefused(t *testing.T) {
	s := open(t, product)
	for want, run := range map[string]struct {
		feeds   tensors
		fetches []string
	}{
		"nothing to fetch":                   {},
		"Placeholder: the outputs need this": {nil, []string{"matmul:0"}},
		"output 3 is asked for":              {nil, []string{"w/read:3"}},
		`no tensor named "lost:0"`:           {tensors{"lost:0": identity}, []string{"w:0"}},
		`"matmul:0" is int32[1]`:             {tensors{"matmul:0": dense.Vector[int32](1)}, []string{"Tanh:0"}},
	} {
		_, err := s.Run(t.Context(), run.feeds, run.fetches, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.Close()
	if _, err := s.Run(t.Context(), nil, []string{"w:0"}, nil); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a closed session gives %v", err)
	}
}
