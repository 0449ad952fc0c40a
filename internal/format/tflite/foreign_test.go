package tflite_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/dialect/tfl"
	"github.com/tensorlathe/lathe/internal/format"
	"github.com/tensorlathe/lathe/internal/format/tflite"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/internal/tools/inspect"
)

func onDisk(t *testing.T, name string, data []byte) string {
	path := filepath.Join(t.TempDir(), name)
	diag.Must(0, os.WriteFile(path, data, 0o666))
	return path
}

func run(t *testing.T, data []byte, inputs lathe.Tensors) (lathe.Tensors, error) {
	model, err := lathe.Load(t.Context(), onDisk(t, "model.tflite", data))
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return model.Call(t.Context(), inputs)
}

func converted(t *testing.T, source string, options ...lathe.Option) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "converted.tflite")
	conversion, err := lathe.Convert(t.Context(), source, path, options...)
	if err != nil || conversion.Warnings != nil {
		t.Fatal(conversion, err)
	}
	return diag.Must(os.ReadFile(path))
}

func attrsOf(data []byte, name string) (attrs []string) {
	for op := range diag.Must(tflite.Read(data)).Walk() {
		if op.Attrs[name] != nil {
			attrs = append(attrs, ir.Key(op.Attrs[name]))
		}
	}
	return attrs
}

func TestWeightsInBlocks(t *testing.T) {
	inputs := lathe.Tensors{"x": dense.Of([]float32{1000, 100, 10, 1}, 1, 4)}
	want := dense.Of([]float32{652, 17662}, 1, 2)
	for name, source := range tflite.InBlocks() {
		t.Run(name, func(t *testing.T) {
			copied := converted(t, onDisk(t, "source.tflite", source))
			for _, data := range [][]byte{source, copied} {
				if got, err := run(t, data, inputs); err != nil || !got["y"].Equal(want) {
					t.Errorf("got %v, %v, want %v", got, err, want)
				}
			}
			if len(attrsOf(copied, tfl.Blocks)) != 1 {
				t.Error("the converted weights are not in blocks")
			}
		})
	}
}

func TestUnsupportedFilesAreDescribedAndRefusedByName(t *testing.T) {
	for cause, data := range tflite.Unsupported() {
		t.Run(cause, func(t *testing.T) {
			_, err := run(t, data, lathe.Tensors{"x": dense.Of([]float32{1, 2, 3, 4}, 1, 4)})
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "damaged") {
				t.Errorf("running gives %v", err)
			}
			files := fstest.MapFS{"m.tflite": {Data: data}}
			report, err := inspect.Open(t.Context(), files, "m.tflite", format.Options{}, 0)
			if err != nil {
				t.Fatal(err)
			}
			s := report.Signatures["main"]
			hasPorts := slices.Equal(s.Inputs[0].Shape, []int{1, 4}) && slices.Equal(s.Outputs[0].Shape, []int{1, 2})
			isMarked := len(s.Ops) == 1 && len(s.Support["unsupported"]) == 1
			if !hasPorts || !isMarked || !strings.Contains(s.Refusal, cause) {
				t.Errorf("the description is %+v", s)
			}
		})
	}
}

func TestAConvertedFileKeepsItsPortsCompositesAndIntermediates(t *testing.T) {
	source := tflite.OutOfOrder()
	copied := converted(t, onDisk(t, "source.tflite", source))
	if got := tflite.PortNames(copied); !slices.Equal(got, []string{"zoom:0", "anchors:0", "scores:0", "boxes:0"}) {
		t.Errorf("the ports are %q", got)
	}
	for _, name := range []string{tfl.Composite, tfl.Intermediates} {
		if got, want := attrsOf(copied, name), attrsOf(source, name); len(want) != 1 || !slices.Equal(got, want) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	inputs := lathe.Tensors{"zoom:0": dense.Vector[float32](5, 7), "anchors:0": dense.Vector[float32](1, 2)}
	got, err := run(t, copied, inputs)
	if err != nil || !got["scores:0"].Equal(dense.Vector[float32](4, 5)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestFeedsAndFetchesKeepTheirOrder(t *testing.T) {
	graph := onDisk(t, "graph.pbtxt", []byte(`
		node { name: "zoom" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
		node { name: "anchors" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
		node { name: "scores" op: "Neg" input: "zoom" attr { key: "T" value { type: DT_FLOAT } } }
		node { name: "boxes" op: "Abs" input: "anchors" attr { key: "T" value { type: DT_FLOAT } } }
		versions { producer: 1000 }`))
	for _, ports := range [][]string{
		{"zoom", "anchors", "scores", "boxes"},
		{"anchors", "zoom", "scores", "boxes"},
		{"anchors", "zoom", "boxes", "scores"},
	} {
		// The inputs have no known rank, and converted requires that the self-check has judged them.
		data := converted(t, graph, lathe.WithFeeds(ports[:2]...), lathe.WithFetches(ports[2:]...))
		if got := tflite.PortNames(data); !slices.Equal(got, ports) {
			t.Errorf("the ports are %q, want %q", got, ports)
		}
	}
}
